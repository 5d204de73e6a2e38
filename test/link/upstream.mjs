// An MCP server over stdio that misbehaves as its argument says. It notes its own and its child's ids in `pids`.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

const [mode] = process.argv.slice(2);
appendFileSync("pids", `${process.pid}\n${spawn("sleep", ["600"], { stdio: "ignore" }).pid}\n`);
const tool = (name, properties = {}) => ({ name, description: name, inputSchema: { type: "object", properties } });
let tools = [tool("echo"), tool("change"), tool("crash"), tool("hidden"), tool("broken", { x: { type: "text" } })];
const changed = [
  {
    ...tool("echo", { token: { type: "string" } }),
    description: "Now says something else",
    annotations: { readOnlyHint: true },
  },
  tool("added"),
  tool("crash"),
];
if (mode === "lasting" && existsSync("changed")) tools = changed;
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (mode === "hang" || id === undefined) continue;
  if (method === "initialize") {
    while (mode === "late" && !existsSync("start")) await setTimeout(20);
    const serverInfo = { name: mode, version: "1" };
    const capabilities = { tools: { listChanged: true } };
    send({ id, result: { protocolVersion: params.protocolVersion, capabilities, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: { tools, nextCursor: mode === "loop" ? "again" : undefined } });
  } else if (params.name === "crash") {
    process.exit(1);
  } else {
    send({ id, result: { content: [], structuredContent: { greeting: process.env.GREETING } } });
    if (params.name !== "change") continue;
    tools = changed;
    writeFileSync("changed", "");
    send({ method: "notifications/tools/list_changed" });
  }
}
