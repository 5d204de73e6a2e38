import type { ReadName, WriteJob } from "./operations.js";

/**
 * - `unavailable`: nothing was written, and the database cannot be used now.
 * - `in_doubt`: the commit was sent, and its outcome is not known.
 * - `bad_text`: nothing was written, because a value holds a character that the database cannot store.
 * - `refused`: nothing was written, for a reason that the person running the server can fix.
 * - `fault`: nothing was written, because a statement failed.
 */
export type FailureKind = "unavailable" | "in_doubt" | "bad_text" | "refused" | "fault";

export class DriverError extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface Committed {
  outputs: unknown[];
  signals: string[];
  /** The transaction's time less `monotonicMs()` at its start. Reads carry the Ledger's time forward with it. */
  clockOffsetMs: number;
}

/** The same in every thread of the process. */
export function monotonicMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** What differs between SQLite and PostgreSQL. Its methods reject only with a DriverError. */
export interface Driver {
  /** Runs the jobs in one transaction, while no other writer does. Never called again before it has settled. */
  commit(jobs: WriteJob[]): Promise<Committed>;
  read(name: ReadName, input: unknown): Promise<unknown>;
  /** The Ledger's clock, as near as can be told without asking it. */
  now(): number;
  /** Hears the signals of other replicas' transactions. */
  listen(listener: (signals: string[]) => void): void;
  close(): Promise<void>;
}
