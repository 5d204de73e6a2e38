import Database from "libsql";
import { createPrivateFile } from "./private-file.js";
import { transact } from "./transact.js";

export const FORMAT = 1;

export interface StoredEntry {
  key: string;
  value: string;
  revision: number;
  lease?: string;
}

export interface DirectoryContents {
  revision: number;
  entries: StoredEntry[];
  leases: { id: string; ttlSeconds: number }[];
}

export interface DirectoryCommit {
  revision: number;
  put: { key: string; value: string; lease?: string }[];
  delete: string[];
}

// Keys and values are blobs because the driver cuts text at a NUL.
const SCHEMA = `
  begin;
  create table entries (key blob primary key, value blob not null, revision integer not null, lease text);
  create index entries_by_lease on entries (lease) where lease is not null;
  create table leases (id text primary key, ttl_seconds real not null);
  create table counter (revision integer not null);
  insert into counter values (0);
  pragma user_version = ${FORMAT};
  commit;`;

/** The Directory on disk. Every method blocks until its commit is durable, so this runs in a worker. */
export class DirectoryFile {
  readonly #db: Database.Database;

  constructor(file: string) {
    createPrivateFile(file);
    this.#db = new Database(file, { timeout: 5000 });
    const [format] = this.#db.prepare("pragma user_version").raw().get() as [number];
    if (format > FORMAT) {
      this.#db.close();
      throw new Error(`a newer Reach wrote it in format ${format}, and this one reads format ${FORMAT}; upgrade Reach`);
    }
    this.#db.exec("pragma journal_mode = wal; pragma synchronous = full; pragma journal_size_limit = 4194304");
    if (format === 0) this.#db.exec(SCHEMA);
  }

  read(): DirectoryContents {
    const rows = <Row>(sql: string): Row[] => this.#db.prepare(sql).raw().all() as Row[];
    return {
      revision: rows<[number]>("select revision from counter")[0]?.[0] ?? 0,
      entries: rows<[ArrayBuffer, ArrayBuffer, number, string | null]>(
        "select key, value, revision, lease from entries order by key",
      ).map(([key, value, revision, lease]) => ({
        key: Buffer.from(key).toString(),
        value: Buffer.from(value).toString(),
        revision,
        lease: lease ?? undefined,
      })),
      leases: rows<[string, number]>("select id, ttl_seconds from leases").map(([id, ttlSeconds]) => ({
        id,
        ttlSeconds,
      })),
    };
  }

  commit({ revision, put, delete: deleted }: DirectoryCommit): void {
    transact(this.#db, () => {
      const replace = this.#db.prepare("insert or replace into entries values (?, ?, ?, ?)");
      const remove = this.#db.prepare("delete from entries where key = ?");
      for (const { key, value, lease } of put) {
        replace.run([Buffer.from(key), Buffer.from(value), revision, lease ?? null]);
      }
      for (const key of deleted) remove.run([Buffer.from(key)]);
      this.#db.prepare("update counter set revision = ?").run([revision]);
    });
  }

  grantLease(id: string, ttlSeconds: number): void {
    this.#db.prepare("insert into leases values (?, ?)").run([id, ttlSeconds]);
  }

  endLeases(ids: string[]): void {
    transact(this.#db, () => {
      const chosen = "in (select value from json_each(?))";
      this.#db.prepare(`delete from entries where lease ${chosen}`).run([JSON.stringify(ids)]);
      this.#db.prepare(`delete from leases where id ${chosen}`).run([JSON.stringify(ids)]);
    });
  }

  /** Old values stay in free pages and in the log until the file is written anew. */
  eraseHistory(): void {
    this.#db.exec("vacuum; pragma wal_checkpoint(truncate)");
  }

  close(): void {
    try {
      // The driver really closes only once its statements are collected; leave the main file complete before that.
      this.#db.exec("pragma wal_checkpoint(truncate)");
    } finally {
      this.#db.close();
    }
  }
}
