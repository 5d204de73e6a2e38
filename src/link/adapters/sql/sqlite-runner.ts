import Sqlite from "libsql";
import { type Failed, providerError } from "../../../adapters/outcomes.js";
import { messageOf } from "../../../base/errors.js";
import { canonicalJson, ExactNumber, type Json, parseJson, stringifyJson } from "../../../base/json.js";
import { linesOf } from "../lines.js";
import { type Statement, StatementError } from "./database.js";
import { Rows } from "./rows.js";

// The helper process of sqlite.ts: one question a line, one answer a line. After a failure it is killed.

export type SqliteRequest = { path: string; statement: Statement } | "commit";
export type SqliteReply = string | Failed;

let database: Sqlite.Database | undefined;

function answer(question: SqliteRequest): string {
  if (question === "commit") {
    database?.exec("commit");
    database?.close();
    return "";
  }
  const { text, values, write, timeoutMs } = question.statement;
  database = new Sqlite(question.path);
  database.exec(`pragma busy_timeout = ${Math.min(Math.ceil(timeoutMs), 2 ** 31 - 1)}`);
  database.exec(write ? "pragma foreign_keys = on; begin immediate" : "pragma query_only = on; begin");
  const statement = database.prepare(text).safeIntegers(true);
  const columns = statement.columns().map((column) => column.name);
  const rows = new Rows(question.statement);
  if (columns.length === 0) return rows.content(statement.run(values.map(bound)).changes);
  for (const row of statement.raw(true).iterate(values.map(bound))) rows.add(columns, (row as unknown[]).map(read));
  return rows.content();
}

function bound(value: Json): string | number | bigint | null {
  if (value === null || typeof value === "string") return value;
  if (typeof value === "boolean") return BigInt(value);
  const text = stringifyJson(value);
  if (typeof value !== "number" && !(value instanceof ExactNumber)) return text;
  if (/^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return BigInt(text);
  // A number that no double can hold goes as text, unrounded.
  const double = Number(text);
  return Number.isFinite(double) && canonicalJson(double) === canonicalJson(value) ? double : text;
}

function read(value: unknown): Json {
  if (typeof value === "bigint") return new ExactNumber(String(value));
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (value === null || typeof value === "string") return value;
  return { base64: Buffer.from(value as ArrayBuffer).toString("base64") };
}

function failureOf(error: unknown): Failed {
  if (error instanceof StatementError) return error.failure;
  const message = messageOf(error);
  const hint = message.includes("readonly") ? " (the endpoint needs `write: true`)" : "";
  const failed = providerError(`The database answered: ${message}${hint}`);
  return message.includes("locked") ? { ...failed, transient: true } : failed;
}

for await (const line of linesOf(process.stdin)) {
  let reply: SqliteReply;
  try {
    reply = answer(parseJson(line) as SqliteRequest);
  } catch (error) {
    reply = failureOf(error);
  }
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}
