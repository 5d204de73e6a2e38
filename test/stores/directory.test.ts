import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Directory, WRITE_LIMITS } from "../../src/stores/directory.js";
import { openSqliteDirectory } from "../../src/stores/embedded/directory.js";
import { startEtcd, type TestEtcd } from "../support/etcd.js";
import { missing } from "../support/programs.js";
import { closedLater, heard, put, replicas, tempFolder } from "./fixtures.js";

describe("the Directory on SQLite", () => {
  contract(2, () => {
    const file = join(tempFolder(), "directory.db");
    return () => closedLater(openSqliteDirectory(file));
  });
});

describe.skipIf(missing("etcd"))("the Directory on etcd", () => {
  let etcd: TestEtcd;
  beforeAll(async () => {
    etcd = await startEtcd();
  });
  afterAll(() => etcd.stop());
  // etcd's leases run down while this process is stalled.
  contract(8, () => {
    const open = replicas();
    return () => open([etcd]);
  });
});

/** `create` makes an empty store, and returns the way to open it. */
function contract(leaseSeconds: number, create: () => () => Promise<Directory>) {
  test("keeps keys and values of any script, with their revisions and leases, across a restart", async () => {
    const open = create();
    const first = await open();
    const entries = { "工具/查询": '{"名":"😀"}', "a\0b": "x\0y", empty: "", head: "an ordinary key" };
    await first.write({ put: Object.entries(entries).map(([key, value]) => ({ key, value })) });
    const lease = await first.grantLease(600);
    await put(first, "leased", "x", lease);
    const before = first.get("leased");
    await first.close();

    const second = await open();
    expect(heard(second)).toEqual({ ...entries, leased: "x" });
    expect(second.get("leased")).toEqual(before);
    expect(await second.renewLease(lease)).toBe(true);
    await second.revokeLease(lease);
    expect(second.get("leased")).toBeUndefined();
    await put(second, "leased");
    expect(second.get("leased")?.revision).toBeGreaterThan(before?.revision ?? Number.NaN);
  });

  test("lets one of 200 concurrent creators of a key win, and shows the losers who did", async () => {
    const directory = await create()();
    const outcomes = await Promise.all(
      Array.from({ length: 200 }, async (_, n) => ({
        won: await directory.write({ expect: [{ key: "k", revision: 0 }], put: [{ key: "k", value: String(n) }] }),
        saw: directory.get("k")?.value,
      })),
    );
    expect(outcomes.filter(({ won }) => won)).toHaveLength(1);
    expect(new Set(outcomes.map(({ saw }) => saw))).toEqual(new Set([String(outcomes.findIndex(({ won }) => won))]));
  });

  test("behaves like a map under any sequence of conditional writes", async () => {
    const directory = await create()();
    const told = heard(directory);
    const model: Record<string, string> = {};
    const keys = ["a", "b", "c"];
    const action = fc.constantFrom("put", "delete", "leave");
    const step = fc.record({ actions: fc.tuple(action, action, action), value: fc.string(), stale: fc.boolean() });
    await fc.assert(
      fc.asyncProperty(step, async ({ actions, value, stale }) => {
        const chosen = (wanted: string) => keys.filter((_, n) => actions[n] === wanted);
        const written = await directory.write({
          expect: keys.map((key) => ({ key, revision: (directory.get(key)?.revision ?? 0) + +(stale && key === "b") })),
          put: chosen("put").map((key) => ({ key, value })),
          delete: chosen("delete"),
        });
        expect(written).toBe(!stale);
        for (const key of stale ? [] : chosen("put")) model[key] = value;
        for (const key of stale ? [] : chosen("delete")) delete model[key];
        expect(told).toEqual(model);
        expect(keys.map((key) => directory.get(key)?.value)).toEqual(keys.map((key) => model[key]));
      }),
      { seed: 7, numRuns: 60 },
    );
  });

  test("tells a listener of a write as one batch, after get shows it, until it stops listening", async () => {
    const directory = await create()();
    const batches: (string | undefined)[][] = [];
    const stop = directory.watch((changes) => batches.push(changes.map(({ key }) => directory.get(key)?.value)));
    await directory.write({ put: ["a", "b"].map((key) => ({ key, value: key })) });
    stop();
    await put(directory, "c");
    expect(batches).toEqual([[], ["a", "b"]]);
  });

  test("ends a lease that is not renewed, with only the keys that are still on it", async () => {
    const directory = await create()();
    const told = heard(directory);
    const [kept, dropped] = [await directory.grantLease(leaseSeconds), await directory.grantLease(leaseSeconds)];
    await directory.write({
      put: [
        { key: "kept", value: "1", lease: kept },
        ...["dropped", "freed"].map((key) => ({ key, value: "1", lease: dropped })),
      ],
    });
    await put(directory, "freed", "2");
    const before = directory.get("kept");
    await expect.poll(async () => (await directory.renewLease(kept)) && told).toEqual({ kept: "1", freed: "2" });
    expect(directory.get("kept")).toEqual(before);
    expect(await directory.renewLease(dropped)).toBe(false);
  });

  test("writes nothing on a lease that has ended or never was", async () => {
    const directory = await create()();
    const ended = await directory.grantLease(600);
    await directory.revokeLease(ended);
    for (const lease of [ended, "nonsense", "0", ""]) {
      const entries = [
        { key: "a", value: "" },
        { key: "b", value: "", lease },
      ];
      expect(await directory.write({ put: entries })).toBe(false);
      expect(await directory.renewLease(lease)).toBe(false);
      await directory.revokeLease(lease);
    }
    expect(heard(directory)).toEqual({});
  });

  test("takes a write at the limits, and refuses one past them", async () => {
    const directory = await create()();
    const value = "x".repeat(Math.floor(WRITE_LIMITS.bytes / WRITE_LIMITS.operations));
    const entries = Array.from({ length: WRITE_LIMITS.operations }, (_, n) => ({ key: `${n}`.padEnd(400), value }));
    expect(await directory.write({ expect: entries.map(({ key }) => ({ key, revision: 0 })), put: entries })).toBe(
      true,
    );
    await expect(directory.write({ put: entries, delete: ["z"] })).rejects.toMatchObject({ reason: "too_large" });
    await expect(put(directory, "z", "字".repeat(400_000))).rejects.toMatchObject({ reason: "too_large" });
    await expect(directory.write({ put: [{ key: "z", value }], delete: ["z"] })).rejects.toThrow("twice");
  });

  test("holds 4,076 entries of 2 KiB", async () => {
    const open = create();
    const directory = await open();
    const entries = Array.from({ length: 4076 }, (_, n) => ({ key: `c/${n}`, value: `${n}`.padEnd(2048) }));
    for (let at = 0; at < entries.length; at += 100) await directory.write({ put: entries.slice(at, at + 100) });
    await directory.close();
    expect(heard(await open())).toEqual(Object.fromEntries(entries.map(({ key, value }) => [key, value])));
  });

  test("refuses writes once closed, and may be closed twice", async () => {
    const directory = await create()();
    await directory.close();
    await expect(put(directory, "a")).rejects.toMatchObject({ reason: "store_unavailable" });
    await directory.close();
  });
}
