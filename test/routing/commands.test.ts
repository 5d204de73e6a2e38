import { spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newFolder, TOOLS } from "./support.js";

const reach = (...args: string[]) =>
  spawnSync(process.execPath, ["dist/src/cli/main.js", ...args], { encoding: "utf8" });

function file(name: string, text: string) {
  const path = join(newFolder(), name);
  writeFileSync(path, text);
  return path;
}

const tools = file("tools.json", JSON.stringify(TOOLS.map(({ name, description }) => ({ name, description }))));
const evaluateOn = (capabilities: string, queries: string, ...flags: string[]) =>
  reach("eval", capabilities, file("queries.jsonl", queries), "--model", "none", ...flags);
const evaluate = (queries: string, ...flags: string[]) => evaluateOn(tools, queries, "--all-runnable", ...flags);
const lines = (...values: object[]) => values.map((value) => JSON.stringify(value)).join("\n");
const QUERIES = [
  '\ufeff{"intent": "get the weather forecast", "expect": ["weather.get"]}',
  '{"intent": "send an email to one person", "expect": "mail.send"}',
  "",
  '{"intent": "send an email", "expect": ["invoice.lookup"]}',
  '{"intent": "tune my cello", "expect": []}',
].join("\r\n");

test("eval measures a file as an editor on Windows saves it", () => {
  const { status, stdout } = evaluate(QUERIES, "--json", "--min-top1", "60%");
  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    queries: 4,
    top_1: 2 / 3,
    top_5: 1,
    precision: 2 / 3,
    coverage: 1,
    refused: 1,
    confused: [{ expected: "invoice.lookup", chosen: "mail.send", ran: 1 }],
  });
});

test("eval proposes thresholds, and exits with 1 below a floor", () => {
  const { status, stdout, stderr } = evaluate(QUERIES, "--fit", "0.6", "--min-precision", "0.9");
  expect(stdout).toContain("routing:\n  match_threshold: 0.5\n");
  expect([status, stderr]).toEqual([1, "precision is 66.7%; --min-precision asks for 90.0%.\n"]);
});

test("eval names the line and the likely fix of a wrong label", () => {
  const { status, stderr } = evaluate(`${QUERIES}\n{"intent": "mail", "expect": ["mail.sent"]}`);
  expect(status).toBe(1);
  expect(stderr).toMatch(/queries.jsonl:6: .*did you mean mail.send/);
});

test("model pull prints the folder that holds the model", () => {
  const { status, stdout } = reach("model", "pull");
  expect(status).toBe(0);
  expect(readdirSync(stdout.trim()).join()).toContain("granite");
});

test("eval names the queries that would run wrongly or not at all", () => {
  const { stdout } = evaluate(`${QUERIES}\n{"intent": "will it rain", "expect": ["weather.get"]}`);
  expect(stdout).toMatch(
    /runs wrongly +invoice.lookup +mail.send +\d+% +send an email\nno_match +weather.get .* will it rain\n/,
  );
});

const mixed = file(
  "tools.jsonl",
  lines(
    { name: "weather.get", description: "Get the weather forecast for a city", effect: "read" },
    { name: "mail.send", description: "Send an email to one person", effect: "write" },
    { name: "order.cancel", description: "Cancel an order", effect: "write", example_queries: ["cancel my order"] },
    { name: "door.open", description: "Open the front door", effect: "write", auto_route: true },
  ),
);
const MAIL = { intent: "send an email to one person", expect: ["mail.send"] };

test("eval runs what a server would, reports reads and writes apart, and fails on a wrong write", () => {
  const queries = lines(
    { intent: "get the weather forecast for a city", expect: ["weather.get"] },
    MAIL,
    { intent: "Cancel my order SO1.", params: { order_id: "SO1" }, expect: ["order.cancel"] },
    { intent: "open the front door tomorrow", expect: [] },
  );
  const { status, stdout, stderr } = evaluateOn(mixed, queries, "--json", "--max-wrong-writes", "0");
  expect(JSON.parse(stdout)).toMatchObject({
    reads: { queries: 1, coverage: 1, runs: 1, wrong_runs: 0 },
    writes: { queries: 2, top_1: 1, coverage: 0.5, precision: 0.5, runs: 2, wrong_runs: 1 },
    wrong_writes: 1,
  });
  expect([status, stderr]).toEqual([1, "Wrong writes: 1; --max-wrong-writes allows 0.\n"]);
});

test("eval replays earlier calls, and adds written examples, which never let a write run", () => {
  const unusual = { intent: "ping the usual suspects", expect: ["mail.send"] };
  const figures = (...flags: string[]) =>
    JSON.parse(evaluateOn(mixed, lines(MAIL, unusual), "--json", ...flags).stdout);
  expect(figures("--learn", file("earlier.jsonl", lines(MAIL, unusual)))).toMatchObject({
    learned: 2,
    top_1: 1,
    coverage: 0.5,
  });
  const written = file("written.jsonl", lines({ name: "mail.send", examples: [unusual.intent] }));
  expect(figures("--written-examples", written)).toMatchObject({ top_1: 1, coverage: 0 });
});
