import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";

export interface Running {
  child: ChildProcessWithoutNullStreams;
  stdout: string;
  stderr: string;
  ended: Promise<{ code: number | null; stdout: string; stderr: string }>;
}

/** A user with an empty home folder and none of Reach's variables. Models still come from the real cache. */
export function newUser() {
  const home = mkdtempSync(join(tmpdir(), "reach-cli-"));
  const inherited = Object.entries(process.env).filter(([name]) => !/^(REACH|XDG)_/.test(name));
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const base = { ...Object.fromEntries(inherited), HOME: home, XDG_CACHE_HOME: cache };

  function start(args: string[], env: NodeJS.ProcessEnv = {}): Running {
    const child = spawn(process.execPath, [resolve("dist/src/cli/main.js"), ...args], { env: { ...base, ...env } });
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
