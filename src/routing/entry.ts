import { embeddedTexts, type Texts } from "./texts.js";
import type { Routable } from "./types.js";
import { addTo, dot, normalize, signBits } from "./vector-math.js";
import { isEnglish, pairsOf, termsOf, unspacedShare } from "./words.js";

/** A text in the form in which it is compared: by meaning when there is a model, else by its terms. */
export type Phrase = { text: string } & ({ main: Float32Array; english: Float32Array } | { terms: Set<string> });

export const FIELDS = ["all", "pairs", "name", "params"] as const;
export type Field = (typeof FIELDS)[number];

/** A capability, ready to be searched. */
export interface Entry {
  capability: Routable;
  texts: string[];
  summary: Phrase;
  examples: Phrase[];
  notFor: Phrase[];
  /** The summary and the examples as one. */
  centre: Phrase;
  /** How far its texts lie from their centre, from 0 to 1. */
  spread: number;
  /** The shares of its texts that are English, and that are in a script without spaces. */
  englishShare: number;
  unspacedShare: number;
  sketch?: Int32Array;
  terms: Record<Field, string[]>;
  paramNames: Set<string>;
}

export interface Embedded {
  vectors: Map<string, Float32Array>;
  mainDimensions: number;
}

/** In the centre the summary weighs as much as this many examples, so from two on the examples count for more. */
const SUMMARY_WEIGHT = 1.5;
const MAX_TERMS = 4000;

export function phraseOf(text: string, vector?: Float32Array, mainDimensions?: number): Phrase {
  if (!vector) return { text, terms: new Set(termsOf(text)) };
  return { text, main: vector.subarray(0, mainDimensions), english: vector.subarray(mainDimensions) };
}

/** 1 for the same text, and about 0 for unrelated ones. */
export function similarity(a: Phrase, b: Phrase): number {
  if ("main" in a) return "main" in b ? dot(a.main, b.main) : 0;
  if (!("terms" in b)) return 0;
  let shared = 0;
  for (const term of a.terms) if (b.terms.has(term)) shared++;
  return shared && shared / Math.sqrt(a.terms.size * b.terms.size);
}

export function createEntry(capability: Routable, texts: Texts, embedded?: Embedded): Entry {
  const phrase = (text: string): Phrase => phraseOf(text, embedded?.vectors.get(text), embedded?.mainDimensions);
  const summary = phrase(texts.summary);
  const examples = texts.examples.map(phrase);
  const name = termsOf(texts.name);
  const prose = [texts.description, ...texts.examples];
  const sentences = prose.map(termsOf);
  const params = texts.params.flatMap(termsOf);
  const all = [...name, ...sentences.flat(), ...params].slice(0, MAX_TERMS);
  const centre = centreOf(summary, examples) ?? { text: "", terms: new Set(all) };
  const members = [summary, ...examples];
  const mean = (values: number[]): number => values.reduce((total, value) => total + value, 0) / values.length;
  return {
    capability,
    texts: embeddedTexts(texts),
    summary,
    examples,
    notFor: texts.notFor.map(phrase),
    centre,
    spread: 1 - mean(members.map((member) => similarity(member, centre))),
    englishShare: mean(members.map(({ text }) => Number(isEnglish(text)))),
    unspacedShare: mean(prose.map((text) => Number(unspacedShare(text) > 0.3))),
    sketch: "main" in centre ? signBits(centre.main) : undefined,
    terms: { all, pairs: [name, ...sentences].flatMap(pairsOf).slice(0, MAX_TERMS), name, params },
    paramNames: new Set(texts.paramNames),
  };
}

function centreOf(summary: Phrase, examples: Phrase[]): Phrase | undefined {
  if (!("main" in summary)) return undefined;
  if (examples.length === 0) return summary;
  const part = (key: "main" | "english"): Float32Array => {
    const total = addTo(new Float32Array(summary[key].length), summary[key], SUMMARY_WEIGHT);
    for (const example of examples) if ("main" in example) addTo(total, example[key]);
    return normalize(total);
  };
  return { text: "", main: part("main"), english: part("english") };
}
