import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { clientEnv, missingPython, PYTHON } from "../python/support.js";

const here = (file: string) => join(import.meta.dirname, file);

const COMMANDS = {
  typescript: [process.execPath, here("driver.mjs")],
  python: [PYTHON, here("driver.py"), "sync"],
  "async python": [PYTHON, here("driver.py"), "async"],
};

export type Sdk = keyof typeof COMMANDS;
export const SDKS = Object.keys(COMMANDS) as Sdk[];
export const unavailable = (sdk: Sdk) => sdk !== "typescript" && missingPython();

export interface Settings {
  url: string;
  token: string;
  retry_for_ms?: number;
}

/** Does something with one client. Names are in snake_case, and an error is thrown as its fields and its `kind`. */
// biome-ignore lint/suspicious/noExplicitAny: tests look into whatever the SDK gave
export type Client = (operation: string, args?: object) => Promise<any>;

export interface Driver {
  client(settings: Settings): Client;
  stop(): Promise<void>;
}

/** A process that uses one SDK as a user's program would, told what to do in JSON lines. */
export function startDriver(sdk: Sdk, env: Record<string, string>): Driver {
  const [program, ...args] = COMMANDS[sdk];
  const child = spawn(program, args, { env: clientEnv({ ...env, OTEL_SERVICE_NAME: sdk }) });
  const pending: { resolve(value: unknown): void; reject(error: Error): void }[] = [];
  let stderr = "";
  child.stderr.on("data", (text) => {
    stderr += text;
  });
  createInterface(child.stdout).on("line", (line) => {
    const { id, value, error } = JSON.parse(line);
    if (error) pending[id].reject(Object.assign(new Error(), error));
    else pending[id].resolve(value);
  });
  const closed = once(child, "close").then(() => {
    for (const { reject } of pending) reject(new Error(`The ${sdk} driver ended:\n${stderr}`));
  });
  return {
    client:
      (settings) =>
      (operation, args = {}) =>
        new Promise((resolve, reject) => {
          const id = pending.push({ resolve, reject }) - 1;
          child.stdin.write(`${JSON.stringify({ id, settings, operation, args })}\n`);
        }),
    async stop() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}
