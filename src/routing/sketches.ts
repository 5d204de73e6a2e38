import { highest } from "./vector-math.js";

/** Each word of a sketch gives this many keys of `KEY_BITS` bits. Near vectors very likely share a key. */
const KEYS_PER_WORD = 3;
const KEY_BITS = 12;
const KEYED_WORDS = 12;
const READ_PER_KEY = 12;
/** Up to this many sketches, `nearest` compares with them all. */
const FEW = 1000;

/** One bit for the sign of each number. The share of bits in which two sketches differ estimates their angle. */
export function sketchOf(vector: Float32Array): Int32Array {
  const bits = new Int32Array(Math.ceil(vector.length / 32));
  for (let i = 0; i < vector.length; i++) if ((vector[i] as number) > 0) (bits[i >> 5] as number) |= 1 << (i & 31);
  return bits;
}

/** Vectors' sketches by slot, side by side in memory, where they compare some thirty times faster than the vectors. */
export class Sketches {
  private bits = new Int32Array(0);
  private words = 0;
  private readonly used: boolean[] = [];
  private searches = 0;
  private readonly lastFoundIn: number[] = [];
  /** Slots by key. Only a search for the nearest among many needs it. */
  private byKey: (number[] | undefined)[] | undefined;

  set(slot: number, vector: Float32Array): void {
    const sketch = sketchOf(vector);
    this.words = sketch.length;
    if ((slot + 1) * this.words > this.bits.length) {
      const grown = new Int32Array(2 * (slot + 1) * this.words);
      grown.set(this.bits);
      this.bits = grown;
    }
    this.bits.set(sketch, slot * this.words);
    this.used[slot] = true;
    this.lastFoundIn[slot] = 0;
    this.file(slot);
  }

  delete(slot: number): void {
    if (!this.used[slot]) return;
    this.used[slot] = false;
    if (!this.byKey) return;
    for (const key of keysOf(this.at(slot))) {
      const slots = this.byKey[key] as number[];
      slots.splice(slots.lastIndexOf(slot), 1);
    }
  }

  /** The estimated cosine with each slot's vector. */
  estimates(vector: Float32Array): Float32Array {
    const sketch = sketchOf(vector);
    const cosines = new Float32Array(32 * sketch.length + 1).map((_, bits) =>
      Math.cos((Math.PI * bits) / vector.length),
    );
    const estimates = new Float32Array(this.used.length);
    for (let slot = 0; slot < estimates.length; slot++)
      estimates[slot] = cosines[this.distance(sketch, slot)] as number;
    return estimates;
  }

  /** The slots that seem nearest. The work is bounded, so among many it may miss those that are not very near. */
  nearest(vector: Float32Array, count: number): number[] {
    const sketch = sketchOf(vector);
    const slots =
      this.used.length <= FEW ? [...this.used.keys()].filter((slot) => this.used[slot]) : this.sharingKeys(sketch);
    const scores = new Float32Array(slots.length);
    for (let at = 0; at < slots.length; at++) scores[at] = -this.distance(sketch, slots[at] as number);
    return highest(scores, count).map((at) => slots[at] as number);
  }

  private sharingKeys(sketch: Int32Array): number[] {
    if (!this.byKey) {
      this.byKey = new Array((KEYED_WORDS * KEYS_PER_WORD) << KEY_BITS).fill(undefined);
      for (const [slot, used] of this.used.entries()) if (used) this.file(slot);
    }
    const found: number[] = [];
    const search = ++this.searches;
    for (const key of keysOf(sketch)) {
      const slots = this.byKey[key] ?? [];
      const step = Math.ceil(slots.length / READ_PER_KEY);
      for (let at = key % step; at < slots.length; at += step) {
        const slot = slots[at] as number;
        if (this.lastFoundIn[slot] !== search) found.push(slot);
        this.lastFoundIn[slot] = search;
      }
    }
    return found;
  }

  private file(slot: number): void {
    if (!this.byKey) return;
    for (const key of keysOf(this.at(slot))) {
      const slots = this.byKey[key];
      if (slots) slots.push(slot);
      else this.byKey[key] = [slot];
    }
  }

  private at(slot: number): Int32Array {
    return this.bits.subarray(slot * this.words, (slot + 1) * this.words);
  }

  private distance(sketch: Int32Array, slot: number): number {
    const { bits, words } = this;
    let count = 0;
    for (let word = 0, at = slot * words; word < words; word++, at++) {
      let differing = (sketch[word] as number) ^ (bits[at] as number);
      differing -= (differing >>> 1) & 0x55555555;
      differing = (differing & 0x33333333) + ((differing >>> 2) & 0x33333333);
      count += Math.imul((differing + (differing >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
    }
    return count;
  }
}

function keysOf(sketch: Int32Array): number[] {
  const keys: number[] = [];
  for (const word of sketch.subarray(0, KEYED_WORDS)) {
    for (let part = 0; part < KEYS_PER_WORD; part++) {
      keys.push((keys.length << KEY_BITS) | ((word >>> (10 * part)) & ((1 << KEY_BITS) - 1)));
    }
  }
  return keys;
}
