import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { freePort } from "../../test/support/ports.js";
import { type ReachOptions, startReach, type TestReach } from "../../test/support/reach.js";
import { startServerProcess } from "../../test/support/server-process.js";
import { type Load, type Sample, wrk } from "./load.js";

export const INTENT = "repeat this order back to me";
export const PARAMS = { order_id: "SO20260001", quantity: 3, note: "x".repeat(240) };
export const INPUT_SCHEMA = {
  type: "object",
  properties: { order_id: { type: "string" }, quantity: { type: "integer" }, note: { type: "string" } },
  required: ["order_id"],
};
export const INVOKE = JSON.stringify({ request_id: "@ID@", capability: "echo", params: PARAMS });

const running: { stop(): Promise<void> }[] = [];

export function stopLater<Server extends { stop(): Promise<void> }>(server: Server): Server {
  running.push(server);
  return server;
}

export async function stopAll(): Promise<void> {
  for (const server of running.splice(0).reverse()) await server.stop();
}

/** Runs a benchmark, and then stops whatever it started. */
export async function benchmark(run: () => Promise<void>): Promise<void> {
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}\n`);
  await run().finally(stopAll);
}

/** Runs the groups that `only` lists, or else all, each with an echo tool and servers of its own. */
export function runGroups(groups: Record<string, (tool: string) => Promise<void>>, only?: string): Promise<void> {
  return benchmark(async () => {
    for (const name of only?.split(",") ?? Object.keys(groups)) {
      const group = groups[name];
      if (!group) throw new Error(`--only takes ${Object.keys(groups).join(", ")}`);
      console.log(`\n## ${name}\n`);
      await group(await startEcho());
      await stopAll();
    }
  });
}

/** Starts a program of bench/programs on a free port, and gives its URL. */
export async function startProgram(name: string, args: (port: string) => string[], env = {}): Promise<string> {
  const port = String(await freePort());
  const file = fileURLToPath(new URL(`../programs/${name}.mjs`, import.meta.url));
  stopLater(await startServerProcess({ args: [file, ...args(port)], env: { ...process.env, ...env }, ready: /ready/ }));
  return `http://127.0.0.1:${port}`;
}

export const startEcho = (): Promise<string> => startProgram("echo", (port) => [port]);

export interface Subject extends TestReach {
  headers: Record<string, string>;
  /** REST invokes by name, each with a request_id of its own. */
  invoke(seconds: number, load?: Partial<Load>): Promise<Sample>;
}

/** Reach under its default settings, but for the per-agent rate limit, with an agent that may call the echo tool. */
export async function startSubject(toolUrl: string, options: ReachOptions = {}): Promise<Subject> {
  const reach = stopLater(await startReach(options));
  await reach.operator.apply({
    name: "echo",
    description: "Repeat an order back unchanged",
    example_queries: [INTENT],
    input_schema: INPUT_SCHEMA,
    endpoint: { type: "http", url: `${toolUrl}/echo` },
  });
  const headers = { authorization: `Bearer ${(await reach.agent("bench", { scopes: ["*"] })).token}` };
  const invoke: Subject["invoke"] = (seconds, load) =>
    wrk({ url: `${reach.url}/v1/invoke`, headers, body: INVOKE, expected: '"status":"success"', ...load }, seconds);
  return { ...reach, headers, invoke };
}

/** Capabilities with made-up words, each with a schema and an endpoint. */
export function filler(count: number, toolUrl: string): object[] {
  const verbs = ["create", "cancel", "look up", "export", "update", "approve", "archive", "compare"];
  return Array.from({ length: count }, (_, n) => ({
    name: `tool.${n}`,
    description: `${verbs[n % 8]} the record of kind ${(n * 7919).toString(36)} in system ${n % 97}`,
    input_schema: { [`field_${n % 50}`]: "string" },
    endpoint: { type: "http", url: `${toolUrl}/echo` },
  }));
}

/** The resident memory of a process and its children, the model's among them. Linux only. */
export function memoryMiB(pid: number): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  const sizes = execFileSync("ps", ["-o", "rss=", "-p", [pid, ...children].join()], { encoding: "utf8" });
  return Math.round(
    sizes
      .trim()
      .split(/\s+/)
      .reduce((sum, size) => sum + Number(size), 0) / 1024,
  );
}
