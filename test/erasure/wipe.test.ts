import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/stores/ledger/sqlite/connection.js";
import { Wiper } from "../../src/stores/ledger/sqlite/wipe.js";

const TABLES = ["plain", "clustered"];
const OK = [{ integrity_check: "ok" }];

const all = (db: Connection, text: string) => db.execute({ text, values: [] }).rows;
const rowsOf = (db: Connection) => TABLES.map((table) => all(db, `select * from ${table}`));
const pagesHolding = (db: Connection, text = "SECRET") =>
  db.row("select count(*) from sqlite_dbpage where instr(data, cast(? as blob))", [text])?.[0];

/** `layout` holds the pragmas that only an empty file takes. */
function newDatabase(layout = "") {
  const folder = mkdtempSync(join(tmpdir(), "reach-wipe-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "ledger.db");
  const empty = new Database(file);
  empty.exec(`${layout}; create table plain (id integer primary key, body text);
    create table clustered (id text primary key, body text) without rowid`);
  empty.close();
  function connect(role: "writer" | "searcher", path = file): Connection {
    const db = new Connection(path, role);
    onTestFinished(() => void db.database.close());
    db.database.exec("pragma synchronous = off");
    return db;
  }
  const db = connect("writer");
  return { file, db, connect, wiper: new Wiper(db, file) };
}

/** Runs `between` after each step but the last, and gives the number of steps. */
function wipe(wiper: Wiper, between: (step: number) => void = () => {}): number {
  let steps = 1;
  for (let page = wiper.step(1); page !== undefined; page = wiper.step(page)) between(steps++);
  return steps;
}

test.for([512, 4096, 65_536])("with pages of %d bytes, a wipe leaves nothing deleted, and changes no row", (size) => {
  const { file, db, connect, wiper } = newDatabase(`pragma page_size = ${size}`);
  db.database.exec("pragma secure_delete = off; create index by_body on plain (body)");
  // Around these lengths a cell starts to overflow, or fills its last overflow page exactly.
  const edge = fc.tuple(fc.constantFrom(size / 4, size, 2 * size), fc.nat(50)).map(([near, less]) => near - less);
  const length = fc.oneof(fc.nat(3), fc.nat(240), fc.noBias(fc.nat(3 * size)), edge);
  const count = size === 65_536 ? 130 : 900;
  const id = fc.tuple(fc.nat(count / 2), fc.constantFrom(1, -1, 2 ** 40)).map(([base, times]) => base * times);
  const writes = fc.sample(fc.tuple(id, fc.boolean(), length), { seed: size, numRuns: count + 100 });
  const write = ([id, isSecret, length]: (typeof writes)[number]) => {
    const body = isSecret ? "SECRET".padEnd(length, "SECRET") : "".padEnd(length, "public");
    for (const table of TABLES) db.run(`replace into ${table} values (?, ?)`, [id, body]);
  };
  db.transaction(() => writes.slice(0, count).forEach(write));
  for (const table of TABLES) db.run(`update ${table} set body = null where body like 'SECRET%'`, []);
  db.database.exec("pragma secure_delete = on");
  expect(pagesHolding(db)).toBeGreaterThan(0);

  const [reader, backup] = [connect("searcher"), connect("searcher")];
  backup.database.exec("begin");
  const atStart = JSON.stringify(rowsOf(backup));
  let before = atStart;
  const steps = wipe(wiper, (step) => {
    if (step > 4) return;
    for (const one of [db, reader]) expect(JSON.stringify(rowsOf(one)) === before).toBe(true);
    if (step === 2) {
      // These are the files that a crash would leave.
      for (const end of ["", "-wal"]) copyFileSync(file + end, `${file}.crashed${end}`);
      const recovered = connect("writer", `${file}.crashed`);
      expect(JSON.stringify(rowsOf(recovered)) === before).toBe(true);
      expect(all(recovered, "pragma integrity_check")).toEqual(OK);
    }
    wiper.noteChanges();
    db.transaction(() => writes.splice(-5).forEach(([id, , length]) => void write([id, false, length])));
    before = JSON.stringify(rowsOf(db));
  });
  expect(steps).toBeGreaterThan(2);
  expect(JSON.stringify(rowsOf(backup)) === atStart).toBe(true);
  for (const one of [db, reader]) expect(JSON.stringify(rowsOf(one)) === before).toBe(true);
  // Three bytes are what a fragment can hold.
  expect(["SEC", "ECR", "RET"].map((part) => pagesHolding(reader, part))).toEqual([0, 0, 0]);
  expect(all(reader, "pragma integrity_check")).toEqual(OK);
});

test.for(["nothing", "a checkpoint", "a restart"])(
  "pages that writes move behind the wipe are wiped too, with %s in between",
  (event) => {
    const { file, db, wiper } = newDatabase();
    db.database.exec(`create table early (body); insert into early values (zeroblob(600000));
      with recursive ids (id) as (select 1 union all select id + 1 from ids where id < 600)
      insert into plain select id * 10, iif(id % 4, printf('%.900c', 'p'), 'SECRET' || printf('%.90c', 's')) from ids;
      drop table early;
      pragma secure_delete = off; delete from plain where body like 'SECRET%'; pragma secure_delete = on`);
    const next = wiper.step(1) as number;
    wiper.noteChanges();
    // Each split takes one of the free pages at the start of the file, and gives its number to the page that was split.
    db.database.exec("insert into plain select id + 1, printf('%.3900c', 'p') from plain where id % 120 = 110");
    if (event === "a checkpoint") {
      wiper.noteChanges();
      db.database.exec("pragma wal_checkpoint(truncate)");
    }
    const behind = "select count(*) from sqlite_dbpage where pgno < ? and instr(data, cast('SECRET' as blob))";
    expect(db.row(behind, [next])?.[0]).toBeGreaterThan(0);

    const resumed = event === "a restart" ? new Wiper(db, file) : wiper;
    for (let page: number | undefined = next; page !== undefined; ) page = resumed.step(page);
    expect(pagesHolding(db)).toBe(0);
    wipe(wiper);
  },
);

const DAMAGES: Record<string, [page: string, damage: (page: Buffer, number: number) => void]> = {
  "cells before the start of the content": ["plain", (page) => page.writeUInt16BE(4000, 5)],
  "a free block that covers cells": ["plain", (page) => page.writeUInt16BE(2000, page.readUInt16BE(1) + 2)],
  "a loop of free blocks": ["plain", (page) => page.writeUInt16BE(page.readUInt16BE(1), page.readUInt16BE(1))],
  "a loop of free pages": ["trunk", (page, number) => page.writeUInt32BE(number, 0)],
  "a table's page among the free ones": ["trunk", (page) => page.writeBigUInt64BE((1n << 32n) | 2n, 4)],
};

test.for(Object.entries(DAMAGES))("a file with %s is refused, and left as it is", ([, [which, damage]]) => {
  const { db, wiper } = newDatabase();
  db.database.exec(`insert into plain values (1, printf('%.2500c', 'a')), (2, 'gone'), (3, printf('%.500c', 'c'));
    delete from plain where id = 2; create table dropped (body); drop table dropped`);
  const read = (number: number) =>
    Buffer.from(db.row("select data from sqlite_dbpage where pgno = ?", [number])?.[0] as Uint8Array);
  const number = which === "plain" ? 2 : read(1).readUInt32BE(32);
  const page = read(number);
  damage(page, number);
  db.run("update sqlite_dbpage set data = ? where pgno = ?", [page, number]);
  const before = [1, 2, 3, 4].map(read);
  expect(() => wipe(wiper)).toThrow("it is damaged");
  expect([1, 2, 3, 4].map(read)).toEqual(before);
});

test("a file with pointer maps is refused", () => {
  expect(() => wipe(newDatabase("pragma auto_vacuum = incremental").wiper)).toThrow("changed its layout");
});
