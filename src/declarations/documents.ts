import {
  findNodeAtLocation,
  type Node as JsonNode,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  visit,
  type Document as YamlDocument,
} from "yaml";
import { type FieldProblem, messageOf } from "../base/errors.js";
import { ExactNumber, type Json } from "../base/json.js";
import type { Path } from "./path.js";
import type { SourceFile } from "./types.js";

/** One value of a file. A number that a double would print differently is an ExactNumber, in the file's spelling. */
export interface Document {
  value: Json;
  /** The line of the value at a path, or of the nearest one around it. */
  lineOf(path: Path): number;
}

type SyntaxReport = (line: number, message: string) => void;

const MOST_ALIASES = 10_000;

const YAML_ADVICE: Record<string, string> = {
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and put quotes around a text that holds ": "',
  BAD_DQ_ESCAPE: "use single quotes around a text that holds a backslash",
  TAB_AS_INDENT: "indent with spaces",
  MULTILINE_IMPLICIT_KEY: 'write each key as "key: value", with an ASCII colon and an ordinary space',
};

/** Reads YAML, JSON or JSON Lines. A document with a syntax error is reported and left out. */
export function parseDocuments(file: SourceFile, problems: FieldProblem[]): Document[] {
  const text = file.text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const report: SyntaxReport = (line, message) => problems.push({ file: file.name, line, field: "", message });
  const isJson =
    /\.(json[lc]?|ndjson)$/i.test(file.name) || (!/\.ya?ml$/i.test(file.name) && /^[\s[]*\{\s*"/.test(text));
  if (/^\s*```/.test(text)) {
    report(1, "starts with a Markdown fence; remove the ``` lines");
    return [];
  }
  try {
    if (!isJson) return parseYaml(text, report);
    // In one JSON value, no line that ends an object is followed by one that starts an object.
    const isLines =
      /^\s*\{.*\}[ \t]*\n\s*\{/.test(text) || (/\.(jsonl|ndjson)$/i.test(file.name) && /^\s*\{ *"/.test(text));
    const parts = isLines ? text.split("\n") : [text];
    return parts.flatMap((part, at) => (part.trim() === "" ? [] : parseJsonText(part, at, report)));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    report(1, "is nested too deeply");
    return [];
  }
}

function parseJsonText(text: string, linesBefore: number, report: SyntaxReport): Document[] {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines.addNewLine(at + 1);
  const lineAt = (offset: number): number => linesBefore + lines.linePos(offset).line;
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

function parseYaml(text: string, report: SyntaxReport): Document[] {
  const lines = new LineCounter();
  const lineAt = (offset = 0): number => lines.linePos(offset).line;
  // The library's own check for repeated keys takes quadratic time.
  const options = { lineCounter: lines, merge: true, prettyErrors: false, uniqueKeys: false, stringKeys: true };
  return parseAllDocuments(text, { ...options, schema: "core", resolveKnownTags: false }).flatMap((document) => {
    const [error] = [...document.errors, ...document.warnings];
    if (error) {
      const advice = YAML_ADVICE[error.code];
      report(lineAt(error.pos[0]), `is not valid YAML: ${error.message}${advice ? `; ${advice}` : ""}`);
      return [];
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
      const value: Json = document.toJS({ maxAliasCount: MOST_ALIASES });
      return value === null ? [] : [{ value, lineOf: (path: Path) => lineAt(offsetOf(document, path)) }];
    } catch (cause) {
      report(
        lineAt(aliasOffset),
        `is not valid YAML: ${messageOf(cause)}; put quotes around a text that starts with *`,
      );
      return [];
    }
  });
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

function asWritten(number: number, source: string): number | ExactNumber {
  return String(number) === source ? number : new ExactNumber(source);
}
