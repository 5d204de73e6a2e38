import type { Catalogue, Entry } from "./catalogue.js";
import { Pace } from "./pace.js";
import type { Overlap } from "./types.js";
import { dot } from "./vector-math.js";

export async function findOverlaps(catalogue: Catalogue, entries: Entry[]): Promise<Overlap[]> {
  const all = new Map([...catalogue.entries, ...entries.map((entry) => [entry.capability.name, entry] as const)]);
  const overlaps: Overlap[] = [];
  const pace = new Pace();
  for (const entry of entries) {
    let nearest = { other: "", similarity: 0.93 };
    for (const [other, { centre }] of all) {
      const similarity = centre && entry.centre && other !== entry.capability.name ? dot(centre, entry.centre) : 0;
      if (similarity > nearest.similarity) nearest = { other, similarity };
    }
    if (nearest.other) overlaps.push({ capability: entry.capability.name, ...nearest, capturedExamples: [] });
    if (pace.due()) await pace.rest();
  }
  return overlaps;
}
