import {
  CHANGING,
  CHANGING_OR_NOUN,
  CHANGING_PHRASES,
  CHINESE,
  HARMLESS,
  READ_NOUNS,
  READING,
} from "./effect-words.js";
import type { CapabilitySpec, Effect, Endpoint } from "./types.js";

type Texts = Pick<CapabilitySpec, "name" | "title" | "description">;

/**
 * The effect of a capability that declares none. The endpoint decides it if it can. Otherwise the capability is a
 * write, unless its name or description starts with a reading verb and neither mentions a change. In doubt the answer
 * is `write`: that costs a caller one confirmation, whereas a wrong `read` would let a guess change something.
 */
export function inferEffect(texts: Texts, endpoint?: Endpoint): Effect {
  if (endpoint?.type === "sql") return endpoint.write ? "write" : "read";
  // Another network wrote these texts.
  if (endpoint?.type === "peer") return "write";
  // POST is the default method, so it says nothing.
  if (endpoint?.type === "http" && endpoint.method !== "POST") return effectOfMethod(endpoint.method, texts);
  return plainlyReads(texts) ? "read" : "write";
}

/** The effect of an HTTP operation. A GET is a read unless its name or summary says otherwise. */
export function effectOfMethod(method: string, { name, title, description }: Texts): Effect {
  if (method.toUpperCase() === "DELETE") return "destructive";
  if (!["GET", "HEAD", "OPTIONS"].includes(method.toUpperCase())) return "write";
  const firstSentence = description.split(/[.!?](?:\s|$)|[。\n]/, 1)[0] ?? "";
  // In a summary such as "GET /logout", GET only repeats the method, so it does not count as a reading verb.
  const summaries = [title ?? "", firstSentence].filter((text) => !/^GET \//.test(text));
  if ([name, ...summaries].some(chineseClauseChanges) || summaries.some(clauseChanges)) return "write";
  const words = wordsOf(name);
  // In "Get the update status" and get_update_status, `update` names what is read.
  const readingAt = summaries.some(opensWithReading) ? words.findIndex((word) => READING.has(word)) : -1;
  const changes = words.some(
    (word, at) => (CHANGING.has(word) && (readingAt < 0 || at < readingAt)) || isSecondVerb(words, at),
  );
  return changes || (!summaries.some(opensHarmlessly) && endsInChange(name)) ? "write" : "read";
}

function plainlyReads({ name, title = "", description }: Texts): boolean {
  const words = wordsOf(name);
  const prose = [title, description];
  if (![lastPartOf(name), ...prose].some(opensWithReading)) return false;
  // "Get a table for two" and "Find a ride" order something, so they count as reads only if the name also says so.
  const nameReads = words.some((word) => READING.has(word) || READ_NOUNS.has(word));
  if (!nameReads && prose.some((text) => /^(?:get|find)s? (?:an?|my|your|some\w*)\b/i.test(text))) return false;
  if (words.some((word) => CHANGING.has(word)) || endsInChange(name) || joinsTwoActs(words)) return false;
  if ([words.join(" "), ...prose].some((text) => CHANGING_PHRASES.test(text)) || takesAnySql(prose)) return false;
  if ([name, ...prose].some((text) => chineseClauseChanges(text) || CHINESE_CHANGE.test(text))) return false;
  return !prose.some((text) => clauseChanges(text) || mentionsChange(text) || hasUnknownVerb(text));
}

const CONJUNCTIONS = new Set(["and", "or", "then", "also"]);
const NOT_VERBS = new Set("what when where whether which who how why for from by with in of on about if".split(" "));
const OBJECTS = new Set("a an the it them all any each every one its their your that this those these".split(" "));

function wordsOf(text: string): string[] {
  const spaced = text.replace(/(\p{Ll}|\d)(\p{Lu})/gu, "$1 $2").replace(/(\p{Lu})(\p{Lu}\p{Ll})/gu, "$1 $2");
  const joined = spaced.toLowerCase().replace(/(?<![a-z])(look|log|sign|check)s?[ _-](up|out)(?![a-z])/g, "$1$2");
  return joined.match(/[a-z]+|\d+|[^\P{L}a-z]+/gu) ?? [];
}

/** Whether `word` is one of `verbs`, also as in "creates" or "creating". */
function isFormOf(verbs: Set<string>, word = "", endings = /(?:ies|es|s|ing)$/): boolean {
  const stem = word.replace(endings, "");
  if (stem === word) return verbs.has(word);
  return [word, stem, `${stem}e`, `${stem}y`, stem.replace(/(.)\1$/, "$1")].some((form) => verbs.has(form));
}

const FINITE = /(?:ies|es|s)$/;
const PARTICIPLE = /i?ed$/;
const isHarmless = (word?: string): boolean => isFormOf(READING, word) || isFormOf(HARMLESS, word);

/** What follows the name's prefixes, such as `query` in `order.query`. */
function lastPartOf(name: string): string {
  return name.split(/[.:]/).at(-1) ?? "";
}

function isSecondVerb(words: string[], at: number): boolean {
  const word = words[at] ?? "";
  return CONJUNCTIONS.has(words[at - 1] ?? "") && (CHANGING.has(word) || CHANGING_OR_NOUN.has(word));
}

/** As in `inspect_and_repair`, but not `get_by_name_and_version` or `search_and_list`. */
function joinsTwoActs(words: string[]): boolean {
  const listsKeys = (at: number) => words.slice(0, at).includes("by") && !isSecondVerb(words, at + 1);
  return words.some((word, at) => CONJUNCTIONS.has(word) && !isHarmless(words[at + 1]) && !listsKeys(at));
}

/** A "query" in SQL may be any statement. */
function takesAnySql(prose: string[]): boolean {
  const text = prose.join(" ");
  return /\b(?:sql|cypher|graphql)\b/i.test(text) && !/read.only|\bselect\b|只读/i.test(text);
}

/** Whether the last part of a name is an act, as in `order.refund` or `refund_order`, but not `refund_status`. */
function endsInChange(name: string): boolean {
  const words = wordsOf(lastPartOf(name));
  const [first = "", last = ""] = [words[0], words.at(-1)];
  if (words.some((word) => READING.has(word)) || READ_NOUNS.has(last)) return false;
  return CHANGING_OR_NOUN.has(first) || CHANGING_OR_NOUN.has(last);
}

const CHINESE_READING = new RegExp(
  `^(?:(?:根据|通过|按|用于|批量|分页|实时)[^，。；,;]{0,20}?[，,]?)?${CHINESE.reading}`,
);

function opensWithReading(text: string): boolean {
  if (/^checks? (?:if|whether)\b/i.test(text) || CHINESE_READING.test(text)) return true;
  return isFormOf(READING, wordsOf(text)[0], FINITE);
}

function opensHarmlessly(text: string): boolean {
  return opensWithReading(text) || isHarmless(wordsOf(text)[0]);
}

function clausesOf(text: string): string[][] {
  const clauses = text.split(/[.!?:](?:\s|$)|[,;&(\n]|\b(?:and|or|then|also)\b(?: \w+-)?/i);
  return clauses.filter((clause) => clause.trim()).map(wordsOf);
}

/** Whether a clause opens with a verb that changes something: "Revokes a token", "Get or create a cart". */
function clauseChanges(text: string): boolean {
  return clausesOf(text).some(([verb = "", next = ""], at) => {
    if (isFormOf(CHANGING, verb)) return at === 0 || CHANGING.has(verb) || OBJECTS.has(next);
    return (
      isFormOf(CHANGING_OR_NOUN, verb) &&
      (OBJECTS.has(next) || (at === 0 && CHANGING_OR_NOUN.has(verb) && !READ_NOUNS.has(next)))
    );
  });
}

/** Whether a change is spoken of anywhere, also as in "The message is removed". */
function mentionsChange(text: string): boolean {
  const words = wordsOf(text);
  return words.some((word, at) => {
    if (isFormOf(CHANGING, word)) return true;
    if (isFormOf(CHANGING_OR_NOUN, word) && ["it", "them"].includes(words[at + 1] ?? "")) return true;
    const passive = words.slice(Math.max(0, at - 2), at).some((before) => ["is", "are", "be", "gets"].includes(before));
    return passive && (word === "sent" || isFormOf(CHANGING, word, PARTICIPLE));
  });
}

/** Whether a clause opens with a verb that no list here knows: "Shuffles the list", "Find twins and squash them". */
function hasUnknownVerb(text: string): boolean {
  const isKnown = (word: string) => OBJECTS.has(word) || NOT_VERBS.has(word) || isHarmless(word);
  return clausesOf(text).some(([verb = "", next = ""]) => OBJECTS.has(next) && !isKnown(verb));
}

// 已取消的订单 and 创建时间 name what is read.
const CHINESE_CHANGE = new RegExp(`(?<![已未待可被])${CHINESE.changing}(?!时间|日期|状态|进度|历史|人|者|量)`);
const CHINESE_CLAUSE_CHANGE = new RegExp(
  [
    `(?:^|[，。；,;._]|或者?|自动|[会则就])${CHINESE.changing}(?!时间|日期|状态|进度|历史|人|者|量)`,
    `(?:^|自动|[会则就])${CHINESE.changingOrNoun}(?!.{0,4}(?:查询|状态|进度|记录|详情|列表))`,
    `后(?:${CHINESE.changing}|${CHINESE.changingOrNoun})`,
    // Whatever follows 并 is a second verb.
    `(?:(?<!合)并且?(?![且发行列])|并发(?=[送起放布货])|然后|随后|(?<![规原准细否])则)(?!${CHINESE.reading}|${CHINESE.harmless})`,
  ].join("|"),
);

function chineseClauseChanges(text: string): boolean {
  return CHINESE_CLAUSE_CHANGE.test(text);
}
