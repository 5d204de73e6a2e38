import { type FieldProblem, UserError } from "../base/errors.js";
import { ExactNumber, isJsonObject, type Json } from "../base/json.js";
import { type Document, parseDocuments } from "./documents.js";
import { readSourceFile } from "./read.js";

export interface SettingsFile extends Pick<Document, "lineOf"> {
  /** With plain numbers, and without the keys that were left empty. */
  values: Record<string, unknown>;
}

/** Reads a server's configuration as declarations are read. Throws a UserError that names the line. */
export async function readSettingsFile(path: string): Promise<SettingsFile> {
  const problems: FieldProblem[] = [];
  const [{ value, lineOf } = { value: {}, lineOf: () => 1 }, second] = parseDocuments(
    await readSourceFile(path),
    problems,
  );
  const fault = (line: number | undefined, message: string): Error => new UserError(`${path}:${line}: ${message}`);
  if (problems[0]) throw fault(problems[0].line, problems[0].message);
  if (second) throw fault(second.lineOf([]), "starts a second document; keep all settings in one");
  if (!isJsonObject(value)) {
    throw fault(lineOf([]), 'holds no settings; write each as "key: value", with an ASCII colon and an ordinary space');
  }
  try {
    return { values: plain(value) as SettingsFile["values"], lineOf };
  } catch {
    throw fault(lineOf([]), "is nested too deeply, or has a YAML alias inside its own anchor");
  }
}

function plain(value: Json): unknown {
  if (value instanceof ExactNumber) return Number(value.text);
  if (Array.isArray(value)) return value.map(plain);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).flatMap(([key, one]) => (one === null ? [] : [[key, plain(one)]])));
}
