import {
  Composer,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Parser,
  parseDocument,
  visit,
  type Document as YamlDocument,
} from "yaml";
import { messageOf } from "../base/errors.js";
import type { Json, JsonObject } from "../base/json.js";
import {
  asWritten,
  countLines,
  type Document,
  entriesWithin,
  oversizeMessage,
  type ReadOptions,
  type SyntaxReport,
} from "./document.js";
import type { Path } from "./path.js";
import { type Outline, outlineYaml, type Part } from "./yaml-outline.js";

const MOST_ALIASES = 10_000;

const YAML_ADVICE: Record<string, string> = {
  NON_STRING_KEY: "put quotes around a key that starts with *",
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and put quotes around a text that holds ": "',
  BAD_DQ_ESCAPE: "use single quotes around a text that holds a backslash",
  TAB_AS_INDENT: "indent with spaces",
  MULTILINE_IMPLICIT_KEY: 'write each key as "key: value", with an ASCII colon and an ordinary space',
};

const PART_CHARACTERS = 64 * 1024;

// The library's own check for repeated keys takes quadratic time.
const OPTIONS = {
  merge: true,
  prettyErrors: false,
  uniqueKeys: false,
  stringKeys: true,
  schema: "core",
  resolveKnownTags: false,
};

type LineAt = (offset?: number) => number;

/** Reads one document at a time, and a long list of declarations in parts, so that no syntax tree grows large. */
export function* readYaml(text: string, report: SyntaxReport, options: ReadOptions): Generator<Document> {
  const { maxDeclarationBytes: maxBytes, partCharacters = PART_CHARACTERS, onProgress } = options;
  const lines = countLines(text);
  const lineInFile = (offset: number): number => lines.linePos(offset).line;
  const { parts, oversized }: Outline =
    maxBytes !== undefined && text.length > Math.min(partCharacters, entriesWithin(maxBytes))
      ? outlineYaml(text, { mostEntries: entriesWithin(maxBytes), partCharacters })
      : { parts: [] };
  if (oversized !== undefined) return void report(lineInFile(oversized), oversizeMessage(maxBytes as number));

  const { rest, partsByOffset, toFileOffset } = takeOut(text, parts);
  const lineAt: LineAt = (offset = 0) => lineInFile(toFileOffset(offset));

  function readPart({ start, end, flow }: Part): { tree: YamlDocument; lineAt: LineAt } {
    const items = text.slice(start, end);
    const tree = parseDocument(flow ? `[${items}]` : items, OPTIONS);
    return { tree, lineAt: (offset = 0) => lineInFile(start + offset - Number(flow)) };
  }

  /** Puts the items of each part where its placeholder is. */
  function withParts(tree: YamlDocument, value: Json): Document | undefined {
    const listPath = isSeq(tree.contents) ? [] : ["capabilities"];
    const list = isSeq(tree.contents) ? tree.contents : tree.get("capabilities", true);
    if (!isSeq(list) || parts.length === 0) return { value, lineOf: (path) => lineAt(offsetOf(tree, path)) };
    const written = (listPath.length > 0 ? (value as JsonObject).capabilities : value) as Json[];
    const items: Json[] = [];
    const places: { index: number; part?: Part; line?: number }[] = [];
    let sound = true;
    for (const [index, node] of list.items.entries()) {
      const part = isScalar(node) ? partsByOffset.get(node.range?.[0] ?? -1) : undefined;
      if (!part) {
        items.push(written[index] as Json);
        places.push({ index });
        continue;
      }
      const read = readPart(part);
      const values = toValue(read.tree, read.lineAt, report) as Json[] | undefined;
      sound &&= values !== undefined;
      for (const [index, item] of (values ?? []).entries()) {
        items.push(item);
        places.push({ index, part, line: read.lineAt(offsetOf(read.tree, [index])) });
      }
      onProgress?.(part.end);
    }
    function lineOf(path: Path): number {
      const [step, ...inside] = path.slice(listPath.length);
      const place = listPath.every((key, at) => path[at] === key) ? places[Number(step)] : undefined;
      if (!place) return lineAt(offsetOf(tree, path));
      if (!place.part) return lineAt(offsetOf(tree, [...listPath, place.index, ...inside]));
      if (inside.length === 0) return place.line as number;
      // A line number inside a declaration is needed only to report an error, so the part's syntax tree was not kept.
      const read = readPart(place.part);
      return read.lineAt(offsetOf(read.tree, [place.index, ...inside]));
    }
    const whole = listPath.length > 0 ? { ...(value as JsonObject), capabilities: items } : items;
    return sound ? { value: whole, lineOf } : undefined;
  }

  for (const tree of new Composer(OPTIONS).compose(new Parser().parse(rest))) {
    const value = toValue(tree, lineAt, report);
    const document = value !== undefined && value !== null && withParts(tree, value);
    if (document) yield document;
    onProgress?.(toFileOffset(tree.range[1]));
  }
}

/** The text with one item, `0`, in the place of each part. */
function takeOut(
  text: string,
  parts: Part[],
): { rest: string; partsByOffset: Map<number, Part>; toFileOffset(offset: number): number } {
  const partsByOffset = new Map<number, Part>();
  const gaps: { after: number; part: Part }[] = [];
  let [rest, from] = ["", 0];
  for (const part of parts) {
    const lead = part.flow ? "" : `${text.slice(part.start, text.indexOf("-", part.start))}- `;
    rest += text.slice(from, part.start) + lead;
    partsByOffset.set(rest.length, part);
    rest += part.flow ? "0," : "0\n";
    gaps.push({ after: rest.length, part });
    from = part.end;
  }
  function toFileOffset(offset: number): number {
    const gap = gaps.findLast(({ after }) => after <= offset);
    return gap ? gap.part.end + offset - gap.after : offset;
  }
  return { rest: rest + text.slice(from), partsByOffset, toFileOffset };
}

/** `undefined` when the document has a syntax error, which is reported. */
function toValue(document: YamlDocument, lineAt: LineAt, report: SyntaxReport): Json | undefined {
  const [error] = [...document.errors, ...document.warnings];
  if (error) {
    const advice = YAML_ADVICE[error.code];
    report(lineAt(error.pos[0]), `is not valid YAML: ${error.message}${advice ? `; ${advice}` : ""}`);
    return undefined;
  }
  let aliasOffset: number | undefined;
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === "number") node.value = asWritten(node.value, node.source ?? "");
    },
    Alias(_key, node) {
      aliasOffset ??= node.range?.[0];
    },
    Map(_key, node) {
      const seen = new Set<unknown>();
      for (const { key } of node.items) {
        if (!isScalar(key) || seen.size < seen.add(key.value).size) continue;
        report(lineAt(key.range?.[0]), `has the key "${key.value}" twice; keep one`);
      }
    },
  });
  try {
    return document.toJS({ maxAliasCount: MOST_ALIASES });
  } catch (cause) {
    report(lineAt(aliasOffset), `is not valid YAML: ${messageOf(cause)}; put quotes around a text that starts with *`);
    return undefined;
  }
}

function offsetOf(document: YamlDocument, path: Path): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (!isNode(start)) break;
    offset = start.range?.[0];
  }
  return offset;
}
