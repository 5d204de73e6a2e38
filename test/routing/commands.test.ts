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
const evaluate = (queries: string, ...flags: string[]) =>
  reach("eval", tools, file("queries.jsonl", queries), "--model", "none", ...flags);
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
