import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { createLocalAdapters } from "../../src/link/adapters/local-adapters.js";
import { adapterContract } from "./contract.js";
import { call, content, isAlive, numbersIn, openAdapters, start, tempFolder } from "./support.js";

const baseDir = tempFolder();
const local = createLocalAdapters({ baseDir });
const adapter = openAdapters({ extra: local });
const at = (argv: string[], tool: string) => ({ type: "mcp", argv, tool }) as const;
const tools = (log: string, legacy = "serve") => [
  process.execPath,
  fileURLToPath(new URL("programs/mcp-stdio.mjs", import.meta.url)),
  log,
  legacy,
];
const official = (name: string) => [
  process.execPath,
  createRequire(import.meta.url).resolve(`@modelcontextprotocol/${name}/dist/index.js`),
];
const count = (mark: number) => numbersIn(`${baseDir}/log`).filter((it) => it === mark).length;

adapterContract("mcp over stdio", () => ({
  adapter,
  endpoint: (behaviour) => at(tools("log"), behaviour),
  absent: async () => at(["./no-such-server"], "echo"),
  arrivals: () => count(1),
  isBusy: () => count(1) > count(0),
  onCancel: "unknown",
}));

test("a server of the newest revision alone is served too, with its progress", async () => {
  const attempt = start(adapter, at(tools("modern", "reject"), "hang"));
  await expect.poll(() => attempt.progress).toEqual([{ message: "started", fraction: 0.25 }]);
  attempt.cancel();
  await attempt.outcome;
});

test("a watcher hears the tools, their changes and a restart, from the process that serves calls", async () => {
  const argv = tools("watched");
  const heard: (number | string)[] = [];
  const stop = local.mcp.watchTools(
    { argv },
    { onTools: (it) => heard.push(it.tools.length), onError: (it) => heard.push(it.message) },
  );
  await expect.poll(() => heard).toEqual([7]);
  await call(adapter, at(argv, "grow"));
  await expect.poll(() => heard).toEqual([7, 8]);
  await call(adapter, at(argv, "drop"));
  await expect.poll(() => heard).toEqual([7, 8, expect.stringContaining("exited with 1"), 7]);
  const pid = Number(content(await call(adapter, at(argv, "pid"))));
  stop();
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("40 failed setups and closed connections leave no process", async () => {
  const ready =
    '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"REVISION","capabilities":{},"serverInfo":{"name":"x","version":"1"}}}';
  const greet = (revision: string) => `read hello; echo '${ready.replace("REVISION", revision)}'`;
  const endings = [
    ["echo no API key >&2; exit 2", "not_sent", "no API key"],
    [`${greet("1999-01-01")}; wait`, "not_sent", "1999-01-01"],
    [`${greet("2025-11-25")}; read ready; read call; exit 3`, "unknown", "exited with 3"],
    [`${greet("2025-11-25")}; read ready; read call; exec >&-; wait`, "unknown", "SIGKILL"],
  ];
  for (let round = 0; round < 40; round++) {
    const [ending, kind, words] = endings[round % endings.length];
    const outcome = await call(adapter, at(["sh", "-c", `sleep 600 >&- & echo $$ $! >> rounds; ${ending}`], "x"));
    expect(outcome).toMatchObject({ kind, message: expect.stringContaining(words) });
  }
  expect(numbersIn(`${baseDir}/rounds`)).toHaveLength(80);
  await expect.poll(() => numbersIn(`${baseDir}/rounds`).filter(isAlive)).toEqual([]);
});

test("the official servers work", async () => {
  writeFileSync(`${baseDir}/note.txt`, "运单\n");
  const files = [...official("server-filesystem"), "."];
  const [read, missing, sum] = await Promise.all([
    call(adapter, at(files, "read_text_file"), { path: `${baseDir}/note.txt` }),
    call(adapter, at(files, "read_text_file"), { path: `${baseDir}/none.txt` }),
    call(adapter, at(official("server-everything"), "get-sum"), { a: 2, b: 3 }),
  ]);
  expect(content(read)).toEqual({ content: "运单\n" });
  expect(missing).toMatchObject({ kind: "failed", message: expect.stringContaining("ENOENT") });
  expect(content(sum)).toContain("5");
});

test("a program with no local adapters starts nothing", async () => {
  expect(await call(openAdapters(), at(tools("log"), "echo"))).toMatchObject({ reason: "invalid_endpoint" });
});
