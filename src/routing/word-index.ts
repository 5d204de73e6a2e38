import { substanceOf } from "./common-words.js";

const K1 = 1.2;
const B = 0.75;

interface Document {
  slot: number;
  length: number;
  removed: boolean;
}

/** The documents that have a term, and how often. Removed ones stay until they are half of the list. */
interface Posting {
  documents: Document[];
  counts: number[];
  live: number;
}

/** Terms that are added to a document for one search. */
export class TermBag {
  readonly counts = new Map<string, number>();
  length = 0;

  /** `times` is -1 to take them out again. */
  add(terms: string[], times = 1): void {
    for (const term of terms) {
      const count = (this.counts.get(term) ?? 0) + times;
      if (count > 0) this.counts.set(term, count);
      else this.counts.delete(term);
    }
    this.length += times * terms.length;
  }
}

/** BM25 over documents that are known by small numbers, their slots. */
export class WordIndex {
  private readonly postings = new Map<string, Posting>();
  private readonly documents: Document[] = [];
  private size = 0;
  private totalLength = 0;

  add(slot: number, terms: string[]): void {
    const document = { slot, length: terms.length, removed: false };
    for (const term of terms) {
      const posting = this.postings.get(term);
      if (!posting) this.postings.set(term, { documents: [document], counts: [1], live: 1 });
      else if (posting.documents.at(-1) === document) (posting.counts[posting.counts.length - 1] as number)++;
      else {
        posting.documents.push(document);
        posting.counts.push(1);
        posting.live++;
      }
    }
    this.documents[slot] = document;
    this.totalLength += terms.length;
    this.size++;
  }

  remove(slot: number, terms: string[]): void {
    (this.documents[slot] as Document).removed = true;
    for (const term of new Set(terms)) {
      const posting = this.postings.get(term) as Posting;
      if (--posting.live === 0) this.postings.delete(term);
      else if (2 * posting.live < posting.documents.length) {
        posting.counts = posting.counts.filter((_, at) => !posting.documents[at]?.removed);
        posting.documents = posting.documents.filter(({ removed }) => !removed);
      }
    }
    this.totalLength -= terms.length;
    this.size--;
  }

  /**
   * By slot, as if each bag of `added` were part of its slot's document. A word that only one document has counts
   * about 1, so that scores mean the same in a catalogue of any size. `most` is the score of an average document that has each term once.
   */
  scores(terms: string[], added: ReadonlyMap<number, TermBag> = new Map()): { scores: Float32Array; most: number } {
    const scores = new Float32Array(this.documents.length);
    let totalLength = this.totalLength;
    for (const bag of added.values()) totalLength += bag.length;
    const perTerm = (K1 * B * this.size) / totalLength;
    const lengthened = added.size > 0 ? new Float32Array(scores.length) : undefined;
    if (lengthened) for (const [slot, bag] of added) lengthened[slot] = bag.length;

    let most = 0;
    for (const term of new Set(terms)) {
      const { documents, counts, live } = this.postingWith(term, added);
      most += this.weightOf(term, live || 1);
      const weight = (K1 + 1) * this.weightOf(term, live);
      for (let at = 0; at < documents.length; at++) {
        const { slot, length, removed } = documents[at] as Document;
        if (removed) continue;
        const count = counts[at] as number;
        const damping = K1 * (1 - B) + perTerm * (length + (lengthened?.[slot] ?? 0));
        (scores[slot] as number) += (weight * count) / (count + damping);
      }
    }
    return { scores, most };
  }

  /** The slots that share the most with the rarest of the terms. It reads about `budget` documents, however many there are. */
  sharingRarest(terms: string[], budget: number): Map<number, number> {
    const postings = [...new Set(terms)].flatMap((term) => this.postings.get(term) ?? []);
    const shared = new Map<number, number>();
    let left = budget;
    for (const { documents, live } of postings.sort((a, b) => a.live - b.live)) {
      left -= live;
      if (left < 0) break;
      const weight = this.rarity(live);
      for (const { slot, removed } of documents) if (!removed) shared.set(slot, (shared.get(slot) ?? 0) + weight);
    }
    return shared;
  }

  private rarity(documents: number): number {
    return Math.log(1 + (this.size - documents + 0.5) / (documents + 0.5));
  }

  private weightOf(term: string, documents: number): number {
    return (substanceOf(term) * this.rarity(documents)) / this.rarity(1);
  }

  private postingWith(term: string, added: ReadonlyMap<number, TermBag>): Posting {
    const own = this.postings.get(term) ?? { documents: [], counts: [], live: 0 };
    const more = new Map<Document, number>();
    for (const [slot, bag] of added) {
      const count = bag.counts.get(term);
      if (count) more.set(this.documents[slot] as Document, count);
    }
    if (more.size === 0) return own;
    const counts = own.documents.map((document, at) => {
      const count = (own.counts[at] as number) + (more.get(document) ?? 0);
      more.delete(document);
      return count;
    });
    return {
      documents: [...own.documents, ...more.keys()],
      counts: [...counts, ...more.values()],
      live: own.live + more.size,
    };
  }
}

/** The share of the terms' substance that a document has. */
export function covered(terms: Iterable<string>, has: (term: string) => boolean): number {
  let found = 0;
  let all = 0;
  for (const term of new Set(terms)) {
    const substance = (substanceOf(term) - 0.2) ** 2;
    all += substance;
    if (has(term)) found += substance;
  }
  return found / (all + 0.2);
}
