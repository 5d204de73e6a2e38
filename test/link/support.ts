import { mkdtempSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { request } from "undici";
import { freePort } from "../support/ports.js";
import { CLI } from "../support/reach.js";
import { startServerProcess } from "../support/server-process.js";

export interface LinkSetup {
  url: string;
  token: string;
  /** The file's text, or a value to write as JSON. */
  file?: unknown;
  /** Runs in Link's folder before it starts. */
  prepare?(folder: string): void;
  args?: string[];
  env?: Record<string, string>;
  ready?: RegExp;
}

export type TestLink = Awaited<ReturnType<typeof startLink>>;

// Lets the time in the file `clock` pass at each start: Link believes a wall clock only together with the uptime.
const CLOCK = `import { readFileSync } from "node:fs";
import os from "node:os";
const [now, uptime, ahead] = [Date.now, os.uptime, Number(readFileSync(new URL("clock", import.meta.url)))];
Date.now = () => now() + ahead;
os.uptime = () => uptime() + ahead / 1000;`;

const started: { stop(): Promise<void> }[] = [];
export const stopLinks = () => Promise.all(started.splice(0).map((link) => link.stop()));

/** A real `reach link` process, with a folder and a port of its own. */
export async function startLink({ url, token, file = [], prepare, args = [], env, ready }: LinkSetup) {
  const folder = mkdtempSync(join(tmpdir(), "reach-link-"));
  const [config, dataDir] = [join(folder, "link.yaml"), join(folder, "data")];
  /** Replaces the file by a rename, as editors do. */
  function save(content: unknown) {
    writeFileSync(`${config}~`, typeof content === "string" ? content : JSON.stringify(content));
    renameSync(`${config}~`, config);
  }
  const setClockAhead = (ms: number) => writeFileSync(join(folder, "clock"), `${ms}`);
  save(file);
  setClockAhead(0);
  writeFileSync(join(folder, "clock.mjs"), CLOCK);
  prepare?.(folder);
  const port = await freePort();
  const link = await startServerProcess({
    args: [
      "--import",
      join(folder, "clock.mjs"),
      CLI,
      "link",
      "--config",
      config,
      "--data",
      dataDir,
      "--port",
      `${port}`,
      ...args,
    ],
    env: { PATH: process.env.PATH, HOME: folder, REACH_URL: url, REACH_TOKEN: token, ...env },
    ready: ready ?? /Link is listening/,
    folder,
  });
  started.push(link);
  const ownToken = env?.REACH_LINK_TOKEN ?? readFileSync(join(dataDir, "link.token"), "utf8").trim();

  async function send(method: string, path: string, body?: unknown, bearer = ownToken, headers = {}) {
    const response = await request(`http://127.0.0.1:${port}${path}`, {
      method,
      headers: { authorization: `Bearer ${bearer}`, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.body.text();
    return { status: response.statusCode, text, body: JSON.parse(text) };
  }
  return {
    ...link,
    ...{ folder, config, dataDir, save, setClockAhead },
    url: `http://127.0.0.1:${port}`,
    get: (path: string, bearer?: string) => send("GET", path, undefined, bearer),
    post: (path: string, body?: unknown, bearer?: string, headers?: object) =>
      send("POST", path, body, bearer, headers),
    /** Whether the bytes of its database, free pages and log included, hold a text. */
    hasOnDisk: (text: string) =>
      ["link.db", "link.db-wal"].some((name) => readFileSync(join(dataDir, name)).includes(text)),
  };
}

export const REGISTERED = /^(?=[\s\S]*Link is listening)[\s\S]*Registered as instance/;

export function isRunning(pid: number) {
  try {
    // A zombie has ended, even where nothing collects it.
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
