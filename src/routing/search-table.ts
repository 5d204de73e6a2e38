import { type Entry, FIELDS, type Field } from "./entry.js";
import { Sketches } from "./sketches.js";
import { WordIndex } from "./word-index.js";
import { SCRIPTS, type Script } from "./words.js";

/** A tenant's searchable capabilities. Each has a slot, by which its scores are kept in plain arrays. */
export class SearchTable {
  readonly words: Record<Field, WordIndex> = {
    all: new WordIndex(),
    pairs: new WordIndex(),
    name: new WordIndex(),
    params: new WordIndex(),
    keys: new WordIndex(),
  };
  /** Of the centres that an intent in each script sees. */
  readonly sketches: Record<Script, Sketches> = { spaced: new Sketches(), unspaced: new Sketches() };
  private readonly slotByName = new Map<string, number>();
  private readonly slots: (Entry | undefined)[] = [];
  private readonly free: number[] = [];
  private frozen: readonly (Entry | undefined)[] | undefined;

  /** Only the word indexes of `fields` are filled. */
  constructor(private readonly fields: readonly Field[] = FIELDS) {}

  get size(): number {
    return this.slotByName.size;
  }

  get(name: string): Entry | undefined {
    return this.slots[this.slotByName.get(name) ?? -1];
  }

  at(slot: number): Entry | undefined {
    return this.slots[slot];
  }

  slotOf(name: string): number | undefined {
    return this.slotByName.get(name);
  }

  entries(): Entry[] {
    return this.slots.filter((entry) => entry !== undefined);
  }

  /** The entries by slot. Later changes leave it alone, so a search may pause. */
  snapshot(): readonly (Entry | undefined)[] {
    this.frozen ??= [...this.slots];
    return this.frozen;
  }

  put(entry: Entry): void {
    this.remove(entry.capability.name);
    const slot = this.free.pop() ?? this.slots.length;
    this.slots[slot] = entry;
    this.slotByName.set(entry.capability.name, slot);
    for (const field of this.fields) this.words[field].add(slot, entry.terms[field]);
    for (const script of SCRIPTS) {
      const { centre } = entry.views[script];
      if ("main" in centre) this.sketches[script].set(slot, centre.main);
    }
    this.frozen = undefined;
  }

  remove(name: string): void {
    const slot = this.slotByName.get(name);
    if (slot === undefined) return;
    for (const field of this.fields) this.words[field].remove(slot, (this.slots[slot] as Entry).terms[field]);
    for (const script of SCRIPTS) this.sketches[script].delete(slot);
    this.slots[slot] = undefined;
    this.slotByName.delete(name);
    this.free.push(slot);
    this.frozen = undefined;
  }
}
