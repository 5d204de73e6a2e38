import { CST, Lexer } from "yaml";

// A syntax tree takes some hundred times as much memory as its text, whereas the lexer keeps nothing. So the lexer runs
// first, to find where a long list of declarations can be split into parts, and whether a declaration is too large to
// be read at all.

/** Whole items from the middle of a list of declarations, which can be read without the rest of their document. */
export interface Part {
  start: number;
  end: number;
  /** In a `[a, b]` list, where the part ends with a comma. Otherwise it is whole lines. */
  flow: boolean;
}

export interface OutlineOptions {
  /** How many keys and list items one declaration may have. */
  mostEntries: number;
  /** The length from which a run of items becomes a part. */
  partCharacters: number;
}

export interface Outline {
  parts: Part[];
  /** Where the first declaration with too many entries starts. */
  oversized?: number;
}

/** A policy or an overlay may take 1 MiB, and an entry takes at least two bytes. */
export const MOST_POLICY_ENTRIES = 512 * 1024;

interface Token {
  type: string;
  source: string;
  offset: number;
  column: number;
  /** Only spaces come before it on its line. */
  first: boolean;
  /** How many brackets are open around it. */
  depth: number;
}

/** A list of declarations: a document that is a list, or the value of a `capabilities` key. */
interface List {
  /** The depth of its commas; 0 for a list of `-` lines. */
  depth: number;
  column: number;
  /** Where the items start that are in no part yet. Absent in a list inside another, which is not divided. */
  runStart?: number;
}

const BLANK = new Set(["space", "newline", "comment", "byte-order-mark", "directive-line"]);
const ENTRY_MARKS = new Set(["comma", "seq-item-ind", "map-value-ind", "explicit-key-ind"]);
const OPENERS = new Set(["flow-seq-start", "flow-map-start"]);

export function outlineYaml(text: string, { mostEntries, partCharacters }: OutlineOptions): Outline {
  const parts: Part[] = [];
  let lists: List[] = [];
  let [root, key, previous]: (Token | undefined)[] = [];
  let item = { start: 0, entries: 0, most: mostEntries };
  let runIsLinked = false;

  function endItem(list: List, at: number): void {
    item = { start: at, entries: 0, most: mostEntries };
    if (list.runStart === undefined || (!runIsLinked && at - list.runStart < partCharacters)) return;
    // Anchors and aliases stay together in their document.
    if (!runIsLinked) parts.push({ start: list.runStart, end: at, flow: list.depth > 0 });
    [list.runStart, runIsLinked] = [at, false];
  }

  for (const token of tokensOf(text)) {
    const { type, offset, column, first, depth } = token;
    if (type === "doc-start" || type === "doc-end") {
      [lists, root, key, previous] = [[], undefined, undefined, undefined];
      item = { start: offset, entries: 0, most: mostEntries };
      continue;
    }
    root ??= token;
    while (lists.length > 0 && hasEnded(lists.at(-1) as List, token)) lists.pop();
    const list = lists.at(-1);
    const opensList = type === "flow-seq-start" || (type === "seq-item-ind" && first);
    if (opensList && (token === root || (previous?.type === "map-value-ind" && isKey(key, "capabilities")))) {
      const flow = type === "flow-seq-start";
      const atTop = token === root || (!list && isTopKey(key as Token, root));
      const start = flow ? offset + 1 : offset - column;
      lists.push({ depth: flow ? depth + 1 : 0, column, runStart: atTop ? start : undefined });
      if (atTop) runIsLinked = false;
    } else if (list && depth === list.depth && type === "comma" && depth > 0) endItem(list, offset + 1);
    else if (list?.depth === 0 && type === "seq-item-ind" && first && column === list.column)
      endItem(list, offset - column);
    else if (type === "anchor" || type === "alias") runIsLinked = true;
    else if (ENTRY_MARKS.has(type) && ++item.entries > item.most) return { parts: [], oversized: item.start };
    if (type === "map-value-ind") {
      key = previous;
      if (item.entries <= 1 && (isKey(key, "policy") || isKey(key, "overlay")))
        item.most = Math.max(mostEntries, MOST_POLICY_ENTRIES);
    }
    previous = token;
  }
  return { parts };
}

function hasEnded(list: List, { type, column, first, depth }: Token): boolean {
  if (list.depth > 0) return depth < list.depth;
  return first && depth === 0 && (column < list.column || (column === list.column && type !== "seq-item-ind"));
}

function isKey(token: Token | undefined, name: string): boolean {
  return token !== undefined && [name, `"${name}"`, `'${name}'`].includes(token.source);
}

function isTopKey(key: Token, root: Token): boolean {
  return root.type === "flow-map-start" ? key.depth === 1 : key.depth === 0 && key.first && key.column === root.column;
}

function* tokensOf(text: string): Generator<Token> {
  let [offset, lineStart, depth] = [0, 0, 0];
  let first = true;
  let scalarFollows = false;
  for (const source of new Lexer().lex(text)) {
    if (!scalarFollows && (source === CST.SCALAR || source === CST.DOCUMENT || source === CST.FLOW_END)) {
      scalarFollows = source === CST.SCALAR;
      if (source === CST.FLOW_END) depth = 0;
      continue;
    }
    const type: string = scalarFollows ? "scalar" : (CST.tokenType(source) ?? "scalar");
    scalarFollows = false;
    if (!BLANK.has(type) && source !== "") {
      yield { type, source, offset, column: offset - lineStart, first, depth };
      first = false;
    }
    if (OPENERS.has(type)) depth++;
    else if (type === "flow-seq-end" || type === "flow-map-end") depth = Math.max(0, depth - 1);
    const lastBreak = source.lastIndexOf("\n");
    if (lastBreak >= 0) [lineStart, first] = [offset + lastBreak + 1, lastBreak === source.length - 1];
    offset += source.length;
  }
}
