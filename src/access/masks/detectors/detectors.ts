import type { DetectorName } from "../../../declarations/masks.js";
import { createCardRules } from "./card.js";
import { createEmailRules } from "./email.js";
import { foldText } from "./fold-text.js";
import { createResidentIdRules, createSsnRules } from "./identity-numbers.js";
import { createCnMobileRules, createPhoneRules } from "./phone.js";
import type { Rule, Span } from "./rule.js";
import { createSecretKeyRules } from "./secret-key.js";

/** Offsets are in UTF-16 code units, as `slice` takes them. */
export interface Finding extends Span {
  kind: DetectorName;
}

/** The first characters of a number. A pattern that starts with them lets the engine skip through other text. */
const NUMBER_HEAD = { pattern: String.raw`[\d(+](?<!\d.)[\d .()+-]{6}`, length: 7 };

/** The length of `a@b.cn`. */
const SHORTEST_VALUE = 6;

/** In each table, the earlier of two detectors names a value that both find. */
const TEXT_DETECTORS: Detectors = { secret_key: createSecretKeyRules, email: createEmailRules };
const NUMBER_DETECTORS: Detectors = {
  cn_resident_id: createResidentIdRules,
  card: createCardRules,
  us_ssn: createSsnRules,
  cn_mobile: createCnMobileRules,
  phone: createPhoneRules,
};

type Detectors = Partial<Record<DetectorName, () => Rule[]>>;
type NamedRule = Rule & { kind: DetectorName };
type Search = (text: string, found: Finding[]) => void;

/** The function finds values in linear time, and gives them in order. Values that overlap become one finding. */
export function createFinder(names: readonly DetectorName[]): (text: string) => Finding[] {
  const rulesOf = (detectors: Detectors, flag: "g" | "y"): NamedRule[] =>
    (Object.entries(detectors) as [DetectorName, () => Rule[]][])
      .filter(([kind]) => names.includes(kind))
      .flatMap(([kind, createRules]) =>
        createRules().map(({ pattern, confirm }) => ({
          pattern: new RegExp(pattern, pattern.flags + flag),
          confirm,
          kind,
        })),
      );
  const searches = rulesOf(TEXT_DETECTORS, "g").map(createTextSearch);
  const numberRules = rulesOf(NUMBER_DETECTORS, "y");
  if (numberRules.length > 0) searches.push(createNumberSearch(numberRules));
  return (given) => {
    const found: Finding[] = [];
    if (given.length < SHORTEST_VALUE) return found;
    const text = foldText(given);
    for (const search of searches) search(text, found);
    return found.length > 1 ? joinOverlaps(found) : found;
  };
}

function createTextSearch({ pattern, confirm, kind }: NamedRule): Search {
  return (text, found) => {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const span = confirm(match, text);
      if (!span) continue;
      found.push({ start: span.start, end: span.end, kind });
      pattern.lastIndex = span.end;
    }
  };
}

/** One scan finds the places where any of the rules matches, which is much quicker than a scan for each. */
function createNumberSearch(rules: NamedRule[]): Search {
  const shapes = rules.map(({ pattern }) => pattern.source).join("|");
  const candidate = new RegExp(`${NUMBER_HEAD.pattern}(?<=(?=${shapes}).{${NUMBER_HEAD.length}})`, "gi");
  return (text, found) => {
    let last: { rule: NamedRule; end: number } | undefined;
    for (candidate.lastIndex = 0; candidate.test(text); ) {
      const start = candidate.lastIndex - NUMBER_HEAD.length;
      candidate.lastIndex = start + 1;
      for (const rule of rules) {
        // Of two cards in a row, the end of one and the start of the other are no third.
        if (rule === last?.rule && start < last.end) continue;
        rule.pattern.lastIndex = start;
        const match = rule.pattern.exec(text);
        const span = match && rule.confirm(match, text);
        if (!span) continue;
        found.push({ start: span.start, end: span.end, kind: rule.kind });
        last = { rule, end: span.end };
        break;
      }
    }
  };
}

function joinOverlaps(found: Finding[]): Finding[] {
  const joined: Finding[] = [];
  for (const next of found.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const last = joined.at(-1);
    if (last && next.start < last.end) last.end = Math.max(last.end, next.end);
    else joined.push(next);
  }
  return joined;
}
