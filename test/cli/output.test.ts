import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import stringWidth from "string-width";
import { afterAll, expect, test, vi } from "vitest";
import { clientOptions } from "../../src/cli/connect.js";
import { printCsv } from "../../src/cli/csv.js";
import { rememberServer } from "../../src/cli/local-server.js";
import { formatTable } from "../../src/cli/table.js";
import { freePort } from "../support/ports.js";
import { newUser } from "./run.js";

const user = newUser();
afterAll(() => rmSync(user.home, { recursive: true }));

test("docs/cli.md is current", () => {
  expect(() => execFileSync(process.execPath, ["scripts/cli-docs.mjs", "--check"])).not.toThrow();
});

test("a table aligns Chinese, cuts by width on screen, and cannot be steered by its cells", () => {
  const rows = [
    ["物流", "查询包裹的物流进度，现在到了哪里，哪天送到"],
    ["a\nb", "\x1b[2J\u202e"],
  ];
  expect(formatTable(["NAME", "ABOUT"], rows, 30).split("\n")).toEqual([
    "NAME  ABOUT",
    "物流  查询包裹的物流进度，现…",
    "a b   \\u001b[2J\\u202e",
  ]);
});

test("a table fits any terminal that its ids fit, and keeps them whole", () => {
  const id = "0b9d6f0e-3c1a-4f57-9d1e-6a2f8c7b5e41";
  const header = ["TIME", "REQUEST ID", "CALLER", "CAPABILITY", "STATUS", "DETAIL"];
  const rows = [["2026-01-02T03:04:05Z", id, "shop-assistant", "parcel.track", "refused", "no_match: 没有".repeat(9)]];
  expect(formatTable(header, rows, 80).split("\n")[1]).toBe(`${id}  parcel.track  refused  no_match: 没有no_m…`);
  for (let room = id.length; room < 250; room++) {
    const lines = formatTable(header, rows, room).split("\n");
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(room);
    expect(lines[1]).toContain(id);
  }
});

test("where nothing is cut, one long cell pads no other row", () => {
  const long = "x".repeat(4000);
  const rows = [
    ["a", long, "one"],
    ["b", "{}", "two"],
  ];
  expect(formatTable(["ID", "PARAMS", "INTENT"], rows, 0).split("\n")).toEqual([
    "ID  PARAMS  INTENT",
    `a   ${long}  one`,
    "b   {}      two",
  ]);
});

test("no CSV cell is a formula or breaks its row", async () => {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  await printCsv(["a"], ["=1+1", " @x", "\t-2", 'say "hi",\n=2', "退款"], (a) => ({ a }));
  const lines = write.mock.calls.map(([text]) => String(text).slice(0, -1));
  write.mockRestore();
  expect(lines).toEqual(["\ufeffa", `"'=1+1"`, `"' @x"`, `"' -2"`, '"say ""hi"", =2"', '"退款"']);
});

test("a local server's admin token goes only to that server", () => {
  const data = join(user.home, "data");
  const env = { XDG_STATE_HOME: user.home };
  const url = "http://127.0.0.1:7555";
  mkdirSync(data);
  writeFileSync(join(data, "server.json"), JSON.stringify({ url }));
  writeFileSync(join(data, "admin.token"), "secret");
  expect(() => clientOptions({}, { ...env, XDG_DATA_HOME: user.home })).toThrow("reach serve");
  rememberServer(data, env);
  expect(clientOptions({}, env)).toMatchObject({ url, token: "secret" });
  expect(clientOptions({}, { ...env, REACH_URL: `${url}/` }).token).toBe("secret");
  expect(clientOptions({}, { ...env, REACH_URL: "http://127.0.0.1:7556" }).token).toBeUndefined();
  expect(clientOptions({}, { ...env, REACH_TOKEN: "mine" })).toMatchObject({ url, token: "mine" });
  expect(clientOptions({ data }, { ...env, REACH_TOKEN: "mine" })).toMatchObject({ url, token: "mine" });
  expect(() => clientOptions({ data }, { ...env, REACH_URL: "http://127.0.0.1:7556" })).toThrow("but REACH_URL is");
});

test.each([
  ["invoke -c x", 4, "Cannot connect to Reach at"],
  ["invoke -c x --params {nope", 1, "--params is not JSON"],
  ["invoke -c x --timeout 30", 2, "with its unit"],
  ["delete x --agent=", 2, "must not be empty"],
  ["apply missing.yaml", 1, "missing.yaml does not exist"],
  ["audit --since 2026-02-30", 2, "Expected a time"],
])("`reach %s` exits with %i and one clear line", async (line, code, words) => {
  const ended = await user.as({ REACH_URL: `http://127.0.0.1:${await freePort()}`, REACH_TOKEN: "t" })(line);
  expect(ended).toEqual({ code, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(ended.stderr).toContain(words);
});

test("a closed pipe is no error", async () => {
  const { child, ended } = user.start(["--help"]);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });
});
