import { embeddedTexts } from "./texts.js";
import type { Routable } from "./types.js";
import { addTo, normalize } from "./vector-math.js";
import { termsOf } from "./words.js";

export interface Entry {
  capability: Routable;
  texts: string[];
  terms: Set<string>;
  centre?: Float32Array;
}

export function createEntry(capability: Routable, vectors?: Map<string, Float32Array>): Entry {
  const texts = embeddedTexts(capability);
  const own = texts.flatMap((text) => vectors?.get(text) ?? []);
  const centre = own[0] && normalize(own.reduce((sum, one) => addTo(sum, one), new Float32Array(own[0].length)));
  return { capability, texts, terms: new Set(texts.flatMap(termsOf)), centre };
}

export class Catalogue {
  readonly entries = new Map<string, Entry>();

  put(entry: Entry): void {
    this.entries.set(entry.capability.name, entry);
  }

  remove(name: string): void {
    this.entries.delete(name);
  }
}
