import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";

/** A Node program that a test started, and whose output it can read. */
export interface ServerProcess {
  /** All that it has printed, across restarts. */
  output(): string;
  pid(): number;
  /** Sends a signal, and does not wait. */
  signal(name: NodeJS.Signals): void;
  /** SIGTERM; gives the exit code. */
  shutDown(): Promise<number | null>;
  /** SIGKILL, keeping its data. */
  kill(): Promise<void>;
  /** Shuts it down if it is running, and starts it again with the same arguments. */
  restart(): Promise<void>;
  /** Ends it for good and removes its folder. */
  stop(): Promise<void>;
}

export interface ProcessSpec {
  args: string[];
  env: NodeJS.ProcessEnv;
  /** What it prints once it is ready. */
  ready: RegExp;
  folder?: string;
}

// Its input closes when the test process ends, however that happens; a line on it calls it off.
const WATCHDOG = 'read _ || kill -s KILL "$1"';

export async function startServerProcess({ args, env, ready, folder }: ProcessSpec): Promise<ServerProcess> {
  let child: ChildProcess | undefined;
  let output = "";

  function start(): Promise<void> {
    const from = output.length;
    const started = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "pipe"] });
    const watchdog = spawn("sh", ["-c", WATCHDOG, "sh", `${started.pid}`], { stdio: ["pipe", "ignore", "ignore"] });
    child = started;
    return new Promise((resolve, reject) => {
      let waiting = true;
      for (const stream of [started.stdout, started.stderr]) {
        stream.setEncoding("utf8").on("data", (text) => {
          output += text;
          waiting &&= !ready.test(output.slice(from));
          if (!waiting) resolve();
        });
      }
      started.once("exit", () => {
        child = undefined;
        watchdog.stdin.on("error", () => {}).end("\n");
      });
      started.once("close", (code) =>
        reject(new Error(`It ended with ${code} before it was ready:\n${output.slice(from)}`)),
      );
    });
  }

  async function end(signal: NodeJS.Signals): Promise<number | null> {
    if (!child) return null;
    const exited = once(child, "exit");
    child.kill(signal);
    return (await exited)[0];
  }

  await start();
  return {
    output: () => output,
    pid: () => child?.pid as number,
    signal: (name) => void child?.kill(name),
    shutDown: () => end("SIGTERM"),
    kill: async () => void (await end("SIGKILL")),
    async restart() {
      await end("SIGTERM");
      await start();
    },
    async stop() {
      await end("SIGKILL");
      if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
