import pg from "pg";
import { ExactNumber, isJsonObject, type Json, parseJson, stringifyJson } from "../../../base/json.js";

type Parser = (text: string) => Json;

const asText: Parser = (text) => text;
// NaN and Infinity are not JSON numbers.
const asNumber: Parser = (text) => (/^-?\d/.test(text) ? new ExactNumber(text) : text);
const asBytes: Parser = (text) => ({ base64: Buffer.from(text.slice(2), "hex").toString("base64") });

/** For each parser, its types as the OIDs of one value and of an array. Every other type stays PostgreSQL's text. */
const TYPES: [Parser, Record<number, number>][] = [
  [(text) => text === "t", { 16: 1000 }],
  [asBytes, { 17: 1001 }],
  [asNumber, { 20: 1016, 21: 1005, 23: 1007, 700: 1021, 701: 1022, 1700: 1231 }],
  [(text) => parseJson(text), { 114: 199, 3802: 3807 }],
  [asText, { 19: 1003, 25: 1009, 1042: 1014, 1043: 1015, 1082: 1182, 1114: 1115, 1184: 1185, 2950: 2951 }],
];

type Nested = string | null | Nested[];
const splitArray: (text: string) => Nested = pg.types.getTypeParser(1009 as number);

const PARSERS = new Map<number, Parser>();
for (const [parse, oids] of TYPES) {
  const each = (item: Nested): Json => (Array.isArray(item) ? item.map(each) : item === null ? null : parse(item));
  for (const [one, many] of Object.entries(oids)) {
    PARSERS.set(Number(one), parse).set(many, (text) => each(splitArray(text)));
  }
}

/** The driver's own parsers round numbers, and move dates into the machine's time zone. */
export const exactTypes = { getTypeParser: (oid: number): Parser => PARSERS.get(oid) ?? asText };

/** A list of plain values is an array, for `= any(:ids)`; any other structure is JSON. */
export function bound(value: Json): Nested {
  if (value === null || typeof value === "string") return value;
  const isFlat = Array.isArray(value) && !value.some((item) => Array.isArray(item) || isJsonObject(item));
  return isFlat ? value.map(bound) : stringifyJson(value);
}
