import { embeddedTexts, type Texts } from "./texts.js";
import type { Routable } from "./types.js";
import { addTo, dot, normalize } from "./vector-math.js";
import { isEnglish, pairsOf, type Script, scriptOf, termsOf } from "./words.js";

/** A text in the form in which it is compared: by meaning when there is a model, else by its terms. */
export type Point = { main: Float32Array; english: Float32Array } | { terms: Set<string> };
export type Phrase = Point & { text: string; script: Script; inEnglish: boolean };

export const FIELDS = ["all", "pairs", "name", "params", "keys"] as const;
export type Field = (typeof FIELDS)[number];

/** A capability as an intent in one script sees it. Examples in the other script would blur its centre. */
export interface View {
  centre: Point;
  examples: number;
  /** How far its texts lie from their centre, from 0 to 1. */
  spread: number;
  englishShare: number;
  /** True when none of its texts is in this script. */
  foreign: boolean;
}

/** A capability, ready to be searched. */
export interface Entry {
  capability: Routable;
  texts: string[];
  summary: Phrase;
  /** Those that the owner declared or accepted. */
  examples: Phrase[];
  written: Phrase[];
  /** Empty but in one caller's view of the capability. */
  learned: Phrase[];
  describedIn: Script;
  notFor: Phrase[];
  /** The summary and the examples as one. */
  centre: Point;
  /** For an intent in a script with spaces, and for one without. */
  views: Record<Script, View>;
  terms: Record<Field, string[]>;
  paramNames: Set<string>;
}

export interface Embedded {
  vectors: Map<string, Float32Array>;
  mainDimensions: number;
}

/** In the centre the summary weighs as much as this many examples, so from two on the examples count for more. */
const SUMMARY_WEIGHT = 1.5;
const OTHER_SCRIPT_WEIGHT = 0.2;
const MAX_TERMS = 4000;

export function phraseOf(text: string, vector?: Float32Array, mainDimensions?: number): Phrase {
  const [script, inEnglish] = [scriptOf(text), isEnglish(text)];
  if (!vector) return { text, script, inEnglish, terms: new Set(termsOf(text)) };
  return {
    text,
    script,
    inEnglish,
    main: vector.subarray(0, mainDimensions),
    english: vector.subarray(mainDimensions),
  };
}

/** 1 for the same text, and about 0 for unrelated ones. */
export function similarity(a: Point, b: Point): number {
  if ("main" in a) return "main" in b ? dot(a.main, b.main) : 0;
  if (!("terms" in b)) return 0;
  let shared = 0;
  for (const term of a.terms) if (b.terms.has(term)) shared++;
  return shared && shared / Math.sqrt(a.terms.size * b.terms.size);
}

export function createEntry(capability: Routable, texts: Texts, embedded?: Embedded): Entry {
  const phrase = (text: string): Phrase => phraseOf(text, embedded?.vectors.get(text), embedded?.mainDimensions);
  const name = termsOf(texts.name);
  const sentences = [texts.description, ...texts.examples, ...texts.written].map(termsOf);
  const params = texts.params.flatMap(termsOf);
  const all = [...name, ...sentences.flat(), ...params].slice(0, MAX_TERMS);
  const phrases = {
    summary: phrase(texts.summary),
    examples: texts.examples.map(phrase),
    written: texts.written.map(phrase),
    learned: [],
    describedIn: scriptOf(texts.description),
  };
  const { centre, views } = viewsOf(phrases, all);
  return {
    capability,
    texts: embeddedTexts(texts),
    ...phrases,
    notFor: texts.notFor.map(phrase),
    centre,
    views,
    terms: {
      all,
      pairs: [name, ...sentences].flatMap(pairsOf).slice(0, MAX_TERMS),
      name,
      params,
      keys: texts.paramNames,
    },
    paramNames: new Set(texts.paramNames),
  };
}

export function withLearned(entry: Entry, learned: Phrase[]): Entry {
  const terms = learned.flatMap((phrase) => ("terms" in phrase ? [...phrase.terms] : []));
  return { ...entry, learned, ...viewsOf({ ...entry, learned }, [...entry.terms.all, ...terms]) };
}

function viewsOf(
  phrases: Pick<Entry, "summary" | "examples" | "written" | "learned" | "describedIn">,
  terms: string[],
): Pick<Entry, "centre" | "views"> {
  const { summary, describedIn } = phrases;
  const examples = [...phrases.examples, ...phrases.written, ...phrases.learned];
  const whole = viewOf(summary, examples, terms, () => 1);
  const view = (script: Script): View => {
    const native = examples.filter((example) => example.script === script);
    if (native.length === 0) return describedIn === script ? whole : { ...whole, foreign: true };
    if (native.length === examples.length) return whole;
    return viewOf(summary, examples, terms, (example) => (example.script === script ? 1 : OTHER_SCRIPT_WEIGHT));
  };
  return { centre: whole.centre, views: { spaced: view("spaced"), unspaced: view("unspaced") } };
}

function viewOf(summary: Phrase, examples: Phrase[], terms: string[], weightOf: (example: Phrase) => number): View {
  const members = [
    { phrase: summary, weight: SUMMARY_WEIGHT },
    ...examples.map((phrase) => ({ phrase, weight: weightOf(phrase) })),
  ];
  const totalWeight = members.reduce((total, { weight }) => total + weight, 0);
  const mean = (read: (phrase: Phrase) => number): number =>
    members.reduce((total, { phrase, weight }) => total + weight * read(phrase), 0) / totalWeight;
  const part = (key: "main" | "english", size: number): Float32Array => {
    const total = new Float32Array(size);
    for (const { phrase, weight } of members) if ("main" in phrase) addTo(total, phrase[key], weight);
    return normalize(total);
  };
  let centre: Point = summary;
  if (!("main" in summary)) centre = { terms: new Set(terms) };
  else if (examples.length > 0) {
    centre = { main: part("main", summary.main.length), english: part("english", summary.english.length) };
  }
  return {
    centre,
    examples: totalWeight - SUMMARY_WEIGHT,
    spread: 1 - mean((phrase) => similarity(phrase, centre)),
    englishShare: mean(({ inEnglish }) => Number(inEnglish)),
    foreign: false,
  };
}
