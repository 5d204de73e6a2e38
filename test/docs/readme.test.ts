import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { afterAll, expect, test } from "vitest";
import { codeBlocks, newReader, readPage } from "./run-page.js";

// Inside the clone, where the README's reader is, so that `agent-reach` and the example's MCP server are found.
const { folder, env, withPorts } = await newReader(fileURLToPath(new URL("../../dist", import.meta.url)));
const terminals: ReturnType<typeof start>[] = [];

afterAll(async () => {
  for (const { child, closed } of terminals.reverse()) {
    if (child.exitCode === null) process.kill(-child.pid, "SIGTERM");
    await closed;
  }
  rmSync(folder, { recursive: true });
});

function save(path: string, content: string): void {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), withPorts(content));
}

function start(line: string) {
  const command = withPorts(line.replace("reach serve", "reach serve --port 7400"));
  const child = spawn("bash", ["-o", "pipefail", "-c", command], { cwd: folder, env, detached: true });
  const terminal = { child, output: "", closed: once(child, "close") };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding("utf8").on("data", (s) => (terminal.output += s));
  return terminal;
}

async function keepRunning(line: string, ready: string) {
  const terminal = start(line);
  terminals.push(terminal);
  await expect.poll(() => terminal.output, { timeout: 500_000 }).toContain(ready);
  return terminal;
}

async function runEach(lines: string[]) {
  const ends = [];
  for (const line of lines) {
    const terminal = start(line);
    ends.push([(await terminal.closed)[0], terminal.output]);
  }
  return ends;
}

/** A way in: the commands that keep running, and the others. */
function way(number: number): string[][] {
  const section = readPage("README.md").split(/^## /m)[number];
  return codeBlocks(section, "sh").map((block) => block.trim().split("\n"));
}

const containing = (part: string) => expect.stringContaining(part);

test("an mcp.json leads to a client that calls its tools", { timeout: 600_000 }, async () => {
  save("examples/link/mcp.json", readPage("examples/link/mcp.json"));
  const [[serve], commands] = way(1);
  const server = await keepRunning(serve, "Keep your servers");
  expect(await runEach(commands)).toEqual([
    [0, containing("Allowed directories")],
    [0, containing("files.list_allowed_directories")],
  ]);

  const settings = JSON.parse(/^\{\n.*?^\}/ms.exec(server.output)[0]);
  const client = new Client({ name: "reader", version: "1" });
  const { reach } = settings.mcpServers;
  await client.connect(new StdioClientTransport({ ...reach, env: { REACH_URL: env.REACH_URL, ...reach.env } }));
  const found = await client.callTool({ name: "reach_search", arguments: { intent: "read a text file" } });
  await client.close();
  expect(JSON.stringify(found)).toContain("files.read_text_file");
});

test("an OpenAPI document leads to a read, a write that runs once, and an unknown", async () => {
  for (const file of ["examples/orders/openapi.yaml", "examples/orders/api.mjs"]) save(file, readPage(file));
  const [[, startApi], commands] = way(2);
  const api = await keepRunning(startApi, "listens");
  expect(await runEach(commands)).toEqual([
    [0, expect.any(String)],
    [0, containing("A-18")],
    [3, containing("ambiguous")],
    [0, expect.stringMatching(/"cancelled": ?true/)],
    [0, expect.stringMatching(/"cancelled": ?true/)],
    [5, containing("unknown")],
  ]);
  expect(api.output.trim().split("\n").slice(1)).toEqual(["cancel A-17", "refund A-17"]);
});

test("one agent serves another", async () => {
  save("greeter.mjs", codeBlocks(readPage("README.md"), "js")[0]);
  const [[, startGreeter], commands] = way(3);
  await keepRunning(startGreeter, "Serving greet.");
  expect(await runEach(commands)).toEqual([[0, containing("Hello, Ada, from planner")]]);
});

test.each([
  ["README.md", "README.zh-CN.md"],
  ["docs/tutorial.md", "docs/tutorial.zh-CN.md"],
])("%s has the same code in Chinese", (english, chinese) => {
  const code = (path: string) => codeBlocks(readPage(path), "\\w+").map((block) => block.replace(/ +# .*/g, ""));
  expect(code(english).length).toBeGreaterThan(5);
  expect(code(chinese)).toEqual(code(english));
});
