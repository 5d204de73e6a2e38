import { type ChildProcessByStdio, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Writable } from "node:stream";
import { EndpointError, UnsendableError } from "../../adapters/outcomes.js";

/** A program that leads a process group of its own. When it exits, so does all that it started. */
export interface Program {
  child: ChildProcessWithoutNullStreams;
  /** Settles when it has exited and its output is read. */
  closed: Promise<void>;
  /** Signals the whole group. */
  kill(signal?: NodeJS.Signals): void;
  /** The end of what it wrote to standard error. */
  stderr(): string;
}

export interface ProgramSpec {
  argv: string[];
  cwd: string;
  env?: Record<string, string>;
}

/** Link's own environment holds its token, so a program inherits only these. */
const INHERITED = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
const STDERR_LENGTH = 1500;

/** Rejects only if the program never started. */
export async function startProgram({ argv: [file = "", ...args], cwd, env }: ProgramSpec): Promise<Program> {
  const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
  let child: ChildProcessWithoutNullStreams;
  reaper ??= startReaper();
  try {
    child = spawn(file, args, { cwd, env: { ...inherited, ...env }, detached: true });
    if (child.pid === undefined) await once(child, "spawn");
  } catch (error) {
    throw startFailure(error as NodeJS.ErrnoException, file, cwd);
  }
  const group = -(child.pid as number);
  groups.add(group);
  tellReaper();
  const kill = (signal: NodeJS.Signals = "SIGKILL"): void => {
    try {
      if (groups.has(group)) process.kill(group, signal);
    } catch {
      // The group is empty already.
    }
  };
  child.once("exit", () => {
    kill();
    groups.delete(group);
    tellReaper();
  });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_LENGTH);
  });
  // A program need not read its input.
  child.stdin.on("error", () => {});
  const closed = new Promise<void>((resolve) => child.once("close", () => resolve()));
  return { child, closed, kill, stderr: () => stderr.trim() };
}

/** Kills a program and closes its pipes, which a process that left the group may still hold open. */
export function endProgram({ child, kill, closed }: Program): Promise<void> {
  kill();
  for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
  return closed;
}

/** An endpoint's `env`, with each `${NAME}` taken from Link's environment, so that secrets stay out of its file. */
export function expandEnv(env: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(env).map(([key, value]) => [key, expandVariables(value)]));
}

/** Also takes the spellings of MCP clients' files: `${env:NAME}` and `${NAME:-default}`. */
function expandVariables(text: string): string {
  return text.replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, (_all, name: string, fallback?: string) => {
    const value = process.env[name] || (fallback ?? process.env[name]);
    if (value === undefined) throw new EndpointError(`The endpoint needs the variable ${name}, which is not set.`);
    return value;
  });
}

function startFailure(error: NodeJS.ErrnoException, file: string, cwd: string): Error {
  if (error.code === "ENOENT") return new EndpointError(`The program ${file}, or the folder ${cwd}, does not exist.`);
  if (error.code === "EACCES") return new EndpointError(`Link may not run ${file}. Is it executable?`);
  if (error.code === "E2BIG") return new UnsendableError("A param is too long for an argument; use standard input.");
  return error;
}

// After `kill -9` Link can run no cleanup, but its pipes close. So Link sends a small shell the list of live process
// groups, one line for each change. When the shell's input ends, it kills the groups in the last line. It reads only
// numbers.
const REAPER = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups';
const groups = new Set<number>();
let reaper: ChildProcessByStdio<Writable, null, null> | undefined;

function startReaper(): typeof reaper {
  const shell = spawn("/bin/sh", ["-c", REAPER], { stdio: ["pipe", "ignore", "ignore"], env: {}, detached: true });
  // An image with no shell is a container, whose processes end with it anyway.
  shell.on("error", () => {});
  shell.once("exit", () => {
    reaper = undefined;
  });
  shell.unref();
  (shell.stdin as Socket | undefined)?.on("error", () => {}).unref();
  return shell;
}

function tellReaper(): void {
  reaper?.stdin?.write(`${[...groups].join(" ")}\n`);
}
