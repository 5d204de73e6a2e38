import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { inheritEnvironment } from "../support/environment.js";

export interface Running {
  child: ChildProcessWithoutNullStreams;
  stdout: string;
  stderr: string;
  ended: Promise<{ code: number | null; stdout: string; stderr: string }>;
}

/** A user with an empty home folder and none of Reach's variables. Models still come from the real cache. */
export function newUser() {
  const home = mkdtempSync(join(tmpdir(), "reach-cli-"));
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");

  function start(args: string[], env: NodeJS.ProcessEnv = {}): Running {
    const inherited = inheritEnvironment(/^(REACH|XDG)_/, { downloads: args[0] === "demo" });
    const child = spawn(process.execPath, [resolve("dist/src/cli/main.js"), ...args], {
      env: { ...inherited, HOME: home, XDG_CACHE_HOME: cache, ...env },
    });
    const ended = once(child, "close").then(([code]) => ({ code, stdout: running.stdout, stderr: running.stderr }));
    const running: Running = { child, stdout: "", stderr: "", ended };
    child.stdout.setEncoding("utf8").on("data", (text) => (running.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (running.stderr += text));
    return running;
  }

  /** Runs a command line that is split at spaces, followed by any arguments that hold spaces. */
  const as =
    (env: NodeJS.ProcessEnv) =>
    (line: string, ...more: string[]) =>
      start([...line.split(" "), ...more], env).ended;
  return { home, start, as, reach: as({}) };
}
