import { randomBytes, randomUUID } from "node:crypto";
import { join } from "node:path";
import Database from "libsql";
import { messageOf, UserError } from "../base/errors.js";
import { createPrivateFile } from "../stores/embedded/private-file.js";
import { transact } from "../stores/embedded/transact.js";

const SCRUB_AFTER_MS = 500;

// Payloads are in tables of their own, which become empty, because SQLite may leave copies of a deleted row in pages
// that are still in use.
const SCHEMA = `
  create table identity (instance_id text not null, callback_key text not null);
  create table attempts (seq integer primary key, call_id text not null, attempt integer not null,
    acknowledged integer not null default 0, unique (call_id, attempt));
  create table results (call_id text not null, attempt integer not null, late integer not null, result text not null,
    primary key (call_id, attempt, late));
  create table dispatches (seq integer primary key autoincrement, request_id text not null unique, hash text not null,
    capability text, state text not null, accepted_at integer not null, expires_at integer, sent_at integer,
    ended_at integer, cancelling integer not null default 0, call_id text, error text);
  create index dispatches_by_state on dispatches (state, seq);
  create table requests (seq integer primary key, bytes integer not null, traceparent text, body text not null);
  create table waiting (dispatches integer not null, bytes integer not null);
  insert into waiting values (0, 0);
  create trigger request_added after insert on requests
    begin update waiting set dispatches = dispatches + 1, bytes = bytes + new.bytes; end;
  create trigger request_removed after delete on requests
    begin update waiting set dispatches = dispatches - 1, bytes = bytes - old.bytes; end;
  create table cursors (capability text not null, url text not null, cursor text not null,
    primary key (capability, url));`;

/** Each brings the file from the version that is its index to the next. One that was released is never edited. */
const MIGRATIONS = [
  SCHEMA,
  `alter table dispatches add column may_have_run integer not null default 0;
   alter table dispatches add column unnamed_hash text;
   update dispatches set may_have_run = 1 where state = 'waiting' and sent_at is not null;
   create table invokes (seq integer primary key autoincrement, request_id text not null unique,
     sent_at integer not null, unanswered integer not null, accepted integer not null default 0);`,
  "alter table requests add column tracestate text",
];
const VERSION = MIGRATIONS.length;

type Value = string | number | null;

/** Link's SQLite file. Writes that arrive together share a commit, and what is deleted is overwritten. */
export class Store {
  readonly instanceId: string;
  readonly callbackKey: string;
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement<[Value[]]>>();
  #batch: { work: (() => void)[]; committed: Promise<void> } | undefined;
  #scrubbing: NodeJS.Timeout | undefined;

  constructor(folder: string) {
    const file = join(folder, "link.db");
    try {
      createPrivateFile(file);
      this.#db = new Database(file);
      this.#db.exec(`pragma auto_vacuum = incremental; pragma journal_mode = wal; pragma synchronous = full;
        pragma secure_delete = on`);
      const [{ user_version: version = 0 } = {}] = this.all<{ user_version: number }>("pragma user_version");
      if (version > VERSION) throw new Error(`a newer Link wrote it (version ${version}; this one reads ${VERSION})`);
      if (version < VERSION) {
        transact(this.#db, () => {
          for (const migration of MIGRATIONS.slice(version)) this.#db.exec(migration);
          this.#db.exec(`pragma user_version = ${VERSION}`);
          if (version > 0) return;
          this.run("insert into identity values (?, ?)", randomUUID(), randomBytes(32).toString("base64url"));
        });
      }
    } catch (error) {
      throw new UserError(`Cannot open ${file}: ${messageOf(error)}`, { cause: error });
    }
    const [identity] = this.all<Record<string, string>>("select * from identity");
    this.instanceId = identity?.instance_id as string;
    this.callbackKey = identity?.callback_key as string;
    this.#scrub();
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepare(sql).all(values) as Row[];
  }

  /** The one row of a query that has at most one. */
  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#prepare(sql).get(values) as Row | undefined;
  }

  /** For use inside `write`. Gives the number of rows changed. */
  run(sql: string, ...values: Value[]): number {
    return this.#prepare(sql).run(values).changes;
  }

  /** Runs `work` in a transaction, in the order of the calls, and resolves once that is on disk. */
  async write<Result>(work: () => Result): Promise<Result> {
    this.#batch ??= { work: [], committed: new Promise(setImmediate).then(() => this.#commit()) };
    let result: Result | undefined;
    this.#batch.work.push(() => {
      result = work();
    });
    await this.#batch.committed;
    return result as Result;
  }

  async close(): Promise<void> {
    await this.#batch?.committed.catch(() => {});
    this.#scrub();
    this.#db.close();
  }

  #prepare(sql: string): Database.Statement<[Value[]]> {
    const statement = this.#statements.get(sql) ?? this.#db.prepare<[Value[]]>(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #commit(): void {
    const work = this.#batch?.work ?? [];
    this.#batch = undefined;
    this.#scrubbing ??= setTimeout(() => this.#scrub(), SCRUB_AFTER_MS);
    transact(this.#db, () => {
      for (const step of work) step();
    });
  }

  /** Gives free pages back, and empties the write-ahead log, which still holds what has been deleted. */
  #scrub(): void {
    clearTimeout(this.#scrubbing);
    this.#scrubbing = undefined;
    try {
      this.all("pragma incremental_vacuum");
      this.all("pragma wal_checkpoint(truncate)");
    } catch {
      // The disk is full, which the next write reports. That also schedules another try.
    }
  }
}
