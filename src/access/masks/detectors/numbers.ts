import { holdsAt, type Span } from "./rule.js";

const followsCode = holdsAt(/(?<=[A-Za-z]|\d\.|(?:[A-Z]{2}|(?<!\d)\d{1,10})[-_])/);
const followsOwnName = holdsAt(/(?<=(?:tel|phone|mobile|mob|cell|fax|[vw]x|\bid|card|visa|ssn|%20|%2B|%3A)[-_]?)/i);
const followsWord = holdsAt(/(?<=(?<![\w-])[A-Za-z][a-z]{2,20})(?<![Oo]rder|ord|inv|txn)/);
const continuesAsCode = holdsAt(/[A-Za-z\d]|\.(?!0{1,2}(?!\d))\d{1,10}(?!\d)/);
const continuesAsExtension = holdsAt(/(?:x|ext\.?) ?\d{1,5}(?![A-Za-z\d])/i);

/** Whether a label such as "order number", `"order_id":` or 订单号 comes just before this place. */
export const followsOrderLabel = holdsAt(
  /(?<=(?:单号|单编号|流水号|交易号|发票号码?|序列号|(?:order|invoice|tracking|transaction|trade|serial)[ _-]?(?:number|no\.?|id|sn|#))(?: is|[是为])?(?<![:：="\\ ])[:：=#"\\ ]{0,6})/i,
);

/** False for digits inside a longer code or a decimal: `SO-13800138000`, `a13800138000f` or `0.13800138000`. */
export function standsAlone(text: string, { start, end }: Span): boolean {
  if (text[start - 1] === '"' && text[end] === '"') return true;
  const inCode = isDigitAt(text, start) && followsCode(text, start);
  if (inCode && !followsOwnName(text, start) && !followsWord(text, start)) return false;
  return !continuesAsCode(text, end) || continuesAsExtension(text, end);
}

export function digitsOf(written: string): string {
  return written.replace(/\D/g, "");
}

/** The longest part of a match that ends with a whole group of digits and passes the test. Another number may follow. */
export function longestValid(
  match: RegExpExecArray,
  text: string,
  isValid: (digits: string) => boolean,
): Span | undefined {
  let digits = digitsOf(match[0]);
  for (let end = match.index + match[0].length; end > match.index; end--) {
    if (!isDigitAt(text, end - 1)) continue;
    const span = { start: match.index, end };
    if (!isDigitAt(text, end) && isValid(digits) && standsAlone(text, span)) return span;
    if (digits.length === end - match.index) return undefined;
    digits = digits.slice(0, -1);
  }
  return undefined;
}

function isDigitAt(text: string, index: number): boolean {
  const code = text.charCodeAt(index);
  return code >= 48 && code <= 57;
}

/** The source of a pattern for one of these words and what leads from it to a number, as in `SSN: `, `"ssn": "` or `电话是`. */
export function labelPattern(words: string): string {
  const lead = String.raw`[:：=#"'\\ ]`;
  // Read backwards, the lookbehind keeps the words from being tried at each of those characters.
  return String.raw`(?:${words})(?:[ _]?(?:number|no\.?)|号码?)?(?: is|[是为])?(?<!${lead})${lead}{0,6}`;
}
