import { labelPattern, standsAlone } from "./numbers.js";
import { holdsAt, type Rule, type Span, spanOf } from "./rule.js";

/** The provinces, the residence permits of Hong Kong, Macao and Taiwan, and foreigners' permanent residence. */
const REGION = String.raw`(?:1[1-5]|2[1-3]|3[1-7]|4[1-6]|5[0-4]|6[1-5]|71|8[1-3]|9[1-6])\d{4}`;
const MONTH_AND_DAY = String.raw`(?:0[1-9]|1[0-2])[ -]?[0-3]\d`;

const followsIdLabel = holdsAt(new RegExp(`(?<=${labelPattern("身份证|证件|id[ _]?card|resident[ _]id")})`, "i"));
const followsSsnLabel = holdsAt(new RegExp(`(?<=${labelPattern("ssn|social[ _]security|社会安全|社安")})`, "i"));

export function createResidentIdRules(): Rule[] {
  const current = String.raw`[ -]?(?:19|20)\d\d[ -]?${MONTH_AND_DAY}[ -]?\d{3}[\dXx×]`;
  const before1999 = String.raw`\d\d${MONTH_AND_DAY}\d{3}`;
  const pattern = new RegExp(String.raw`${REGION}(?:${current}|${before1999})(?!\d)`);
  return [{ pattern, confirm: confirmResidentId }];
}

function confirmResidentId(match: RegExpExecArray, text: string): Span | undefined {
  const id = match[0].length === 18 ? match[0] : match[0].replace(/[ -]/g, "");
  // The old numbers of 15 digits have no check digit, so only a label tells them from other numbers.
  const valid =
    id.length === 18
      ? hasCheckDigit(id) && isDate(id.slice(6, 14))
      : followsIdLabel(text, match.index) && isDate(`19${id.slice(6, 12)}`);
  const span = spanOf(match);
  return valid && standsAlone(text, span) ? span : undefined;
}

/** ISO 7064 MOD 11-2, as GB 11643 uses it. X stands for ten. */
function hasCheckDigit(id: string): boolean {
  let sum = 0;
  for (let index = 0; index < id.length; index++) sum = (sum * 2 + Math.min(id.charCodeAt(index) - 48, 10)) % 11;
  return sum === 1;
}

function isDate(yyyymmdd: string): boolean {
  const date = Number(yyyymmdd);
  const [year, month, day] = [Math.floor(date / 10_000), Math.floor(date / 100) % 100, date % 100];
  return day >= 1 && (day <= 28 || Date.UTC(year, month - 1, day) < Date.UTC(year, month));
}

export function createSsnRules(): Rule[] {
  // No number is issued with an area of 000, 666 or 900 and up, or with a group or a serial of zeros.
  const pattern = /(?!000|666)[0-8]\d\d([ .-]?)(?!00)\d\d([ .-]?)(?!0000)\d{4}(?!\d|-\d)/;
  return [{ pattern, confirm: confirmSsn }];
}

function confirmSsn(match: RegExpExecArray, text: string): Span | undefined {
  const span = spanOf(match);
  if (match[1] !== match[2]) return undefined;
  return (match[1] || followsSsnLabel(text, span.start)) && standsAlone(text, span) ? span : undefined;
}
