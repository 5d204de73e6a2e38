import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/stores/ledger/sqlite/connection.js";
import { wipePages } from "../../src/stores/ledger/sqlite/wipe.js";

test("wiping leaves none of what was deleted without secure_delete, and changes no row", () => {
  const folder = mkdtempSync(join(tmpdir(), "reach-wipe-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const db = new Connection(join(folder, "ledger.db"), "writer");
  const all = (text: string) => db.execute({ text, values: [] }).rows;
  const copies = () => db.row("select count(*) from sqlite_dbpage where instr(data, cast('SECRET' as blob))", [])?.[0];
  db.database.exec(`pragma secure_delete = off; pragma synchronous = off;
    create table plain (id integer primary key, body text); create index by_body on plain (body);
    create table clustered (id text primary key, body text) without rowid`);
  const length = fc.oneof(fc.nat(40), fc.nat(200), fc.nat(2500));
  const writes = fc.sample(fc.tuple(fc.nat(400), fc.boolean(), length), { seed: 19, numRuns: 1800 });
  const write = ([id, isSecret, times]: (typeof writes)[number]) => {
    for (const table of ["plain", "clustered"])
      db.run(`replace into ${table} values (?, ?)`, [id * 2 ** 40, (isSecret ? "SECRET" : "public").repeat(times)]);
  };
  db.transaction(() => writes.slice(0, 1500).forEach(write));
  for (const table of ["plain", "clustered"]) db.run(`update ${table} set body = null where body like 'SECRET%'`, []);
  expect(copies()).toBeGreaterThan(0);

  db.database.exec("pragma secure_delete = on");
  const rows = () => [all("select * from plain"), all("select * from clustered")];
  let steps = 0;
  for (let page: number | undefined = 1; page !== undefined; steps++) {
    const [before, first] = [steps % 4 === 0 && rows(), page];
    page = db.transaction((): number | undefined => wipePages(db, first));
    if (before) expect(rows()).toEqual(before);
    // Calls go on between the steps.
    for (const [id, , times] of writes.splice(-5)) write([id, false, times]);
  }
  expect(steps).toBeGreaterThan(3);
  expect(copies()).toBe(0);
  expect(all("pragma integrity_check")).toEqual([{ integrity_check: "ok" }]);
  db.database.close();
});
