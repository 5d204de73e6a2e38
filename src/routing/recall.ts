import type { Catalogue, Entry } from "./catalogue.js";
import { type Narrowing, survives } from "./narrow.js";
import { dot } from "./vector-math.js";
import { termsOf } from "./words.js";

export interface Search extends Narrowing {
  text: string;
  vector?: Float32Array;
  paramNames?: string[];
}

export interface Shortlist {
  ranked: { entry: Entry; score: number }[];
  bytes: number;
}

export function recall(catalogue: Catalogue, search: Search): Shortlist {
  const terms = [...new Set(termsOf(search.text))];
  const ranked = [...catalogue.entries.values()]
    .filter((entry) => survives(entry.capability, search))
    .map((entry) => {
      const words = terms.filter((term) => entry.terms.has(term)).length / (terms.length || 1);
      const { vector } = search;
      return {
        entry,
        score: vector && entry.centre ? 35 * (dot(vector, entry.centre) - 0.72) + 4 * words : 10 * words - 3,
      };
    })
    .sort((a, b) => b.score - a.score)
    .slice(0, 32);
  return { ranked, bytes: 2048 };
}
