import { isJsonSyntax, type JsonObject, parseJson, stringifyJson } from "../../base/json.js";
import { foldKey } from "../../declarations/fold-key.js";
import { compilePattern, FIELD_KIND, type Mask } from "../../declarations/masks.js";
import { spellingsOf } from "../../declarations/schemas/redact.js";
import { createFinder } from "./detectors/detectors.js";
import { Masking, type MaskingRules, type Tally } from "./masking.js";
import { type Finder, joinSpans, type Span, throughEscapes } from "./spans.js";

export type { Tally };

export interface MaskablePayload {
  intent?: string;
  params?: JsonObject;
  inferred?: JsonObject;
}

/** Replaces what some masks hide with placeholders. Each method adds what it hid to the tally, if it is given one. */
export interface Masker {
  text(text: string, tally?: Tally): string;
  /** Takes and gives JSON text. */
  json(json: string, tally?: Tally): string;
  /** As `json`, where keys describe values and hold none, as in a schema. */
  jsonWithoutFields(json: string, tally?: Tally): string;
  /** The values of hidden params also leave the intent. Each group of `aliases` holds the names of one param. */
  payload(payload: MaskablePayload, options?: { tally?: Tally; aliases?: string[][] }): MaskablePayload;
  hidesField(key: string): boolean;
}

export function createMasker(masks: Pick<Mask, "detect" | "fields" | "patterns">[]): Masker {
  const detectors = [...new Set(masks.flatMap((mask) => mask.detect))];
  const patterns = masks.flatMap((mask) => Object.entries(mask.patterns));
  const fields = masks.flatMap((mask) => mask.fields).map((field) => field.split(".").map(foldKey));
  const rules: MaskingRules = {
    detect: detectors.length > 0 ? throughEscapes(createFinder(detectors)) : () => [],
    match: patterns.length > 0 ? throughEscapes(createPatternFinder(patterns)) : undefined,
  };
  const start = (tally?: Tally, aliases: string[][] = []): Masking =>
    new Masking({ ...rules, isField: createFieldTest(fields, aliases) }, tally);

  return {
    text: (text, tally) => start(tally).text(text),
    json: (json, tally) => start(tally).json(json),
    jsonWithoutFields: (json, tally) => new Masking(rules, tally).json(json),
    hidesField: (key) => createFieldTest(fields, [])?.([key]) ?? false,
    payload({ intent, params, inferred }, { tally, aliases } = {}) {
      const masking = start(tally, aliases);
      const mask = (value?: JsonObject) => value && (parseJson(masking.json(stringifyJson(value))) as JsonObject);
      const shown = { params: mask(params), inferred: mask(inferred) };
      if (!intent) return { intent, ...shown };
      const repeated = createValueFinder(masking.fieldValues);
      const match: Finder = (text) => joinSpans([...repeated(text), ...(rules.match?.(text) ?? [])]);
      const isField = createFieldTest(fields, aliases ?? []);
      return { intent: new Masking({ ...rules, match, isField }, tally).text(intent), ...shown };
    },
  };
}

function createPatternFinder(patterns: [kind: string, source: string][]): Finder {
  const compiled = patterns.map(([kind, source]) => ({ kind, pattern: compilePattern(source) }));
  return (text) => {
    const spans: Span[] = [];
    for (const { kind, pattern } of compiled) {
      // Testing is much quicker than finding the places.
      if (!pattern.test(text)) continue;
      for (const matcher = pattern.matcher(text); matcher.find(); )
        if (matcher.end() > matcher.start()) spans.push({ start: matcher.start(), end: matcher.end(), kind });
    }
    return joinSpans(spans);
  };
}

/** A field matches the end of a path, whatever the case and separators of its keys. Lists are no part of a path. */
function createFieldTest(fields: string[][], aliases: string[][]): MaskingRules["isField"] {
  if (fields.length === 0) return undefined;
  const groups = aliases.map((names) => names.map(foldKey));
  const known = new Map<string, { names: string[]; ending: string[][] }>();
  function lookUp(key: string): { names: string[]; ending: string[][] } {
    let entry = known.get(key);
    if (!entry) {
      const folded = foldKey(key);
      const names = [folded, ...groups.filter((group) => group.includes(folded)).flat()];
      // A key may have dots of its own, as in {"address.street": …}.
      const ends = (field: string[]): string[][] =>
        folded === field.join(".") ? [[folded]] : names.includes(field.at(-1) as string) ? [field] : [];
      entry = { names, ending: fields.flatMap(ends) };
      known.set(key, entry);
    }
    return entry;
  }
  return (path) => {
    const { ending } = lookUp(path[path.length - 1] as string);
    return (
      ending.length > 0 &&
      ending.some(
        (field) =>
          field.length <= path.length &&
          field.every((name, at) => lookUp(path[path.length - field.length + at] as string).names.includes(name)),
      )
    );
  };
}

/** Finds the strings and numbers of some JSON texts. Looking for very many would be slow, so then it finds everything. */
function createValueFinder(jsons: string[]): Finder {
  const spellings = spellingsOf(jsons.map((json) => (isJsonSyntax(json) ? parseJson(json) : json)));
  return (text) => {
    if (!spellings) return [{ start: 0, end: text.length, kind: FIELD_KIND }];
    const spans: Span[] = [];
    for (const value of spellings) {
      for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + value.length))
        spans.push({ start: at, end: at + value.length, kind: FIELD_KIND });
    }
    return joinSpans(spans);
  };
}
