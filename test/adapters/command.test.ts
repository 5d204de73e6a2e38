import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import type { CommandEndpoint } from "../../src/declarations/types.js";
import { createLocalAdapters } from "../../src/link/adapters/local-adapters.js";
import { adapterContract } from "./contract.js";
import { atEnd, call, content, HOSTILE, isAlive, numbersIn, openAdapters, start, tempFolder } from "./support.js";

const baseDir = tempFolder();
const adapter = openAdapters({ extra: createLocalAdapters({ baseDir }) });
const command = (argv: string[], more = {}): CommandEndpoint => ({ type: "command", argv, output: "text", ...more });
const shell = (script: string, more = {}) => command(["sh", "-c", script], more);
const pids = (name: string) => numbersIn(`${baseDir}/${name}`);

adapterContract("command", () => ({
  adapter,
  endpoint: (behaviour) =>
    ({
      echo: command(["cat"], { output: "json" }),
      hang: shell("sleep 600 & echo $! >> arrived; wait"),
      large: command(["yes"]),
      drop: shell("echo $$ >> arrived; kill -KILL $$"),
      fail: shell("echo ledger closed >&2; exit 3"),
    })[behaviour],
  absent: async () => command(["./no-such-program"]),
  arrivals: () => pids("arrived").length,
  isBusy: () => pids("arrived").some(isAlive),
  onCancel: "cancelled",
}));

test.each([...HOSTILE, "", "%n\n"])("%j fills one argument, as data", async (text) => {
  expect(content(await call(adapter, command(["printf", "%s", "{text}"]), { text }))).toBe(text);
  const wrapped = command(["printf", "[%s]", "--name={text}", "{{text}}"]);
  expect(content(await call(adapter, wrapped, { text }))).toBe(`[--name=${text}][{text}]`);
});

test("a value is never read as an option", async () => {
  writeFileSync(`${baseDir}/--help`, "a file");
  for (const argv of [
    ["cat", "{a}"],
    ["cat", "x", "{a}"],
    ["cat", "{none}{a}"],
    ["printf", "{a}"],
  ]) {
    const outcome = await call(adapter, command(argv), { a: "--help", none: "" });
    expect(outcome).toMatchObject({
      kind: "not_sent",
      reason: "invalid_params",
      message: expect.stringContaining('"--"'),
    });
  }
  expect(content(await call(adapter, command(["cat", "--", "{a}"]), { a: "--help" }))).toBe("a file");
});

test.each([{}, { a: "x\0y" }, { a: "x".repeat(3e6) }])(
  "a value that no argument can hold is not sent (%#)",
  async (params) => {
    const outcome = await call(adapter, command(["printf", "%s", "{a}"]), params);
    expect(outcome).toMatchObject({ kind: "not_sent", permanent: true, reason: "invalid_params" });
  },
);

test("a program sees only the variables that it is given", async () => {
  vi.stubEnv("REACH_TOKEN", "links-own").stubEnv("VENDOR_KEY", "k");
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how an endpoint names a variable
  const seen = content(await call(adapter, command(["env"], { env: { KEY: "is ${VENDOR_KEY}" } })));
  vi.unstubAllEnvs();
  expect(seen).not.toMatch(/links-own|VENDOR_KEY/);
  expect(seen.split("\n")).toEqual(expect.arrayContaining(["KEY=is k", "REACH_CALLER=support-bot"]));
});

test("output that is not what was declared names the cause", async () => {
  const said = async (endpoint: CommandEndpoint) => JSON.stringify(await call(adapter, endpoint));
  expect(await said(command(["printf", "\\377"]))).toContain("UTF-8");
  expect(await said(command(["printf", "done"], { output: "json" }))).toContain("invalid JSON");
  expect(await said(command(["true"], { output: "json" }))).toContain("printed nothing");
});

test("what a program leaves running ends with it", async () => {
  const pid = Number(content(await call(adapter, shell("sleep 600 & echo $!"))));
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("a program that ignores a cancel is killed", async () => {
  const attempt = start(adapter, shell("trap '' TERM; echo $$ > stubborn; sleep 600"));
  await expect.poll(() => pids("stubborn")).toHaveLength(1);
  attempt.cancel();
  expect(await attempt.outcome).toEqual({ kind: "cancelled" });
  expect(pids("stubborn").some(isAlive)).toBe(false);
});

test("no program outlives a Link that is killed", async () => {
  const processes = new URL("../../dist/src/link/adapters/processes.js", import.meta.url);
  const script = `const { startProgram } = await import(${JSON.stringify(processes)});
    for (const _ of [1, 2]) await startProgram({ cwd: ".", argv: ["sh", "-c", "read go; sleep 600 & echo $$ $! >> orphans; wait"] })
      .then(({ child }) => child.stdin.write("\\n"));`;
  const link = spawn(process.execPath, ["--input-type=module", "-e", script], { cwd: baseDir, stdio: "ignore" });
  atEnd(() => link.kill());
  await expect.poll(() => pids("orphans").filter(isAlive)).toHaveLength(4);
  link.kill("SIGKILL");
  await expect.poll(() => pids("orphans").filter(isAlive)).toEqual([]);
});
