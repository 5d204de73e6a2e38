import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, onTestFinished, test } from "vitest";
import { lockDataFolder } from "../../src/stores/embedded/data-folder.js";
import { openSqliteDirectory } from "../../src/stores/embedded/directory.js";
import { openSqliteVectors } from "../../src/stores/embedded/vectors.js";
import { onPath } from "../support/programs.js";
import { closedLater, heard, put, someVectors, space, tempFolder } from "./fixtures.js";

test("kill -9 frees the data folder at once, and loses no acknowledged write", async () => {
  const folder = tempFolder();
  const built = new URL("../../dist/src/stores/embedded/", import.meta.url);
  const script = `
    (await import("${built}data-folder.js")).lockDataFolder(process.argv[1]);
    const directory = await (await import("${built}directory.js")).openSqliteDirectory(process.argv[1] + "/d.db");
    await directory.write({ put: [{ key: "a", value: "1" }] });
    gc();
    setTimeout(() => console.log("written"));
    process.stdin.resume();`;
  const child = spawn(process.execPath, ["--expose-gc", "--input-type=module", "-e", script, folder]);
  await once(child.stdout, "data");
  expect(() => lockDataFolder(folder)).toThrow(/^The data folder .* is in use by another Reach process.*--data\.$/);
  child.kill("SIGKILL");
  await once(child, "exit");
  lockDataFolder(folder).release();
  expect(heard(await closedLater(openSqliteDirectory(join(folder, "d.db"))))).toEqual({ a: "1" });
});

test("a data folder that cannot be made is named with the cause", () => {
  const file = join(tempFolder(), "file");
  writeFileSync(file, "");
  expect(() => lockDataFolder(file)).toThrow(`Cannot write to the data folder ${file}: it is a file.`);
  expect(() => lockDataFolder(join(file, "data"))).toThrow("not a directory");
});

test("the folder and its files are the owner's alone", async () => {
  const folder = join(tempFolder(), "new", "数据 data");
  onTestFinished(lockDataFolder(folder).release);
  await put(await closedLater(openSqliteDirectory(join(folder, "d.db"))), "a");
  await (await closedLater(openSqliteVectors(join(folder, "v.db")))).put(space, someVectors(1));
  expect(statSync(folder).mode & 0o777).toBe(0o700);
  expect(new Set(readdirSync(folder).map((file) => statSync(join(folder, file)).mode & 0o777))).toEqual(
    new Set([0o600]),
  );
});

describe("a Directory file that cannot be used is refused untouched", () => {
  test.each([
    ["a newer Reach wrote it in format 9", (file: string) => new Database(file).exec("pragma user_version = 9")],
    ["not a database", (file: string) => writeFileSync(file, "text ".repeat(1000))],
  ])("%s", async (cause, make) => {
    const file = join(tempFolder(), "d.db");
    make(file);
    const before = readFileSync(file);
    await expect(openSqliteDirectory(file)).rejects.toMatchObject({
      name: "UserError",
      message: expect.stringContaining(cause),
    });
    expect(readFileSync(file)).toEqual(before);
  });
});

test.each([
  ["its start", 0],
  ["its middle", 8192],
])("a vectors file that is damaged from %s is rebuilt", async (_where, from) => {
  const file = join(tempFolder(), "v.db");
  const first = await openSqliteVectors(file);
  await first.put(space, someVectors(500));
  await first.close();
  writeFileSync(file, readFileSync(file).fill(0xab, from));
  const second = await closedLater(openSqliteVectors(file));
  expect((await second.get(space, [...someVectors(500).keys()])).size).toBe(0);
  await second.put(space, someVectors(2));
  expect((await second.list(space)).size).toBe(2);
});

test("a stall longer than a lease does not end it before waiting heartbeats are read", async () => {
  const directory = await closedLater(openSqliteDirectory(join(tempFolder(), "d.db")));
  const lease = await directory.grantLease(0.3);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800);
  // Runs after the timers that fell due during the stall, as a heartbeat on a socket would.
  await new Promise((resolve) => setTimeout(() => setImmediate(resolve)));
  expect(await directory.renewLease(lease)).toBe(true);
});

test.skipIf(!onPath("prlimit"))("a full disk refuses writes, still ends leases, and recovers", async () => {
  const limitFiles = (bytes: string) => void execFileSync("prlimit", [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
  const folder = tempFolder();
  const directory = await closedLater(openSqliteDirectory(join(folder, "d.db")));
  const vectors = await closedLater(openSqliteVectors(join(folder, "v.db")));
  await vectors.put(space, someVectors(1));
  await put(directory, "instance", "x", await directory.grantLease(0.5));
  onTestFinished(() => limitFiles("unlimited"));
  limitFiles("1");
  await expect(put(directory, "lost")).rejects.toMatchObject({ reason: "store_unavailable" });
  await expect(vectors.put(space, someVectors(9))).rejects.toMatchObject({ reason: "index_unavailable" });
  await expect.poll(() => heard(directory)).toEqual({});
  limitFiles("unlimited");
  expect(await put(directory, "kept")).toBe(true);
  expect((await vectors.list(space)).size).toBe(1);
  await directory.close();
  const reopened = await closedLater(openSqliteDirectory(join(folder, "d.db")));
  await expect.poll(() => heard(reopened)).toEqual({ kept: "kept" });
});
