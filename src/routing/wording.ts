import { canonicalJson, ExactNumber, isJsonObject, type Json } from "../base/json.js";
import { splitIdentifier } from "./words.js";

const MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}";
const DAY = "\\d{1,2}(?:st|nd|rd|th)?";
const DATE = [
  "\\d{4}-\\d\\d-\\d\\d \\d\\d?:\\d\\d(?::\\d\\d)?",
  "(?:\\d{4}年)?\\d{1,2}月(?:\\d{1,2}[日号])?",
  `(?:${MONTH} ${DAY}|${DAY} ${MONTH})(?:,? \\d{4})?\\b`,
].join("|");
// Ids are ASCII: in a script without spaces, a whole condition would pass for one token.
const TOKEN = new RegExp(`https?://[!-~]*[\\w/]|${DATE}|[-+#]?\\w+(?:[-+.:/@]\\w+)*`, "gi");
const NUMBER = /^-?\d{1,40}(?:\.\d{1,40})?$/;
const MOST_VALUES = 1000;
const LONGEST_VALUE = 300;

const isValue = (token: string): boolean => /[\d@]|:\/\//.test(token);
/** 19.90 and 19.9 are one value, and so are #12 and 12. */
function spell(token: string): string {
  const bare = token.replace(/^#/, "");
  return NUMBER.test(bare) ? canonicalJson(new ExactNumber(bare)) : bare.toLowerCase();
}

/** Says whether a token of an intent is set aside. */
export type Values = (token: string) => boolean;

const FREE_TEXT_PARAM = new RegExp(
  "\\b(?:reason|cause|why|purpose|justification|explanation|condition|note|comment|remark|memo|subject|title|headline|" +
    "caption|body|text|content|message|msg|description|desc|summary|detail|instruction|prompt|query|question|answer|" +
    "feedback)s?\\b|原因|理由|备注|说明|主题|标题|内容|正文|描述|留言|消息",
);
const ID_PARAM = /(?:\b(?:id|uuid|no|num|number|code|sku|key|ref)s?|号)$/;
/** Words joined by dashes, an ordinal or an amount with its unit: "not-before-5", "2nd", "48h". */
const PROSE_TOKEN = /(?:^|[-_])[a-z]{2,}[-_](?:.*[-_])?[a-z]{2,}(?:[-_]|$)|^\d{1,3}[a-z]{1,3}$/i;

/**
 * Those of a call's param values that are ids, numbers, dates or addresses. Free text is never among them, even when it
 * is one token with a digit: in "mail our tier-3 members", `subject: "tier-3"` does not say who gets the mail.
 */
export function valuesToSetAside(params: Json | undefined): Values {
  const values = new Set<string>();
  const waiting: [name: string, value: Json | undefined][] = [["", params]];
  for (const [name, value] of waiting) {
    const room = MOST_VALUES - waiting.length;
    if (Array.isArray(value)) for (const item of value.slice(0, room)) waiting.push([name, item]);
    else if (isJsonObject(value)) waiting.push(...Object.entries(value).slice(0, room));
    else if (String(value).length <= LONGEST_VALUE && /[\p{N}@:]/u.test(String(value))) {
      const [words, text] = [splitIdentifier(name.slice(-LONGEST_VALUE)), String(value).normalize("NFKC").trim()];
      const isProse = FREE_TEXT_PARAM.test(words) || (!/@|:\/\//.test(text) && PROSE_TOKEN.test(text));
      if (ID_PARAM.test(words) || !isProse) values.add(spell(text));
    }
  }
  return (token) => values.has(spell(token));
}

/** The intent without the values, as a person would read it. */
export function setAside(intent: string, values: Values): string {
  return intent
    .normalize("NFKC")
    .replace(/[\s\p{Cc}\p{Cs}]+/gu, " ")
    .replace(TOKEN, (token) => (isValue(token) && values(token) ? " " : token))
    .replace(/ +/g, " ")
    .trim();
}

/** One text for intents that differ only in case, spacing, a final full stop and the values. */
export function wordingOf(intent: string, values: Values): string {
  // A space counts only between two words of a script that has spaces: "now here" is not "nowhere".
  return setAside(intent, values)
    .toLowerCase()
    .replace(/[.。]$/, "")
    .replace(/(?<![\p{Ll}\d]) | (?![\p{Ll}\d])/gu, "");
}

const ANY_VALUE: Values = () => true;

/** Finds the capabilities of one tenant that have a wording among their owners' examples. */
export class ExampleWordings {
  /** By the wording without any value, since the values that count differ from call to call. */
  readonly #byOutline = new Map<string, { capability: string; example: string }[]>();
  readonly #outlines = new Map<string, Set<string>>();

  update(capability: string, examples: readonly string[]): void {
    for (const outline of this.#outlines.get(capability) ?? []) {
      const rest = this.#byOutline.get(outline)?.filter((one) => one.capability !== capability) ?? [];
      if (rest.length > 0) this.#byOutline.set(outline, rest);
      else this.#byOutline.delete(outline);
    }
    const outlines = new Set<string>();
    for (const example of examples) {
      const outline = wordingOf(example, ANY_VALUE);
      const known = this.#byOutline.get(outline) ?? [];
      known.push({ capability, example });
      this.#byOutline.set(outline, known);
      outlines.add(outline);
    }
    if (outlines.size > 0) this.#outlines.set(capability, outlines);
    else this.#outlines.delete(capability);
  }

  capabilitiesWith(intent: string, values: Values): string[] {
    const alike = this.#byOutline.get(wordingOf(intent, ANY_VALUE));
    const wording = alike && wordingOf(intent, values);
    if (!alike || !wording) return [];
    const same = alike.filter(({ example }) => wordingOf(example, values) === wording);
    return [...new Set(same.map(({ capability }) => capability))];
  }
}
