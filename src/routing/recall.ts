import { type Conflict, conflictOf, readActions } from "./actions.js";
import type { Catalogue } from "./catalogue.js";
import { type Entry, FIELDS, type Field, type Phrase, similarity } from "./entry.js";
import {
  applyRules,
  type Evidence,
  type Intent,
  intentEvidence,
  type Rules,
  textEvidence,
  type WordScores,
} from "./evidence.js";
import { bySlot, type Lessons } from "./lessons.js";
import type { CentredModel } from "./model/centring.js";
import { type Narrowing, survives } from "./narrow.js";
import { Pace } from "./pace.js";
import type { Fit, RouteQuery } from "./types.js";
import { highest } from "./vector-math.js";
import { covered, type TermBag } from "./word-index.js";
import { isEnglish, pairsOf, scriptOf, termsOf } from "./words.js";

export interface Contender {
  entry: Entry;
  evidence: Evidence;
  rules: Rules;
  conflict?: Conflict;
  /** As far as the params' names tell; values differ between requests that share a shortlist. */
  fit?: Fit;
}

export interface Shortlist {
  contenders: Contender[];
  evidence: Evidence;
  /** The whole catalogue with a rough score for each, which is -Infinity for those narrowed away. */
  slots: readonly (Entry | undefined)[];
  rough: Float32Array;
}

const BY_TEXT = 20;
const BY_PARAMS = 16;

/** Scores the whole catalogue roughly, and gathers the evidence on the best. Only `lessons` differ by caller. */
export async function recall(
  catalogue: Catalogue,
  phrase: Phrase,
  search: Narrowing & Pick<RouteQuery, "params">,
  model?: CentredModel,
  lessons?: Lessons,
): Promise<Shortlist> {
  const pace = new Pace();
  const terms = termsOf(phrase.text);
  const intent: Intent = {
    phrase,
    termCount: new Set(terms).size || 1,
    english: isEnglish(phrase.text),
    script: scriptOf(phrase.text),
  };
  const slots = catalogue.snapshot();
  const taught = bySlot(lessons, catalogue);
  const bags = (field: Field): Map<number, TermBag> | undefined =>
    field === "all" || field === "pairs"
      ? new Map([...taught].map(([slot, { words }]) => [slot, words[field]]))
      : undefined;
  const entryAt = (slot: number): Entry => taught.get(slot)?.appliedTo(slots[slot] as Entry) ?? (slots[slot] as Entry);
  const fields = FIELDS.map((field) => ({
    field,
    scores: catalogue.words[field].scores(field === "pairs" ? pairsOf(terms) : terms, bags(field)),
    best: 0,
  }));
  const all = fields[0] as (typeof fields)[number];

  const rough = new Float32Array(slots.length).fill(-Infinity);
  const named = new Float32Array(slots.length);
  const names = search.params?.names.slice(0, 32) ?? [];
  let narrowed = 0;
  for (let slot = 0; slot < slots.length; slot++) {
    const entry = slots[slot];
    if (!entry || !survives(entry.capability, search)) continue;
    narrowed++;
    rough[slot] = model ? similarity(phrase, entryAt(slot).views[intent.script].centre) : 0;
    for (const field of fields) field.best = Math.max(field.best, field.scores[slot] as number);
    let listed = 0;
    for (const name of names) if (entry.paramNames.has(name)) listed++;
    named[slot] = listed && 0.3 * (listed / names.length) + 0.15 * (listed / entry.paramNames.size);
    if (slot % 64 === 0 && pace.due()) await pace.rest();
  }
  for (let slot = 0; slot < slots.length; slot++) {
    (rough[slot] as number) += (0.2 * (all.scores[slot] as number)) / (all.best + 1);
    (named[slot] as number) += rough[slot] as number;
  }

  const overall = intentEvidence(intent, narrowed, model);
  const actions = readActions(phrase.text);
  const contenders: Contender[] = [];
  for (const slot of new Set([...highest(rough, BY_TEXT), ...highest(named, BY_PARAMS)])) {
    if (pace.due()) await pace.rest();
    const entry = entryAt(slot);
    if (!catalogue.get(entry.capability.name)) continue;
    const words = Object.fromEntries(fields.map(({ field, scores, best }) => [field, { own: scores[slot], best }]));
    const learnedTerms = taught.get(slot)?.words.all.counts;
    const share = covered(terms, (term) => learnedTerms?.has(term) || entry.terms.all.includes(term));
    const evidence = textEvidence(intent, entry, words as WordScores, share);
    const fit = search.params?.fit(entry.capability.name);
    contenders.push({
      entry,
      evidence,
      rules: applyRules(intent, entry, evidence, overall),
      conflict: conflictOf(actions, entry.conduct),
      fit: fit && { ...fit, valid: fit.missing === 0 },
    });
  }
  return { contenders, evidence: overall, slots, rough };
}
