import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import fc from "fast-check";
import Sqlite from "libsql";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ExactNumber } from "../../src/base/json.js";
import type { SqlEndpoint } from "../../src/declarations/types.js";
import { createLocalAdapters } from "../../src/link/adapters/local-adapters.js";
import { parseQuery } from "../../src/link/adapters/sql/query.js";
import { freePort } from "../support/ports.js";
import { startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { adapterContract, LONG_ID } from "./contract.js";
import { atEnd, call, content, HOSTILE, openAdapters, start, tempFolder } from "./support.js";

const baseDir = tempFolder();
const adapter = openAdapters({ extra: createLocalAdapters({ baseDir }) });
const sql = (url: string, query: string, more = {}): SqlEndpoint => ({
  type: "sql",
  url,
  query,
  write: false,
  maxRows: 3,
  ...more,
});
const SCHEMA = "create table stock (sku text primary key, units bigint); insert into stock values ('a', 1), ('b', 2)";
const COUNT_TO = (n: string) => `with recursive c(n) as (select 1 union all select n + 1 from c where n < ${n})`;

function sqlSuite(url: () => string) {
  const run = (query: string, params = {}, more = {}) => call(adapter, sql(url(), query, more), params);
  const skus = async () => content(await run("select sku from stock order by sku")).rows.map((it) => it.sku);

  test("params are bound, so no text widens a query", async () => {
    const query = "select units from stock where sku = :sku -- not :this";
    expect(content(await run(query, { sku: "b" }))).toEqual({ rows: [{ units: 2 }], row_count: 1 });
    for (const sku of HOSTILE) expect(content(await run(query, { sku })).rows).toEqual([]);
  });

  test("nothing is written unless the endpoint says so", async () => {
    expect(await run("delete from stock")).toMatchObject({
      kind: "failed",
      message: expect.stringContaining("write: true"),
    });
    expect(await run("commit; delete from stock")).toMatchObject({ kind: "not_sent", reason: "invalid_endpoint" });
    const params = { sku: "z", units: new ExactNumber(LONG_ID) };
    expect(content(await run("insert into stock values (:sku, :units);", params, { write: true })).row_count).toBe(1);
    const removed = await run("delete from stock where sku = 'z' returning units", {}, { write: true });
    expect(removed).toEqual({ kind: "success", contentJson: `{"rows":[{"units":${LONG_ID}}],"row_count":1}` });
    expect(await skus()).toEqual(["a", "b"]);
  });

  test("too many rows are refused, and a write that gave them is undone", async () => {
    expect(content(await run(`${COUNT_TO("3")} select n from c`)).rows).toHaveLength(3);
    expect(await run(`${COUNT_TO("2000000000")} select n from c`)).toMatchObject({ reason: "too_many_rows" });
    expect(await run("delete from stock returning sku", {}, { write: true, maxRows: 1 })).toMatchObject({
      reason: "too_many_rows",
    });
    expect(await skus()).toEqual(["a", "b"]);
  });

  test("a column is never hidden by another of its name", async () => {
    expect(await run("select 1 as n, 2 as n")).toMatchObject({
      message: expect.stringContaining("two columns named n"),
    });
  });

  test("a burst of calls all get their own answer", async () => {
    const texts = [...Array(30).keys()].map(String);
    const outcomes = await Promise.all(texts.map((text) => run("select cast(:text as text) as text", { text })));
    expect(outcomes.map((it) => content(it).rows[0].text)).toEqual(texts);
  });
}

describe("SQLite", () => {
  const url = "sqlite:stock.db";
  const database = new Sqlite(`${baseDir}/stock.db`);
  database.exec(`pragma journal_mode = wal; ${SCHEMA}`);
  sqlSuite(() => url);

  const isLocked = () => {
    try {
      database.exec("begin immediate; rollback");
      return false;
    } catch {
      return true;
    }
  };
  const runners = () =>
    execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" })
      .split("\n")
      .filter((line) => line.includes("sqlite-runner.js") && Number(line.trim().split(/\s+/)[1]) === process.pid)
      .map((line) => Number.parseInt(line, 10));
  // A statement shows that it has arrived by taking the write lock.
  let arrivals = 0;
  let wasLocked = false;
  let isDropping = false;
  const watcher = setInterval(() => {
    const locked = isWatching && isLocked();
    if (locked && !wasLocked) {
      arrivals++;
      if (isDropping) for (const pid of runners()) process.kill(pid, "SIGKILL");
    }
    wasLocked = locked;
  }, 20);
  let isWatching = false;
  atEnd(() => clearInterval(watcher));
  const endless = sql(url, `${COUNT_TO("9e18")} select count(*) from c`, { write: true });

  adapterContract("sqlite", () => ({
    adapter,
    endpoint(behaviour) {
      isWatching = true;
      if (behaviour !== "echo") [isDropping, wasLocked] = [behaviour === "drop", false];
      if (behaviour === "echo") return sql(url, "select :text as text, :id as id");
      if (behaviour === "large") return sql(url, "select zeroblob(100000) as big");
      return behaviour === "fail" ? sql(url, 'select * from "ledger closed"') : endless;
    },
    absent: async () => sql("sqlite:typo.db", "select 1"),
    arrivals: () => arrivals,
    isBusy: isLocked,
    onCancel: "cancelled",
  }));

  test("values keep their kind, and a wrong path makes no file", async () => {
    const query = "select typeof(:n) as n, :yes as yes, :none as none, :list as list, x'00ff' as bytes, 1.5 as real";
    expect(content(await call(adapter, sql(url, query), { n: 7, yes: true, list: [1] })).rows).toEqual([
      { n: "integer", yes: 1, none: null, list: "[1]", bytes: { base64: "AP8=" }, real: 1.5 },
    ]);
    expect(content(await call(adapter, sql(url, "select :a as a"), { a: null })).rows).toEqual([{ a: null }]);
    expect(existsSync(`${baseDir}/typo.db`)).toBe(false);
  });

  test("a statement that fails half way is a failure, not a short list", async () => {
    const query = `${COUNT_TO("3")} select json(case n when 3 then 'bad' else n end) as j from c`;
    expect(await call(adapter, sql(url, query))).toMatchObject({
      kind: "failed",
      message: expect.stringContaining("JSON"),
    });
  });

  test("slow statements take turns, and one that never got its turn never left", async () => {
    const slow = [1, 2, 3, 4, 5].map(() => start(adapter, { ...endless, write: false }));
    await expect.poll(runners).toHaveLength(4);
    const next = call(adapter, sql(url, "select 1 as n"));
    for (const attempt of slow.reverse()) attempt.expire();
    expect(await slow[0].outcome).toMatchObject({ kind: "not_sent" });
    expect(content(await next).rows).toEqual([{ n: 1 }]);
  });
});

describe.skipIf(missing("postgres"))("PostgreSQL", () => {
  let url: string;
  let admin: pg.Client;
  let stop: () => Promise<void>;
  beforeAll(async () => {
    ({ url, stop } = await startPostgres());
    admin = new pg.Client(url);
    await admin.connect();
    await admin.query(`${SCHEMA}; create sequence arrivals`);
  });
  afterAll(async () => {
    await admin?.end();
    await stop?.();
  });
  sqlSuite(() => url);

  const number = async (query: string) => Number((await admin.query(query)).rows[0].n);
  adapterContract("postgres", () => ({
    adapter,
    endpoint: (behaviour) =>
      ({
        echo: sql(url, "select :text::text as text, :id::bigint as id"),
        hang: sql(url, "select nextval('arrivals'), pg_sleep(600)", { write: true }),
        large: sql(url, "select repeat('x', 100000)"),
        drop: sql(url, "select nextval('arrivals'), pg_terminate_backend(pg_backend_pid())", { write: true }),
        fail: sql(url, "select 'ledger closed'::int"),
      })[behaviour],
    absent: async () => sql(`postgres://me:secret@127.0.0.1:${await freePort()}/db`, "select 1"),
    arrivals: () => number("select case when is_called then last_value else 0 end as n from arrivals"),
    isBusy: async () => (await number("select count(*) as n from pg_stat_activity where wait_event = 'PgSleep'")) > 0,
    onCancel: "cancelled",
  }));

  test("values come back as the database holds them", async () => {
    const query = `select 1.10 as n, date '2026-03-01' as d, :j::jsonb as j, :ids::bigint[] as ids, '\\x00ff'::bytea as b,
      true as t, 'NaN'::float8 as nan, $$:no$$ as s`;
    const id = new ExactNumber(LONG_ID);
    const row = `{"n":1.10,"d":"2026-03-01","j":{"id":${id}},"ids":[${id},null],"b":{"base64":"AP8="},"t":true,"nan":"NaN","s":":no"}`;
    const outcome = await call(adapter, sql(url, query), { j: { id }, ids: [id, null] });
    expect(outcome).toEqual({ kind: "success", contentJson: `{"rows":[${row}],"row_count":1}` });
  });
});

test("only a name outside quotes and comments is a param", () => {
  const inner = fc.array(fc.constantFrom(":a", ";", " ", "--", "$1", "运")).map((it) => it.join(""));
  const inert = fc
    .tuple(fc.constantFrom("'#'", '"#"', "/*#*/", "--#\n"), inner)
    .map(([form, text]) => form.split("#").join(text));
  const findsTwo = fc.property(inert, inert, (one, two) => {
    const query = parseQuery(`select ${one} :b, ${two} :货号, :b::text`, "postgres");
    expect(query).toEqual({ text: `select ${one} $1, ${two} $2, $1::text`, names: ["b", "货号"] });
  });
  fc.assert(findsTwo, { seed: 1 });
});
