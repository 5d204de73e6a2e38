import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** A server that a test started. */
export interface Daemon {
  /** Ends it for good and removes its data. */
  stop(): Promise<void>;
  /** Ends it as a crash would, keeping its data. */
  kill(): Promise<void>;
  /** Shuts it down if it is running, then starts it on the same port and data and waits until it is ready. */
  restart(): Promise<void>;
}

export interface DaemonSpec {
  command: string;
  args: string[];
  options?: SpawnOptions;
  /** Removed by `stop`. */
  folder: string;
  /** Polled until it resolves to true. */
  ready(): Promise<boolean>;
  signals?: { shutdown: NodeJS.Signals; crash: NodeJS.Signals };
}

// Its input closes when the test process ends, however that happens; a line on it calls it off.
const WATCHDOG = 'read _ || { kill -s "$1" "$2"; sleep 1; rm -rf "$3"; }';

export async function startDaemon(spec: DaemonSpec): Promise<Daemon> {
  const { shutdown, crash } = spec.signals ?? { shutdown: "SIGTERM", crash: "SIGKILL" };
  let child: ChildProcess | undefined;

  async function start(): Promise<void> {
    const started = spawn(spec.command, spec.args, { ...spec.options, stdio: ["ignore", "ignore", "pipe"] });
    await once(started, "spawn");
    child = started;
    const watchdog = spawn("sh", ["-c", WATCHDOG, "sh", crash.slice(3), String(started.pid), spec.folder], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    let output = "";
    started.stderr?.on("data", (chunk) => {
      output = (output + chunk).slice(-4000);
    });
    started.once("exit", () => {
      child = undefined;
      watchdog.stdin.on("error", () => {}).end("\n");
    });
    const deadline = performance.now() + 180_000;
    while (!(await spec.ready().catch(() => false))) {
      if (!child || performance.now() > deadline) {
        await end(crash);
        throw new Error(`${spec.command} did not become ready:\n${output}`);
      }
      await sleep(50);
    }
  }

  async function end(signal: NodeJS.Signals): Promise<void> {
    if (!child) return;
    const exited = once(child, "exit");
    child.kill(signal);
    await exited;
  }

  await start();
  return {
    async stop() {
      await end(crash);
      rmSync(spec.folder, { recursive: true, force: true });
    },
    kill: () => end(crash),
    async restart() {
      await end(shutdown);
      await start();
    },
  };
}
