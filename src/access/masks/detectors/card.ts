import creditCardType from "credit-card-type";
import { followsOrderLabel, longestValid, standsAlone } from "./numbers.js";
import { holdsAt, type Rule, spanOf } from "./rule.js";

/** Issuers' ranges are compared by this many leading digits. */
const PREFIX_DIGITS = 8;

/** Chinese debit cards from before UnionPay's ranges, which the library does not list. */
const EARLY_CHINESE_CARDS = { patterns: [9555, [9558, 9559]], lengths: [16, 19] };

/** One in ten long ids passes the checksum by chance. */
const followsIdKey = holdsAt(/(?<=(?<!(?:[Cc]ard|[Bb]ank|[Aa]ccount)_?)(?:["_]id|Id|ID)\\?": ?\\?"?)/);

interface IssuerRange {
  first: number;
  last: number;
  lengths: number[];
}

export function createCardRules(): Rule[] {
  const ranges = readIssuerRanges();
  const isCard = (digits: string): boolean => {
    if (digits.length < 14 || !passesLuhn(digits)) return false;
    const prefix = Number(digits.slice(0, PREFIX_DIGITS));
    return ranges.some(
      ({ first, last, lengths }) => prefix >= first && prefix <= last && lengths.includes(digits.length),
    );
  };
  return [
    {
      // JCB's retired ranges, 1800 and 2131, are left out: timestamps of 2027 and 2037 start with them.
      pattern:
        /(?!2[01])[2-689]\d{3}(?:(\d{10,15})|(?:(?: {1,2}|-| - |\.)\d{4}){3}(?:[ -]?\d{1,3})?|[ -]\d{6}[ -]\d{4,5}|\d\d \d{10,13})(?!\d)/,
      confirm: (match, text) => {
        if (!match[1]) return longestValid(match, text, isCard);
        const span = spanOf(match);
        if (!isCard(match[0]) || !standsAlone(text, span)) return undefined;
        return followsOrderLabel(text, span.start) || followsIdKey(text, span.start) ? undefined : span;
      },
    },
  ];
}

/** The library's own look-up copies its tables for each number, which is too slow for a result with thousands. */
function readIssuerRanges(): IssuerRange[] {
  const brands = creditCardType("").map(({ type, patterns, lengths }) => ({
    patterns,
    // These two are listed with nearly every length, which would take in many numbers that are not cards.
    lengths: type === "maestro" ? [16, 19] : type === "unionpay" ? lengths.filter((length) => length >= 16) : lengths,
  }));
  return [...brands, EARLY_CHINESE_CARDS].flatMap(({ patterns, lengths }) =>
    patterns
      .map((pattern) => [pattern].flat())
      .map(([first, last = first]) => ({
        first: Number(String(first).padEnd(PREFIX_DIGITS, "0")),
        last: Number(String(last).padEnd(PREFIX_DIGITS, "9")),
        lengths,
      })),
  );
}

function passesLuhn(digits: string): boolean {
  let sum = 0;
  for (let place = 0; place < digits.length; place++) {
    const value = (digits.charCodeAt(digits.length - 1 - place) - 48) * (place % 2 ? 2 : 1);
    sum += value > 9 ? value - 9 : value;
  }
  return sum % 10 === 0;
}
