import { type Entry, type Field, type Phrase, similarity, type View } from "./entry.js";
import type { Fit } from "./types.js";
import { dot, highest } from "./vector-math.js";
import { covered, type TermBag } from "./word-index.js";

// Everything that ranking and confidence rest on. scripts/routing/fit.mjs fits a weight to each.
// These were tried and left out, because the gain was within noise: a correction for capabilities that are near
// everything, inferred domains, vector axes for actions, soft word matches, character n-grams, separate weights for
// Chinese, a description's first clause as a field, and cutting links and later paragraphs from descriptions.

export type Evidence = Record<string, number>;

export interface Intent {
  phrase: Phrase;
  terms: Set<string>;
}

/** A capability's BM25 scores, the best among all, and what one that had every term would get. */
export type WordScores = Record<Field, { own: number; best: number; most: number }>;

export function textEvidence(
  { phrase, terms }: Intent,
  overall: Evidence,
  entry: Entry,
  words: WordScores,
  learnedTerms?: TermBag,
): { evidence: Evidence; rules: Rules; trust: number } {
  const view = entry.views[phrase.script];
  const { centre } = view;
  const meaning = similarity(phrase, centre);
  const summary = similarity(phrase, entry.summary);
  const english =
    hasSecondOpinion(phrase) && "english" in centre
      ? view.englishShare * (dot(phrase.english, centre.english) - meaning)
      : 0;
  // A capability in another script shares no words with the intent, so its meaning counts for more.
  const foreign = Number(view.foreign);
  const examples = view.examples / (view.examples + 3);
  const toExamples = nearness(phrase, [...entry.examples, ...entry.learned]);
  const toTexts = [...toExamples, ...nearness(phrase, [entry.summary, ...entry.written])];
  const nearestTexts = highest(toTexts, 3).map((at) => toTexts[at] as number);
  const nearestText = Math.max(0, ...nearestTexts);
  const share = covered(terms, (term) => learnedTerms?.counts.has(term) || entry.terms.all.includes(term));
  const byWords = words.all.own / (words.all.best + 1);
  const literal = overall.literal as number;
  const evidence = {
    meaning,
    close_meaning: meaning * Math.abs(meaning),
    summary,
    nearest_text: nearestText,
    nearest_three: nearestTexts.reduce((sum, one) => sum + one, 0) / nearestTexts.length,
    near_copy: Math.max(0, nearestText - 0.65),
    english,
    examples,
    // The more a caller has done, the likelier it is to ask for what it has asked for before.
    habit: Math.log(entry.learned.length + 0.5) * (overall.experience as number),
    meaning_with_examples: meaning * examples,
    summary_with_examples: summary * examples,
    nearest_with_examples: nearestText * examples,
    spread: view.spread,
    foreign,
    meaning_if_foreign: meaning * foreign,
    // An intent that is put in the catalogue's own words is better judged by them than by a small model.
    meaning_if_literal: meaning * literal,
    words_if_literal: byWords * literal,
    words: byWords,
    words_with_examples: byWords * examples,
    words_covered: share,
    word_density: Math.min(3, words.all.own / Math.sqrt(terms.size || 1)),
    word_pairs: words.pairs.own / (words.pairs.best + 2),
    name_words: Math.min(2, words.name.own / 2),
    param_words: words.params.own / (words.params.best + 2),
  };
  const rules = {
    example: 100 * toExamples.reduce((most, one) => Math.max(most, one - 0.93), 0),
    notFor: -25 * Math.max(0, Math.max(0, ...nearness(phrase, entry.notFor)) - Math.max(nearestText, meaning, 0.3)),
    noWords: "terms" in phrase && share < 0.02 ? -4 : 0,
    keyword: 15 * share * Math.max(0, (overall.vague as number) - 0.35),
  };
  return { evidence, rules, trust: trustIn(phrase, view, overall) };
}

/**
 * The share of its log odds that a winner keeps when no params speak for it. The fit alone is too sure where only one
 * model has a view, and where a loosely worded intent meets a bare description: on the sets of that kind, 92% of what
 * passed the default threshold was right. These figures were set to lift that past 95%. A catalogue
 * of a dozen capabilities has little room for look-alikes and needs no discount, which is whole from fifty on.
 */
function trustIn(phrase: Phrase, view: View, { literal = 0, catalogue_size: size = 0 }: Evidence): number {
  if ("terms" in phrase) return 1;
  const bare = view.foreign || view.examples === 0;
  const discount = hasSecondOpinion(phrase) ? Number(bare) * Math.max(0, 0.42 - 0.7 * literal) : 0.31;
  return 1 - discount * Math.min(1, Math.max(0, size - Math.log(12)) / Math.log(50 / 12));
}

/**
 * The English model adds 6 points of top-1 on toole. A second multilingual model added 2 to 3 on Chinese, but tripled
 * the time and the download.
 */
function hasSecondOpinion(phrase: Phrase): phrase is Phrase & { english: Float32Array } {
  return phrase.inEnglish && "english" in phrase && phrase.english.length > 0;
}

/** In log odds. These are set by hand, since they have to hold whatever the labelled sets happen to contain. */
export type Rules = {
  /** An intent that repeats an example goes to its capability. */
  example: number;
  /** One that is nearer to a `not_for` than to any other of its texts does not. */
  notFor: number;
  /** In a vague intent a model sees little more than the tone, so its few words count for more. */
  keyword: number;
  /** Without a model, there is no evidence for a capability that shares no word with the intent. */
  noWords: number;
};

/** Of `owner` and `archived`, the name that few schemas list says the most. */
export function paramNameEvidence({ keys }: WordScores): Evidence {
  return { rare_params: keys.own / (keys.best + 1) };
}

/** What the fit of params is weighed with. */
type Fitted = { entry: Entry; paramNames: Evidence };

/** A capability that lists no params takes any, which is evidence neither for it nor against it. */
export function fitEvidence({ valid, used, unused, missing }: Fit, { entry, paramNames }: Fitted): Evidence {
  const listed = entry.paramNames.size;
  const weight = listed === 0 ? 0.5 : Number(used > 0);
  return {
    ...paramNames,
    valid: weight * Number(valid),
    exact: weight * Number(valid && unused === 0),
    all_used: weight * Number(unused === 0),
    used_share: used && (weight * used) / (used + unused),
    listed_share: weight * Math.min(1, used / (listed || 1)),
    missing: Math.min(missing, 2),
  };
}

/** Labelled params never hold a wrong value, so what one costs is set by hand: enough to lose a close race. */
export function fitScore(fit: Fit, contender: Fitted, weights: Evidence): number {
  return weigh(fitEvidence(fit, contender), weights) - (!fit.valid && fit.missing === 0 ? 3 : 0);
}

/** What bears on any winner's chance of being right. */
export function intentEvidence(
  { phrase, terms }: Intent,
  capabilities: number,
  learned: number,
  words: { best: number; most: number },
  anchors?: { unrelated: Float32Array[]; vague: Float32Array[] },
): Evidence {
  const closest = (vectors: Float32Array[] = []): number =>
    "main" in phrase ? Math.max(0, ...vectors.map((vector) => dot(vector, phrase.main))) : 0;
  return {
    constant: 1,
    catalogue_size: Math.log(Math.max(capabilities, 3)),
    length: Math.log(terms.size || 1),
    experience: learned && learned / (learned + capabilities),
    // How much of the intent the best match by words accounts for.
    literal: Math.min(1, words.best / (words.most + 0.5)),
    unrelated: closest(anchors?.unrelated),
    vague: closest(anchors?.vague),
  };
}

export function weigh(evidence: Evidence, weights: Evidence): number {
  let total = 0;
  for (const name in evidence) total += (evidence[name] as number) * (weights[name] ?? 0);
  return total;
}

/** The similarity of each of `others`, by both models where both have a view. */
function nearness(phrase: Phrase, others: Phrase[]): number[] {
  return others.map((other) => {
    const main = similarity(phrase, other);
    const english = "english" in phrase && "english" in other ? dot(phrase.english, other.english) : 0;
    return english === 0 ? main : (main + english) / 2;
  });
}
