import { type Reading, readActions } from "./actions.js";
import { type Entry, FIELDS, type Field, type Phrase, similarity } from "./entry.js";
import {
  type Evidence,
  type Intent,
  intentEvidence,
  paramNameEvidence,
  type Rules,
  textEvidence,
  type WordScores,
} from "./evidence.js";
import { bySlot, type Lesson, type Lessons } from "./lessons.js";
import type { CentredModel } from "./model/centring.js";
import { type Narrowing, narrows, survives } from "./narrow.js";
import { Pace } from "./pace.js";
import type { SearchTable } from "./search-table.js";
import type { Fit, RouteQuery } from "./types.js";
import { addTo, highest, manyHighest } from "./vector-math.js";
import type { TermBag } from "./word-index.js";
import { pairsOf, termsOf } from "./words.js";

export interface Contender {
  entry: Entry;
  evidence: Evidence;
  paramNames: Evidence;
  rules: Rules;
  /** From 0 to 1: how far the fitted confidence is believed, should it win. */
  trust: number;
  /** As far as the params' names tell; values differ between requests that share a shortlist. */
  fit?: Fit;
}

export interface Shortlist {
  contenders: Contender[];
  actions: Reading;
  evidence: Evidence;
  /** The whole table with a rough score for each, which is -Infinity for those narrowed away. */
  slots: readonly (Entry | undefined)[];
  rough: Float32Array;
}

/** How many the shortlist takes by text, by text and params, by words alone, and by a learned example. */
const [BY_TEXT, BY_PARAMS, BY_WORDS, BY_LESSON] = [20, 16, 4, 3];
/** In a larger table, sketches choose this many whose meaning is compared exactly, and as many again by params. */
const COMPARED = 500;
const MAX_PARAM_NAMES = 32;

/** Scores the whole table roughly, and gathers the evidence on the best. Only `lessons` differ by caller. */
export async function recall(
  table: SearchTable,
  phrase: Phrase,
  search: Narrowing & Pick<RouteQuery, "params">,
  model?: CentredModel,
  lessons?: Lessons,
): Promise<Shortlist> {
  // Everything that goes by slot is read before the first pause, since slots may change hands during one.
  const slots = table.snapshot();
  const taught = bySlot(lessons, table);
  const terms = termsOf(phrase.text);
  const names = search.params?.names.slice(0, MAX_PARAM_NAMES) ?? [];
  const sought = { all: terms, pairs: pairsOf(terms), name: terms, params: terms, keys: names };
  const words = {} as Record<Field, { scores: Float32Array; most: number; best: number }>;
  for (const field of FIELDS) {
    words[field] = { ...table.words[field].scores(sought[field], bagsOf(taught, field)), best: 0 };
  }
  const sketched = "main" in phrase && slots.length > COMPARED;
  const rough = sketched ? table.sketches[phrase.script].estimates(phrase.main) : new Float32Array(slots.length);

  const pace = new Pace();
  const narrowing = narrows(search);
  let narrowed = 0;
  for (let slot = 0; slot < slots.length; slot++) {
    const entry = slots[slot];
    if (entry !== undefined && (!narrowing || survives(entry.capability, search))) narrowed++;
    else {
      rough[slot] = -Infinity;
      for (const field of FIELDS) words[field].scores[slot] = 0;
    }
  }
  for (const field of Object.values(words)) field.best = field.scores[highest(field.scores, 1)[0] ?? 0] ?? 0;
  const wordWeight = 0.2 / (words.all.best + 1);
  const { all, keys } = words;
  const withParams = (): Float32Array => addTo(rough.slice(), keys.scores, 0.45 / (keys.best || 1));
  addTo(rough, all.scores, wordWeight);

  const entryAt = (slot: number): Entry => taught.get(slot)?.appliedTo(slots[slot] as Entry) ?? (slots[slot] as Entry);
  if (model) {
    const compared = sketched
      ? [...manyHighest(rough, COMPARED), ...(names.length > 0 ? manyHighest(withParams(), COMPARED) : [])]
      : slots.keys();
    for (const slot of new Set([...compared, ...taught.keys()])) {
      if (rough[slot] === -Infinity) continue;
      rough[slot] =
        similarity(phrase, entryAt(slot).views[phrase.script].centre) + wordWeight * (all.scores[slot] as number);
      if (pace.due()) await pace.rest();
    }
  }
  const shortlisted = new Set([
    ...highest(rough, BY_TEXT),
    ...(names.length > 0 ? highest(withParams(), BY_PARAMS) : []),
    ...highest(all.scores, BY_WORDS, 0),
    ...(await nearestLessons(phrase, taught, rough, pace)),
  ]);

  const intent: Intent = { phrase, terms: new Set(terms) };
  const learned = [...taught.values()].reduce((sum, { phrases }) => sum + phrases.size, 0);
  const overall = intentEvidence(intent, narrowed, learned, words.all, model);
  const contenders: Contender[] = [];
  for (const slot of shortlisted) {
    if (pace.due()) await pace.rest();
    const entry = entryAt(slot);
    if (!table.get(entry.capability.name)) continue;
    const own = {} as WordScores;
    for (const field of FIELDS) {
      const { scores, best, most } = words[field];
      own[field] = { own: scores[slot] as number, best, most };
    }
    const fit = search.params?.fit(entry.capability.name);
    contenders.push({
      entry,
      ...textEvidence(intent, overall, entry, own, taught.get(slot)?.words.all),
      paramNames: paramNameEvidence(own),
      fit: fit && { ...fit, valid: fit.missing === 0 },
    });
  }
  return { contenders, actions: readActions(phrase.text), evidence: overall, slots, rough };
}

/** A caller's own wording may lie far from the centre of its capability. */
async function nearestLessons(
  phrase: Phrase,
  taught: Map<number, Lesson>,
  rough: Float32Array,
  pace: Pace,
): Promise<number[]> {
  const slots = [...taught.keys()].filter((slot) => rough[slot] !== -Infinity);
  const nearest: number[] = [];
  for (const slot of slots) {
    let best = 0;
    for (const learned of (taught.get(slot) as Lesson).phrases.values())
      best = Math.max(best, similarity(phrase, learned));
    nearest.push(best);
    if (pace.due()) await pace.rest();
  }
  return highest(nearest, BY_LESSON).map((at) => slots[at] as number);
}

function bagsOf(taught: Map<number, Lesson>, field: Field): Map<number, TermBag> | undefined {
  if (field !== "all" && field !== "pairs") return undefined;
  return new Map([...taught].map(([slot, { words }]) => [slot, words[field]]));
}
