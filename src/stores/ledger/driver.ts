import type { CallAnswer, CallWrite } from "./call-writes.js";
import type { Dialect, Sql } from "./sql.js";

/**
 * - `unavailable`: nothing was written, and the database cannot be used now.
 * - `in_doubt`: the write was sent, and its outcome is not known.
 * - `stale`: nothing was written, because the write came late or the Ledger's time has changed since it was made.
 * - `bad_text`: nothing was written, because a value holds a character that the database cannot store.
 * - `refused`: nothing was written, for a reason that the person running the server can fix.
 * - `fault`: nothing was written, because a statement failed.
 */
export type FailureKind = "unavailable" | "in_doubt" | "stale" | "bad_text" | "refused" | "fault";

export class DriverError extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/**
 * All that one operation writes. It is complete before it is sent, so no transaction ever waits for a replica. For the
 * same reason its statements return little: a frozen replica would not read a large answer.
 */
export interface Write {
  /** Names from LOCK. */
  locks?: string[];
  /** Tested once the locks are held. If it is false, nothing of this write is done. */
  condition?: Sql;
  statements?: Sql[];
  /** Done after the statements. In a group the moves come first, so that the slots which they free serve the rest. */
  call?: CallWrite;
  /** Whose write it is. When more waits than a group holds, tenants and their agents take turns. */
  tenant?: string;
  agent?: string;
}

export interface Written {
  at: number;
  /** For each statement, what it returned and how many rows it found or changed. */
  results: { rows: unknown[]; count: number }[];
  call?: CallAnswer;
}

/** The Ledger's time as a replica knows it. A write that finds the time changed fails as `stale`. */
export interface WriteTime {
  now: number;
  /** The sum of the steps that the Ledger's time has made. */
  stepped: number;
  /** The database's own clock at `now`. */
  wall: number;
}

/** What differs between SQLite and PostgreSQL. Its methods reject only with a DriverError. */
export interface Driver {
  readonly dialect: Dialect;
  /** One transaction. A write is answered `undefined` if it was not done, and must be worked out again. */
  commit(group: Write[], time: WriteTime): Promise<(Written | undefined)[]>;
  /** A search may take a while, and has connections of its own, so that it never holds up a call. */
  read(statements: Sql[], kind: "lookup" | "search"): Promise<unknown[][]>;
  /** A number such that every call and change up to it has been committed, or never will be. */
  settledSeq(): Promise<number>;
  /** One transaction of a migration, with no time limit. It does nothing unless `condition` holds. */
  migrate(condition: Sql, statements: Sql[]): Promise<void>;
  /** Readies a database that has the present format for writes. */
  prepare(): Promise<void>;
  /** Overwrites the unused bytes of some pages, and gives the next page, or `undefined` once the files hold none. */
  wipeFreeSpace?(page: number): Promise<number | undefined>;
  /** Whether the last commit would outlast a failover. */
  isSafeFromFailover(): boolean;
  /** Tells the other replicas, soon. */
  broadcast(signal: string): void;
  listen(listener: (signals: string[]) => void): void;
  close(): Promise<void>;
}
