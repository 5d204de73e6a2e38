import { numberingPlans } from "./numbering-plans.js";
import { digitsOf, followsOrderLabel, labelPattern, longestValid, standsAlone } from "./numbers.js";
import { type Rule, type Span, spanOf } from "./rule.js";

const LABEL = labelPattern(
  String.raw`电话|手机|座机|传真|致电|拨打|(?:phone(?<!(?:\bi|head|micro|smart|ear)phone))|(?<![a-z])(?:tel\.?|mobile|cell|fax)`,
);
const SIGNED_DECIMAL = /^\+\d+\.\d{1,8}$/;
const DATE = /^(?:19|20)\d\d[.-]\d\d?[.-]\d\d?(?!\d)/;

export function createCnMobileRules(): Rule[] {
  const { cnMobile } = numberingPlans();
  return [
    {
      pattern:
        /(?:(?:\+ ?|00)?86[ -]?|\((?:\+|00)?86\) ?)?(1[3-9]\d(?:\d{8}|(?:[ .-]| - | {2})?\d{4}(?:[ .-]| - | {2})?\d{4}|[ -]\d{3}[ -]\d{5}|\d[ -]\d{3}[ -]\d{4}|\d[ -]\d{4}[ -]\d{3}))(?!\d)/,
      confirm: (match, text) => {
        const span = spanOf(match);
        const national = match[1] as string;
        if (!cnMobile.test(national.length === 11 ? national : digitsOf(national))) return undefined;
        if (match[0].length === 11 && followsOrderLabel(text, span.start)) return undefined;
        return standsAlone(text, span) ? span : undefined;
      },
    },
  ];
}

export function createPhoneRules(): Rule[] {
  const { cnLandline, usAssigned } = numberingPlans();
  return [
    ...createCnMobileRules(),
    {
      pattern: /\+[1-9](?:[ .()-]{0,3}\d){6,16}/,
      confirm: (match, text) => {
        const span = SIGNED_DECIMAL.test(match[0]) ? undefined : longestValid(match, text, isInternational);
        // As in (+44) 20 7946 0000.
        return span && text[span.start - 1] === "(" && /^\+\d+\)/.test(match[0])
          ? { ...span, start: span.start - 1 }
          : span;
      },
    },
    {
      // North America. Three numbers with spaces between them are common, so those need an area code that is in use.
      pattern: /(?:1[ .-]?)?(?:\([2-9]\d\d\)[ -]?\d{3}[ .-]?|[2-9]\d\d([ .-])\d{3}[ .-])\d{4}(?!\d|-\d)/,
      confirm: (match, text) =>
        confirmIf(match[1] !== " " || usAssigned.test(digitsOf(match[0]).slice(-10)), match, text),
    },
    {
      // China's landlines with their area code, and its 400 numbers.
      pattern: /(?:(?:\(0\d{2,3}\)[ -]?|0\d{2,3}[ -])\d{3,4}[ -]?\d{4}|(400[ -]\d{4}[ -]\d{3}))(?!\d)/,
      confirm: (match, text) => confirmIf(!!match[1] || cnLandline.test(digitsOf(match[0]).slice(1)), match, text),
    },
    {
      // Any other way to write a number needs a word before it that says what it is.
      pattern: new RegExp(String.raw`(?<=${LABEL})\(?\d(?:[ .()-]{0,2}\d){6,14}(?!\d)`, "i"),
      confirm: (match, text) => confirmIf(!DATE.test(match[0]), match, text),
    },
  ];
}

function confirmIf(valid: boolean, match: RegExpExecArray, text: string): Span | undefined {
  const span = spanOf(match);
  return valid && standsAlone(text, span) && !followsOrderLabel(text, span.start) ? span : undefined;
}

function isInternational(digits: string): boolean {
  if (digits.length < 7) return false;
  const { byCallingCode } = numberingPlans();
  for (let length = 1; length <= 3; length++) {
    const plan = byCallingCode.get(digits.slice(0, length));
    // People keep the zero that is dialled inside the country, as in +44 (0)20.
    if (plan) return plan.test(digits.slice(length)) || (digits[length] === "0" && plan.test(digits.slice(length + 1)));
  }
  return false;
}
