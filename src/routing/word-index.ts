import { substanceOf } from "./common-words.js";

const K1 = 1.2;
const B = 0.75;

/** BM25 over documents that are known by small numbers, their slots. */
export class WordIndex {
  private readonly postings = new Map<string, Map<number, number>>();
  private readonly lengths: number[] = [];
  private documents = 0;
  private totalLength = 0;

  add(slot: number, terms: string[]): void {
    for (const term of terms) {
      const counts = this.postings.get(term) ?? new Map<number, number>();
      this.postings.set(term, counts.set(slot, (counts.get(slot) ?? 0) + 1));
    }
    this.lengths[slot] = terms.length;
    this.totalLength += terms.length;
    this.documents++;
  }

  remove(slot: number, terms: string[]): void {
    for (const term of terms) {
      const counts = this.postings.get(term);
      if (counts?.delete(slot) && counts.size === 0) this.postings.delete(term);
    }
    this.totalLength -= terms.length;
    this.documents--;
  }

  /** The share of the terms' substance that one document has. */
  covered(terms: string[], slot: number): number {
    let found = 0;
    let all = 0;
    for (const term of new Set(terms)) {
      const substance = (substanceOf(term) - 0.2) ** 2;
      all += substance;
      if (this.postings.get(term)?.has(slot)) found += substance;
    }
    return found / (all + 0.2);
  }

  /**
   * By slot. A word that only one document has counts about 1, so that scores mean the same in a catalogue of any
   * size. Terms in more than `commonest` documents are skipped.
   */
  scores(terms: string[], commonest = Infinity): Float32Array {
    const scores = new Float32Array(this.lengths.length);
    const rarity = (count: number): number => Math.log(1 + (this.documents - count + 0.5) / (count + 0.5));
    const averageLength = this.totalLength / this.documents;
    for (const term of new Set(terms)) {
      const counts = this.postings.get(term);
      if (!counts || counts.size > commonest) continue;
      const weight = (substanceOf(term) * (K1 + 1) * rarity(counts.size)) / rarity(1);
      counts.forEach((count, slot) => {
        const damping = K1 * (1 - B + (B * (this.lengths[slot] as number)) / averageLength);
        (scores[slot] as number) += (weight * count) / (count + damping);
      });
    }
    return scores;
  }
}
