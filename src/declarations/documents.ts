import {
  findNodeAtLocation,
  type JSONPath,
  type Node as JsonNode,
  type ParseError,
  parseTree,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import type { FieldProblem } from "../base/errors.js";
import type { Json } from "../base/json.js";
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
import type { SourceFile } from "./types.js";
import { readYaml } from "./yaml-documents.js";
import { MOST_POLICY_ENTRIES } from "./yaml-outline.js";

export type { Document };

/** Reads YAML, JSON or JSON Lines, a document at a time. A document with a syntax error is reported and left out. */
export function* readDocuments(
  file: SourceFile,
  problems: FieldProblem[],
  options: ReadOptions = {},
): Generator<Document> {
  const text = file.text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const report: SyntaxReport = (line, message) => problems.push({ file: file.name, line, field: "", message });
  const isJson =
    /\.(json[lc]?|ndjson)$/i.test(file.name) || (!/\.ya?ml$/i.test(file.name) && /^[\s[]*\{\s*"/.test(text));
  if (/^\s*```/.test(text)) {
    report(1, "starts with a Markdown fence; remove the ``` lines");
    return;
  }
  try {
    if (!isJson) return yield* readYaml(text, report, options);
    // In one JSON value, no line that ends an object is followed by one that starts an object.
    const isLines =
      /^\s*\{.*\}[ \t]*\n\s*\{/.test(text) || (/\.(jsonl|ndjson)$/i.test(file.name) && /^\s*\{ *"/.test(text));
    const parts = isLines ? text.split("\n") : [text];
    let read = 0;
    for (const [at, part] of parts.entries()) {
      if (part.trim() !== "") yield* parseJsonText(part, at, report, options.maxDeclarationBytes);
      read += part.length;
      options.onProgress?.(read);
    }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    report(1, "is nested too deeply");
  }
}

export function parseDocuments(file: SourceFile, problems: FieldProblem[]): Document[] {
  return [...readDocuments(file, problems)];
}

function parseJsonText(text: string, linesBefore: number, report: SyntaxReport, maxBytes?: number): Document[] {
  const lines = countLines(text);
  const lineAt = (offset: number): number => linesBefore + lines.linePos(offset).line;
  const oversized = maxBytes !== undefined && text.length > maxBytes ? findOversized(text, maxBytes) : undefined;
  if (oversized !== undefined) {
    report(lineAt(oversized), oversizeMessage(maxBytes as number));
    return [];
  }
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const cause = printParseErrorCode(error.error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase();
    const found = JSON.stringify(text.slice(error.offset, error.offset + Math.min(error.length, 1)));
    report(lineAt(error.offset), `is not valid JSON: ${cause} at column ${lines.linePos(error.offset).col} (${found})`);
  }
  if (error || !root) return [];

  function toValue(node: JsonNode): Json {
    if (node.type === "array") return (node.children ?? []).map(toValue);
    if (node.type === "number") return asWritten(node.value, text.slice(node.offset, node.offset + node.length));
    if (node.type !== "object") return node.value;
    const members = new Map<string, Json>();
    for (const property of node.children ?? []) {
      const [key, value] = property.children as [JsonNode, JsonNode];
      if (members.has(key.value)) report(lineAt(key.offset), `has the key "${key.value}" twice; keep one`);
      members.set(key.value, toValue(value));
    }
    return Object.fromEntries(members);
  }

  const lineOf = (path: Path): number => {
    const node = findNodeAtLocation(root, [...path]);
    return node ? lineAt(node.offset) : lineOf(path.slice(0, -1));
  };
  return [{ value: toValue(root), lineOf }];
}

/** Where the first declaration starts that has more values than fit into `maxBytes`. Builds nothing. */
function findOversized(text: string, maxBytes: number): number | undefined {
  let item = { start: 0, values: 0, most: entriesWithin(maxBytes) };
  let depth = 0;
  function count(offset: number, pathOf: () => JSONPath): void {
    if (item.values > item.most) return;
    const path = depth <= 3 ? pathOf() : [];
    const startsItem = typeof path.at(-1) === "number" && (path.length === 1 || path.at(-2) === "capabilities");
    if (startsItem) item = { start: offset, values: 0, most: entriesWithin(maxBytes) };
    if (item.values++ <= 1 && (path.at(-1) === "policy" || path.at(-1) === "overlay"))
      item.most = Math.max(item.most, MOST_POLICY_ENTRIES);
  }
  function open(offset: number, _length: number, _line: number, _column: number, pathOf: () => JSONPath): void {
    count(offset, pathOf);
    depth++;
  }
  const close = (): void => void depth--;
  visit(text, {
    onLiteralValue: (_value, offset, _length, _line, _column, pathOf) => count(offset, pathOf),
    onObjectBegin: open,
    onArrayBegin: open,
    onObjectEnd: close,
    onArrayEnd: close,
  });
  return item.values > item.most ? item.start : undefined;
}
