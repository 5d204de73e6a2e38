import { type Entry, type Phrase, similarity } from "./entry.js";
import { Pace } from "./pace.js";
import { SearchTable } from "./search-table.js";
import type { Overlap } from "./types.js";
import { highest } from "./vector-math.js";
import { termsOf } from "./words.js";

const LOOK_ALIKE = 0.8;
/** A text this close to another's example is a copy, and would contest it. */
const COPY = 0.9;
const NEIGHBOURS = 4;
/** Of the word index, for each text. This bounds the work for a capability, however many others there are. */
const WORDS_READ = 400;

/** For each of `incoming`: its nearest look-alike, and every capability whose examples it would capture. */
export async function findOverlaps(registered: SearchTable, incoming?: Entry[]): Promise<Overlap[]> {
  const pace = new Pace();
  const arriving = new SearchTable(["all"]);
  for (const entry of incoming ?? []) {
    arriving.put(entry);
    if (pace.due()) await pace.rest();
  }
  const overlaps: Overlap[] = [];
  const reported = new Set<string>();
  for (const entry of incoming ?? registered.entries()) {
    const { name } = entry.capability;
    const others = new Set(await neighbours(arriving, entry, pace));
    for (const other of await neighbours(registered, entry, pace)) {
      if (!arriving.get(other.capability.name)) others.add(other);
    }
    const guarded = [...others].some(({ examples }) => examples.length > 0);
    const wording = guarded ? ` ${entry.terms.all.join(" ")} ` : "";
    const found: Overlap[] = [];
    for (const other of others) {
      if (other.capability.name === name) continue;
      const capturedExamples: string[] = [];
      for (const example of other.examples) {
        if (captures(entry, wording, other, example)) capturedExamples.push(example.text);
        if (pace.due()) await pace.rest();
      }
      const alike = Math.min(1, similarity(entry.centre, other.centre));
      found.push({ capability: name, other: other.capability.name, similarity: alike, capturedExamples });
    }
    found.sort((a, b) => b.similarity - a.similarity);
    for (const [rank, one] of found.entries()) {
      const lookAlike = rank === 0 && one.similarity >= LOOK_ALIKE && !reported.has(`${one.other} ${name}`);
      if (!lookAlike && one.capturedExamples.length === 0) continue;
      reported.add(`${name} ${one.other}`);
      overlaps.push(one);
    }
    if (pace.due()) await pace.rest();
  }
  return overlaps;
}

/** It quotes the example, is as near to it as its owner is, or has a text that is nearly the same. */
function captures(entry: Entry, wording: string, owner: Entry, example: Phrase): boolean {
  const quote = quoteOf(example);
  if (quote && wording.includes(quote)) return true;
  const claim = similarity(example, entry.centre);
  if (claim > 0.5 && claim > similarity(example, owner.centre)) return true;
  return [entry.summary, ...entry.examples, ...entry.written].some((own) => similarity(example, own) >= COPY);
}

const quotes = new WeakMap<Phrase, string>();

/** Empty for an example that is too short to be anybody's own. */
function quoteOf(example: Phrase): string {
  if (!quotes.has(example)) {
    const terms = termsOf(example.text);
    quotes.set(example, terms.length >= 3 ? ` ${terms.join(" ")} ` : "");
  }
  return quotes.get(example) as string;
}

/** Near as a whole, or near to one of its texts: a copied example may hide among unrelated ones. */
async function neighbours(table: SearchTable, entry: Entry, pace: Pace): Promise<Entry[]> {
  const found: Entry[] = [];
  if (table.size === 0) return found;
  const take = (slots: number[]): void => {
    for (const slot of slots) found.push(table.at(slot) as Entry);
  };
  const { script } = entry.summary;
  const { centre } = entry.views[script];
  if ("main" in centre) take(table.sketches[script].nearest(centre.main, NEIGHBOURS));
  for (const { text } of [entry.summary, ...entry.examples, ...entry.written]) {
    const shared = table.words.all.sharingRarest(termsOf(text), WORDS_READ);
    const slots = [...shared.keys()];
    take(highest([...shared.values()], NEIGHBOURS).map((at) => slots[at] as number));
    if (pace.due()) await pace.rest();
  }
  return found;
}
