import { type Json, type JsonObject, parseJson } from "../base/json.js";
import type { Bounded } from "./effort.js";
import { findValues } from "./schemas/suggest.js";

/** A required param that a request lacks, with the schemas that describe it. */
export interface Gap {
  field: string;
  schemas: JsonObject[];
}

const ID_FIELD = /(?:^|[_.-])(?:id|ID|uuid|no|num|number|code|sku)$|[a-z](?:Id|ID|No|Num|Number|Code)$|号$/;
const TOKEN = /[A-Za-z0-9]+(?:[-_.:/][A-Za-z0-9]+)*/g;
/** Dates, times, decimals, ordinals, and amounts with a unit. */
const NOT_AN_ID =
  /^(?:\d{4}[-/.]\d\d?(?:[-/.]\d\d?(?:T.*)?)?|\d\d?[-/]\d\d?(?:[-/]\d{2,4})?|\d+[.:][\d:]+|\d+[a-z]{1,3})$/;
const BEFORE_AN_ID = /(?:#|\b(?:id|no\.?|number)|号是?|编号)[\s:：]*$/i;
const BEFORE_A_COUNT =
  /(?:\b(?:top|last|first|past|next|latest|page|in|since|until|before|after|over|under|than|from|to|at|by|of|for)|[前后近第共到于过])\s*$/i;
const AFTER_A_COUNT = /^\s*[个天条月日年次件笔元块页周位名人分秒小点%]/;

/** For each gap, the value in the intent, where exactly one can be meant. `taken` are the values that were sent. */
export function inferValues(gaps: Gap[], intent: string, taken: string[], bounded: Bounded): JsonObject {
  const text = intent.normalize("NFKC");
  const open = gaps.filter(({ schemas }) => !schemas.some((schema) => schema.writeOnly === true));
  const unclaimed = (claimed: string[]) => (value: string) => !claimed.includes(value);
  const found = new Map(open.map((gap) => [gap, findValues(gap.schemas, text, bounded)?.filter(unclaimed(taken))]));

  // A pattern that matches many words is no more help than no pattern.
  const [id, ...otherIds] = open.filter((gap) => {
    const listed = gap.schemas.some((schema) => schema.enum);
    return ID_FIELD.test(gap.field) && !listed && (found.get(gap)?.length ?? 2) > 1;
  });
  if (id && otherIds.length === 0) {
    const claimed = [...taken, ...open.flatMap((gap) => (gap === id ? [] : (found.get(gap) ?? [])))];
    found.set(id, idsIn(text, id.field).filter(unclaimed(claimed)));
  }

  const inferred = open.flatMap((gap): [string, Json][] => {
    const [value, ...others] = found.get(gap) ?? [];
    if (value === undefined || others.length > 0) return [];
    const shared = open.some((other) => other !== gap && found.get(other)?.includes(value));
    return shared ? [] : [[gap.field, typed(value, gap.schemas)]];
  });
  return Object.fromEntries(inferred);
}

/**
 * The tokens that may be ids, provided that at least one clearly is. "12 and 13" gives both numbers, and "top 5" gives
 * none.
 */
function idsIn(text: string, field: string): string[] {
  const noun = field.replace(ID_FIELD, (end) => (/^[a-z][A-Z]/.test(end) ? (end[0] as string) : "")).toLowerCase();
  const possible = new Set<string>();
  let plain = false;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (!/\d/.test(token) || NOT_AN_ID.test(token)) continue;
    const before = text.slice(Math.max(0, index - 40), index);
    const after = text.slice(index + token.length, index + token.length + 40);
    const introduced = BEFORE_AN_ID.test(before) || (noun !== "" && before.toLowerCase().trimEnd().endsWith(noun));
    const number = /^\d+$/.test(token);
    const counts = number && token.length < 6 && (BEFORE_A_COUNT.test(before) || AFTER_A_COUNT.test(after));
    if (counts && !introduced) continue;
    possible.add(token);
    const endsPhrase = /^(?:\s*(?:$|[,.?!;。的])|'s)/.test(after);
    plain ||= introduced || (number ? token.length >= 5 || endsPhrase : /\d.*\d.*\d/.test(token));
  }
  return plain ? [...possible] : [];
}

function typed(value: string, schemas: JsonObject[]): Json {
  const choice = schemas
    .flatMap((schema) => (Array.isArray(schema.enum) ? schema.enum : []))
    .find((one) => String(one) === value);
  if (choice !== undefined) return choice;
  const types = schemas.flatMap(({ type }) => type ?? []);
  const numeric = !types.includes("string") && (types.includes("integer") || types.includes("number"));
  return numeric && /^(?:0|[1-9]\d*)$/.test(value) ? parseJson(value) : value;
}
