import { type Entry, type Field, type Phrase, similarity } from "./entry.js";
import type { Fit } from "./types.js";
import { dot } from "./vector-math.js";
import type { Script } from "./words.js";

// Everything that ranking and confidence rest on. scripts/routing/fit.mjs fits a weight to each.

export type Evidence = Record<string, number>;

export interface Intent {
  phrase: Phrase;
  termCount: number;
  english: boolean;
  script: Script;
}

/** A capability's BM25 scores, and the best among all. */
export type WordScores = Record<Field, { own: number; best: number }>;

export function textEvidence(intent: Intent, entry: Entry, words: WordScores, covered: number): Evidence {
  const { phrase } = intent;
  const view = entry.views[intent.script];
  const { centre } = view;
  const meaning = similarity(phrase, centre);
  const summary = similarity(phrase, entry.summary);
  const secondOpinion = intent.english && "english" in phrase && "english" in centre && phrase.english.length > 0;
  // Words cannot speak for a capability that is written in another script, so its meaning has to count for more.
  const foreign = Number(view.foreign);
  const examples = view.examples / (view.examples + 3);
  const nearestText = nearest(phrase, [entry.summary, ...entry.examples, ...entry.written, ...entry.learned]);
  return {
    meaning,
    summary,
    nearest_text: nearestText,
    near_copy: Math.max(0, nearestText - 0.65),
    english: secondOpinion ? view.englishShare * (dot(phrase.english, centre.english) - meaning) : 0,
    examples,
    meaning_with_examples: meaning * examples,
    spread: view.spread,
    foreign,
    meaning_if_foreign: meaning * foreign,
    words: words.all.own / (words.all.best + 1),
    words_covered: covered,
    word_density: Math.min(3, words.all.own / Math.sqrt(intent.termCount)),
    word_pairs: words.pairs.own / (words.pairs.best + 2),
    name_words: Math.min(2, words.name.own / 2),
    param_words: words.params.own / (words.params.best + 2),
  };
}

/** In log odds. These are set by hand, since they have to hold whatever the labelled sets happen to contain. */
export type Rules = {
  /** An intent that repeats an example goes to its capability. */
  example: number;
  /** One that is nearer to a `not_for` than to any other of its texts does not. */
  notFor: number;
  /** A model reads little but tone in a vague intent, so the few words that it has count for more. */
  keyword: number;
  /** With no model, nothing speaks for a capability that has none of the words. */
  noWords: number;
};

export function applyRules({ phrase }: Intent, entry: Entry, own: Evidence, intent: Evidence): Rules {
  return {
    example: 100 * Math.max(0, nearest(phrase, [...entry.examples, ...entry.learned]) - 0.93),
    notFor:
      -25 *
      Math.max(0, nearest(phrase, entry.notFor) - Math.max(own.nearest_text as number, own.meaning as number, 0.3)),
    noWords: "terms" in phrase && (own.words_covered as number) < 0.02 ? -4 : 0,
    keyword: 15 * (own.words_covered as number) * Math.max(0, (intent.vague as number) - 0.35),
  };
}

/** A capability that lists no params takes any, which is evidence neither for it nor against it. */
export function fitEvidence({ valid, used, unused, missing }: Fit, entry: Entry): Evidence {
  const listed = entry.paramNames.size;
  const weight = listed === 0 ? 0.5 : Number(used > 0);
  return {
    valid: weight * Number(valid),
    exact: weight * Number(valid && unused === 0),
    all_used: weight * Number(unused === 0),
    used_share: used && (weight * used) / (used + unused),
    listed_share: weight * Math.min(1, used / (listed || 1)),
    missing: Math.min(missing, 2),
  };
}

/** Labelled params never hold a wrong value, so what one costs is set by hand: enough to lose a close race. */
export function fitScore(fit: Fit, entry: Entry, weights: Evidence): number {
  return weigh(fitEvidence(fit, entry), weights) - (!fit.valid && fit.missing === 0 ? 3 : 0);
}

/** What bears on any winner's chance of being right. */
export function intentEvidence(
  { phrase, termCount }: Intent,
  capabilities: number,
  anchors?: { unrelated: Float32Array[]; vague: Float32Array[] },
): Evidence {
  const closest = (vectors: Float32Array[] = []): number =>
    "main" in phrase ? Math.max(0, ...vectors.map((vector) => dot(vector, phrase.main))) : 0;
  return {
    constant: 1,
    catalogue_size: Math.log(Math.max(capabilities, 3)),
    length: Math.log(termCount),
    unrelated: closest(anchors?.unrelated),
    vague: closest(anchors?.vague),
  };
}

export function weigh(evidence: Evidence, weights: Evidence): number {
  let total = 0;
  for (const name in evidence) total += (evidence[name] as number) * (weights[name] ?? 0);
  return total;
}

/** The similarity of the nearest of `others`, by both models where both have a view. */
function nearest(phrase: Phrase, others: Phrase[]): number {
  let best = 0;
  for (const other of others) {
    const main = similarity(phrase, other);
    const english = "english" in phrase && "english" in other ? dot(phrase.english, other.english) : 0;
    best = Math.max(best, english === 0 ? main : (main + english) / 2);
  }
  return best;
}
