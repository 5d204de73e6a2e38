import { hash } from "node:crypto";
import { fixName } from "../forms/capability-form.js";

export interface NamedOperation {
  method: string;
  path: string;
  operationId?: string;
}

/** The longest tool name that model APIs take. MCP clients see each dot as two underscores. */
const LONGEST = 64;
/** A name is never shortened below this length, however long the prefix is. */
const LEAST_ROOM = 24;
const WORD = /[._-]?(?:\p{Lu}+(?!\p{Ll})\p{N}*|\p{Lu}?[^\p{Lu}._-]+|\p{Lu})/gu;

const lengthOf = (name: string): number => name.replaceAll(".", "__").length;
const wordsIn = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];

/** The name as the document gives it. */
export function sourceName({ method, path, operationId }: NamedOperation): string {
  return fixName(operationId ?? "") ?? [method, ...wordsIn(path)].join("_");
}

/**
 * A name for each operation, short enough to be its MCP tool's name too. It depends on the operation alone unless
 * others would get the same one. Then each of them is qualified, so that no order of the document decides which
 * operation a name calls. `kept` gives names that stay whatever the document says, with their prefix.
 */
export function nameOperations(
  operations: NamedOperation[],
  prefix: string,
  kept: (string | undefined)[] = [],
): string[] {
  const room = LONGEST - lengthOf(prefix) >= LEAST_ROOM ? LONGEST - lengthOf(prefix) : LONGEST;
  const names = operations.map((_, at) => kept[at]);
  const taken = new Set(names);
  const wanted = operations.map((operation) => shorten(baseOf(operation), room));
  // For each name, the path segments that all operations with that name share, and which therefore cannot tell them
  // apart.
  const shared = new Map<string, string[]>();
  for (const [at, name] of wanted.entries()) {
    const segments = operations[at]?.path.split("/") ?? [];
    shared.set(name, shared.get(name)?.filter((one) => segments.includes(one)) ?? segments);
  }
  const choices = operations.map((operation, at) =>
    choicesFor(operation, shared.get(wanted[at] as string) ?? [], room).map((name) => prefix + name),
  );
  const rounds = choices[0]?.length ?? 0;
  function assign(round: number, among: (at: number) => boolean): void {
    const wanting = new Map<string, number[]>();
    for (const [at, all] of choices.entries()) {
      const name = all[round] as string;
      if (names[at] === undefined && among(at)) wanting.set(name, [...(wanting.get(name) ?? []), at]);
    }
    for (const [name, [first, second]] of wanting) {
      if (second === undefined && !taken.has(name)) names[first as number] = name;
      taken.add(name);
    }
  }
  // An operation whose own id needs no change keeps it.
  assign(0, (at) => choices[at]?.[0] === prefix + sourceName(operations[at] as NamedOperation));
  for (let round = 0; round < rounds; round++) assign(round, () => true);
  return names.map((name, at) => name ?? (choices[at]?.at(-1) as string));
}

function baseOf(operation: NamedOperation): string {
  return tidy(withoutRoute(operation) ?? sourceName(operation));
}

/**
 * The names to try for an operation: its own, and then that name with more and more of what distinguishes the
 * operation.
 */
function choicesFor(operation: NamedOperation, shared: string[], room: number): string[] {
  const { method, path } = operation;
  const own = path.split("/").filter((segment) => !shared.includes(segment));
  const fixed = own.filter((segment) => !segment.includes("{"));
  // A segment such as rbac.authorization.k8s.io is known by its start.
  const wordsFor = (segments: string[]): string[] => segments.flatMap((one) => wordsIn(one.split(".")[0] || one));
  const digest = hash("sha256", `${method} ${path}`).slice(0, 6);
  return [[], wordsFor(fixed), wordsFor(own), [method, ...wordsFor(own)], [digest]].map((words) => {
    while (words.length > 1 && words.join("_").length > room / 2) words.shift();
    const ending = words.length > 0 ? `_${words.join("_").slice(0, room / 2)}` : "";
    return shorten(baseOf(operation), room - ending.length) + ending;
  });
}

/** FastAPI appends the path and a method to the function's name, as in `read_item_items__item_id__get`. */
function withoutRoute({ path, operationId = "" }: NamedOperation): string | undefined {
  const id = operationId.replace(/_(?:get|put|post|delete|options|head|patch|trace)$/, "");
  const route = path.replace(/[^\p{L}\p{N}_]/gu, "_");
  return id !== operationId && id.endsWith(route) ? fixName(id.slice(0, -route.length)) : undefined;
}

function tidy(name: string): string {
  return (
    name
      .replace(/[:@+]|[._:@+]{2,}/g, "_")
      .replace(/[._]{2,}/g, "_")
      .replace(/^[._]+|[._]+$/g, "") || name
  );
}

/** Each word keeps the punctuation before it. */
function wordsOf(name: string): string[] {
  return name.match(WORD) ?? [name];
}

function stemOf(word: string): string {
  return word.toLowerCase().replace(/^[._-]|s$/g, "");
}

/**
 * Shortens a name by dropping repeated words and then cutting long ones. Only then does it drop the words after the
 * first, since that loses meaning.
 */
function shorten(name: string, room: number): string {
  if (lengthOf(name) <= room) return name;
  const all = wordsOf(name);
  const words = all.filter((word, at) => all.findIndex((other) => stemOf(other) === stemOf(word)) === at);
  for (let at = 1; at < words.length - 1 && lengthOf(words.join("")) > room; at++)
    words[at] = (words[at] as string).replace(/(\p{L}{6})\p{L}{2,}/u, "$1");
  while (words.length > 2 && lengthOf(words.join("")) > room) words.splice(1, 1);
  const short = words.join("");
  return lengthOf(short) <= room ? short : tidy([...short.replaceAll(".", "_")].slice(0, room).join(""));
}

/** The names that an earlier import gave these operations, found by method and path under whichever base URL it had. */
export function earlierNames(
  operations: NamedOperation[],
  earlier: { name: string; method: string; url: string }[],
): (string | undefined)[] {
  const keyOf = (method: string, path: string): string =>
    `${method.toUpperCase()} ${path.split("#")[0]?.replace(/\{[^}]*\}/g, "{}")}`;
  const known = new Set(operations.map(({ method, path }) => keyOf(method, path)));
  const byBase = new Map<string, Map<string, string[]>>();
  for (const { name, method, url } of earlier) {
    for (const { index } of url.matchAll(/\//g)) {
      const key = keyOf(method, url.slice(index));
      if (!known.has(key)) continue;
      const found = byBase.get(url.slice(0, index)) ?? new Map<string, string[]>();
      byBase.set(url.slice(0, index), found.set(key, [...new Set([...(found.get(key) ?? []), name])]));
    }
  }
  const [best] = [...byBase.values()].sort((a, b) => b.size - a.size);
  const sharing = new Map<string, number>();
  for (const { method, path } of operations)
    sharing.set(keyOf(method, path), (sharing.get(keyOf(method, path)) ?? 0) + 1);
  return operations.map((operation) => {
    const key = keyOf(operation.method, operation.path);
    const names = best?.get(key) ?? [];
    // Where operations or names share a path, only the id can tell which is which.
    if (names.length === 1 && sharing.get(key) === 1) return names[0];
    return names.find((name) => name.endsWith(sourceName(operation)));
  });
}
