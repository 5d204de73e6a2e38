import type { Routable } from "./types.js";
import { splitIdentifier } from "./words.js";

export function gist(text: string): string {
  return text.trim().slice(0, 600);
}
export function embeddedTexts(c: Routable): string[] {
  return [`${splitIdentifier(c.name)}: ${c.description}`, ...c.exampleQueries.slice(0, 64)].map(gist);
}
