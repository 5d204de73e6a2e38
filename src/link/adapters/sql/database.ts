import type { Failed } from "../../../adapters/outcomes.js";
import type { Json } from "../../../base/json.js";

export interface Statement {
  text: string;
  values: Json[];
  write: boolean;
  maxRows: number;
  maxBytes: number;
  timeoutMs: number;
}

/** One statement's transaction. Nothing lasts until `commit`, which is what makes a cancel certain. */
export interface Transaction {
  /** Gives the content. Rejects with a StatementError if the database or a limit refused it. */
  run(): Promise<string>;
  /** Also gives the connection back. After a rejection, call `abort`. */
  commit(): Promise<void>;
  /** Stops the statement and drops the connection. */
  abort(): Promise<void>;
}

export interface Database {
  /** If it rejects, the statement was never sent. */
  begin(url: string, statement: Statement, signal: AbortSignal): Promise<Transaction>;
  close(): Promise<void>;
}

export class StatementError extends Error {
  constructor(readonly failure: Failed) {
    super(failure.message);
  }
}
