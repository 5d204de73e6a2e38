import { unescape as decodePercents } from "node:querystring";
import { decodeString } from "../access/masks/json-tokens.js";
import { canonicalJson, ExactNumber, isJsonObject, type Json, parseJson } from "../base/json.js";
import type { TextSearch } from "../stores/ledger/ledger.js";
import { createGroupedNumberTest } from "./grouped-number.js";

/** How often a text may have been encoded again, as when a tool puts JSON into a string. */
const MOST_LAYERS = 4;
const PERCENTS = /(?:%[0-9a-fA-F]{2})+/g;
const NUMBER = /^-?\d+(?:\.\d+)?$/;
/** Without one of these, JSON text spells each of its values as the value reads. */
const MAY_BE_ENCODED = /[\\%]|\d[eE]/;

/** Upper case has no forms that depend on the place in a word, as Greek lower case does. */
const fold = (text: string): string => text.normalize("NFKC").toUpperCase().replace(/\s+/g, " ");

function decodeOnce(text: string): string {
  return decodeString(text).replace(PERCENTS, (run) => decodePercents(run));
}

/** Finds a text in stored values, however they spell it. */
export function createTextSearch(text: string): TextSearch {
  const wanted = fold(text).trim();
  const wantedNumber = NUMBER.test(wanted) ? canonicalJson(new ExactNumber(wanted)) : undefined;
  const holdsNumber = createGroupedNumberTest(wanted);
  const holds = (value: string): boolean => fold(value).includes(wanted) || (holdsNumber?.(value) ?? false);

  function inText(value: string | null | undefined, layers = MOST_LAYERS): boolean {
    if (!value) return false;
    if (holds(value)) return true;
    const decoded = layers > 0 ? decodeOnce(value) : value;
    return decoded !== value && inText(decoded, layers - 1);
  }

  function inValue(value: Json | undefined): boolean {
    if (typeof value === "string") return inText(value);
    if (Array.isArray(value)) return value.some(inValue);
    if (isJsonObject(value)) return Object.entries(value).some(([key, one]) => inText(key) || inValue(one));
    if (typeof value !== "number" && !(value instanceof ExactNumber)) return false;
    const written = String(value);
    const plain = /e/i.test(written) ? String(Number(written)) : undefined;
    return inText(written) || inText(plain) || canonicalJson(value) === wantedNumber;
  }

  return {
    inText: (value) => inText(value),
    inJson(json, pick = (whole) => whole) {
      if (!json) return false;
      const isPlain = !MAY_BE_ENCODED.test(json) && !wanted.includes(".");
      return (!isPlain || holds(json)) && inValue(pick(parseJson(json)));
    },
  };
}
