import { type Entry, type Phrase, withLearned } from "./entry.js";
import type { SearchTable } from "./search-table.js";
import { TermBag } from "./word-index.js";
import { pairsOf, termsOf } from "./words.js";

/** What one caller has taught about one capability. */
export class Lesson {
  readonly words = { all: new TermBag(), pairs: new TermBag() };
  /** By the intent as it was sent. */
  readonly phrases = new Map<string, Phrase>();
  private merged: { base: Entry; entry: Entry } | undefined;

  add(intent: string, phrase: Phrase): void {
    if (this.phrases.has(intent)) return;
    this.phrases.set(intent, phrase);
    this.count(phrase, 1);
  }

  remove(intent: string): void {
    const phrase = this.phrases.get(intent);
    if (!phrase) return;
    this.phrases.delete(intent);
    this.count(phrase, -1);
  }

  /** The tenant's entry as this caller sees it. */
  appliedTo(base: Entry): Entry {
    if (this.merged?.base !== base) this.merged = { base, entry: withLearned(base, [...this.phrases.values()]) };
    this.merged.entry.capability = base.capability;
    return this.merged.entry;
  }

  private count({ text }: Phrase, times: number): void {
    const terms = termsOf(text);
    this.words.all.add(terms, times);
    this.words.pairs.add(pairsOf(terms), times);
    this.merged = undefined;
  }
}

/** One caller's lessons, by capability. */
export type Lessons = ReadonlyMap<string, Lesson>;

/** Lessons about capabilities that are gone are left out. */
export function bySlot(lessons: Lessons | undefined, table: SearchTable): Map<number, Lesson> {
  const found = new Map<number, Lesson>();
  for (const [name, lesson] of lessons ?? []) {
    const slot = table.slotOf(name);
    if (slot !== undefined) found.set(slot, lesson);
  }
  return found;
}
