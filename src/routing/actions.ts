import { ACTIONS, type Action, BRIDGE, HARMLESS, OPENING, PROHIBITION, QUESTION, TERMS } from "./action-words.js";
import { type Texts, textsOf } from "./texts.js";
import type { Routable } from "./types.js";
import { termsOf } from "./words.js";

/** What a text says about doing things. */
export interface Reading {
  /** The actions that its clauses open with. */
  asked: Set<Action>;
  /** All that it has a word for, other than to decline them. */
  mentioned: Set<Action>;
  /** What it says not to do: an action, or the term of a verb that belongs to none. */
  declined: Set<string>;
  /** True when it says nothing besides what not to do. */
  onlyDeclines: boolean;
  question: boolean;
  terms: boolean;
}

/** What all of a capability's texts say of it. */
export interface Conduct extends Pick<Reading, "declined" | "question" | "terms"> {
  /** The actions that it is named for, or that its description or an example opens with. */
  does: Set<Action>;
  /** Those, and the others that its description has a word for. */
  mentioned: Set<Action>;
  /** The terms of its name, and of the start of its description. */
  verbs: Set<string>;
}

/** Why a capability that is about the right thing may still do what the intent does not ask for. */
export type Conflict = "declined" | "other_action" | "question";

const NAMES = Object.keys(ACTIONS) as Action[];
const plain = (action: Action): string => `\\b(?:${ACTIONS[action].english})\\b|${ACTIONS[action].chinese}`;
const inflected = (action: Action): string => {
  const stems = ACTIONS[action].english.replace(/e(?=\||$)/g, "e?");
  return `\\b(?:${stems})(?:e?s|[lpt]?(?:ed|ing|ation|ion|al))?\\b|${ACTIONS[action].chinese}`;
};
/** One group for each action, in the order of NAMES. */
const anyAction = (form: (action: Action) => string): string =>
  `(?:${NAMES.map((name) => `(${form(name)})`).join("|")})`;
const actionOf = (match: RegExpMatchArray): Action => NAMES[match.slice(1).findIndex(Boolean)] as Action;

const MENTIONED = new RegExp(anyAction(inflected), "g");
const ASKED = new RegExp(`^(?:(?:${OPENING.english}) |${OPENING.chinese}){0,5}?${anyAction(plain)}`);
const BAN = {
  english: `\\b(?:${PROHIBITION.english}) (?!(?:${HARMLESS.english})\\b(?<!have(?= to )))(?:(?:${BRIDGE.english}) ){0,4}`,
  chinese: `(?:${PROHIBITION.chinese})(?!${HARMLESS.chinese})`,
};
const DECLINED = new RegExp(`(?:${BAN.english}|${BAN.chinese}(?:${BRIDGE.chinese}){0,2}?)${anyAction(inflected)}`, "g");
/** "Don't need the room" is about a thing, whereas "don't need to book" is about an action. */
const OF_A_THING = /\b(?:don'?t|do not|no longer) (?:need|want) (?!to |you )/;
const DECLINED_VERB = new RegExp(`${BAN.english}([a-z]+)|${BAN.chinese}[再去]?(\\p{Script=Han}{2})`, "gu");
const OPENS_WITH_BAN = new RegExp(`^(?:(?:please|i|we|you) |请|我|先|暂时|千万){0,3}(?:${BAN.english}|${BAN.chinese})`);
const CLAUSE_END = /[,;:!?。、]|\.(?!\w)| (?:and|but|then|-) |然后|但是/;
/** Calling off a cancellation brings the thing back. */
const UNCANCEL =
  /\b(?:undo|reverse|revert|withdraw|take back|cancel)\b.{0,24}\b(?:cancell?ation|deletion|removal)\b|撤[销回].{0,8}(?:取消|删除)/g;

export function readActions(text: string): Reading {
  const folded = text.normalize("NFKC").toLowerCase().replaceAll("’", "'").replace(UNCANCEL, "restore");
  const clauses = folded.split(CLAUSE_END).flatMap((clause) => clause.trim() || []);
  const reading: Reading = {
    asked: new Set(),
    mentioned: new Set(),
    declined: new Set(),
    onlyDeclines:
      clauses.length > 0 && clauses.every((clause) => OPENS_WITH_BAN.test(clause) && !OF_A_THING.test(clause)),
    question: false,
    terms: TERMS.test(folded),
  };
  for (const clause of clauses) {
    for (const match of clause.matchAll(DECLINED)) reading.declined.add(actionOf(match));
    const rest = clause.replace(DECLINED, "…");
    for (const [, english, chinese] of rest.replace(OF_A_THING, "…").matchAll(DECLINED_VERB)) {
      reading.declined.add(chinese ?? (termsOf(english as string)[0] as string));
    }
    for (const match of rest.matchAll(MENTIONED)) reading.mentioned.add(actionOf(match));
    const question = QUESTION.test(clause);
    const asked = !question && ASKED.exec(rest);
    if (asked) reading.asked.add(actionOf(asked));
    reading.question ||= question;
  }
  // In Chinese the object often comes first: 这笔订单无需退款.
  reading.onlyDeclines ||=
    clauses.length === 1 && reading.declined.size > 0 && reading.mentioned.size === 0 && !/^\w/.test(folded);
  return reading;
}

export function conductOf({ name, description, examples }: Texts): Conduct {
  const [named, described] = [readActions(name), readActions(description)];
  const samples = examples.map(readActions);
  // Only an example's opening counts: "I changed my mind" does not make a capability one that changes things.
  const does = new Set([...named.mentioned, ...[described, ...samples].flatMap(({ asked }) => [...asked])]);
  // If its name and texts start with no known verb, every action that they mention counts.
  const doubtful = named.mentioned.size + described.asked.size === 0;
  const mentions = (doubtful ? [described, ...samples] : [described]).flatMap(({ mentioned }) => [...mentioned]);
  const opening = termsOf(description.slice(0, 24));
  return {
    does,
    mentioned: new Set([...does, ...mentions]),
    verbs: new Set([...termsOf(name), ...opening.slice(0, /^\w/.test(description) ? 1 : 7)]),
    declined: new Set(samples.flatMap(({ declined }) => [...declined])),
    question: [described, ...samples].some(({ question }) => question),
    terms: [named, described, ...samples].some(({ terms }) => terms),
  };
}

const conducts = new WeakMap<Routable, Conduct>();

/** Only winners are checked, so a capability's texts are read when it first wins. */
export function conflictWith(intent: Reading, capability: Routable): Conflict | undefined {
  const conduct = conducts.get(capability) ?? conductOf(textsOf(capability));
  conducts.set(capability, conduct);
  return conflictOf(intent, conduct);
}

/**
 * A request for one of these actions is nearly always meant literally, unlike "send me the list" or "create a report".
 */
const LITERAL: Action[] = ["cancel", "restore", "change", "import"];

export function conflictOf(intent: Reading, own: Conduct): Conflict | undefined {
  const asked = [...intent.asked];
  if (declines(intent, own)) return "declined";
  if (own.does.size === 0 || asked.some((action) => own.mentioned.has(action))) return undefined;

  const reads = own.mentioned.has("read") || own.does.has("export");
  if (intent.terms && !own.terms && !own.does.has("read")) return "question";
  if (!reads && !own.question && (intent.question || intent.asked.has("read"))) return "question";
  if (asked.some((action) => LITERAL.includes(action))) return "other_action";
  const opposed = own.does.has("cancel") || own.does.has("import");
  if (intent.asked.has("export") && opposed) return "other_action";
  if (intent.asked.has("create") && (opposed || own.does.has("read"))) return "other_action";
  return undefined;
}

function declines(intent: Reading, own: Conduct): boolean {
  // "Don't send me these" is a fair request to a capability that stops things.
  const stops = own.does.has("cancel");
  const declined = [...intent.declined].filter(
    (what) => !own.declined.has(what) && !intent.asked.has(what as Action) && !(stops && what === "send"),
  );
  if (declined.some((what) => own.does.has(what as Action) || own.verbs.has(what))) return true;
  if (!intent.onlyDeclines) return false;
  return declined.some((what) => NAMES.includes(what as Action)) || (!stops && own.declined.size === 0);
}
