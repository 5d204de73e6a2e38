import { rmSync } from "node:fs";
import Database from "libsql";
import type { VectorModel, VectorSpace } from "../vectors.js";
import { createPrivateFile } from "./private-file.js";
import { transact } from "./transact.js";

const SCHEMA = `
  pragma synchronous = normal;
  pragma secure_delete = on;
  create table if not exists vectors (
    space text not null, hash text not null, put_at integer not null, vector blob not null, primary key (space, hash)
  );
  create table if not exists models (model text primary key, keep_until integer not null);`;

/** Vectors on disk, in a worker. They are derived, so a file found damaged, at any time, is replaced by an empty one. */
export class VectorsFile {
  readonly #file: string;
  #db: Database.Database | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  get(space: VectorSpace, hashes: string[]): Map<string, Float32Array> {
    return this.#use((db) => {
      const rows = db
        .prepare("select hash, vector from vectors where space = ? and hash in (select value from json_each(?))")
        .raw()
        .all([keyOf(space), JSON.stringify(hashes)]) as [string, Uint8Array][];
      return new Map(rows.map(([hash, bytes]) => [hash, new Float32Array(new Uint8Array(bytes).slice().buffer)]));
    });
  }

  put(space: VectorSpace, vectors: Map<string, Float32Array>): void {
    this.#use((db) =>
      transact(db, () => {
        const replace = db.prepare("insert or replace into vectors values (?, ?, ?, ?)");
        for (const [hash, vector] of vectors) {
          replace.run([keyOf(space), hash, Date.now(), Buffer.from(vector.slice().buffer)]);
        }
      }),
    );
  }

  list(space: VectorSpace): Map<string, number> {
    return this.#use((db) => {
      const select = db.prepare("select hash, put_at from vectors where space = ?").raw();
      return new Map(select.all([keyOf(space)]) as [string, number][]);
    });
  }

  delete(space: VectorSpace, hashes: string[]): void {
    this.#use((db) =>
      db
        .prepare("delete from vectors where space = ? and hash in (select value from json_each(?))")
        .run([keyOf(space), JSON.stringify(hashes)]),
    );
  }

  erase(tenant: string, hashes: string[]): void {
    const spaces = "select distinct space from vectors where json_extract(space, '$[2]') = ?";
    this.#use((db) =>
      db
        .prepare(`delete from vectors where space in (${spaces}) and hash in (select value from json_each(?))`)
        .run([tenant, JSON.stringify(hashes)]),
    );
  }

  collectRetired(inUse: VectorModel | undefined, keepMs: number): number {
    return this.#use((db) => {
      const now = Date.now();
      const column = (sql: string, ...values: number[]): string[] =>
        (db.prepare(sql).raw().all(values) as [string][]).flat();
      const spaces = column("select distinct space from vectors");
      const mark = db.prepare("insert or ignore into models values (?, ?)");
      for (const model of new Set(spaces.map(modelOf))) mark.run([model, now + keepMs]);
      const used = inUse && modelOf(keyOf({ ...inUse, tenant: "" }));
      if (used) db.prepare("insert or replace into models values (?, ?)").run([used, now + keepMs]);

      const retired = column("select model from models where keep_until < ?", now);
      for (const space of spaces.filter((one) => retired.includes(modelOf(one)))) {
        db.prepare("delete from vectors where space = ?").run([space]);
      }
      db.prepare("delete from models where keep_until < ?").run([now]);
      return retired.length;
    });
  }

  close(): void {
    this.#db?.close();
    this.#db = undefined;
  }

  #use<T>(work: (db: Database.Database) => T): T {
    try {
      return work(this.#db ?? this.#open());
    } catch (error) {
      this.close();
      if (!/malformed|not a database/.test(String(error))) throw error;
      for (const suffix of ["", "-journal"]) rmSync(this.#file + suffix, { force: true });
      return work(this.#open());
    }
  }

  #open(): Database.Database {
    createPrivateFile(this.#file);
    this.#db = new Database(this.#file, { timeout: 5000 });
    this.#db.exec(SCHEMA);
    return this.#db;
  }
}

function keyOf({ model, dimensions, tenant }: VectorSpace): string {
  return JSON.stringify([model, dimensions, tenant]);
}

function modelOf(spaceKey: string): string {
  return JSON.stringify(JSON.parse(spaceKey).slice(0, 2));
}
