import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { EndpointError } from "../../../adapters/outcomes.js";
import { until } from "../../../adapters/signals.js";
import { stringifyJson } from "../../../base/json.js";
import { linesOf } from "../lines.js";
import { endProgram, type Program, startProgram } from "../processes.js";
import { type Database, StatementError } from "./database.js";
import type { SqliteReply, SqliteRequest } from "./sqlite-runner.js";

// A statement in SQLite blocks its thread, and a thread in native code cannot be stopped. So statements run in helper
// processes, which can be killed. A few idle ones are kept for the next statements.

const MAX_RUNNERS = 4;
const IDLE_MS = 30_000;

interface Runner {
  program: Program;
  ask(question: SqliteRequest): Promise<string>;
}

export function openSqlite(baseDir: string): Database {
  const all = new Set<Runner>();
  const idle = new Map<Runner, NodeJS.Timeout>();
  const waiting = new Set<() => void>();
  let starting = 0;

  function wakeNext(): void {
    const [wake] = waiting;
    if (wake && waiting.delete(wake)) wake();
  }

  function discard(runner: Runner): Promise<void> {
    clearTimeout(idle.get(runner));
    idle.delete(runner);
    if (all.delete(runner)) wakeNext();
    return endProgram(runner.program);
  }

  async function take(signal: AbortSignal): Promise<Runner> {
    while (idle.size === 0 && all.size + starting >= MAX_RUNNERS) {
      let wake = (): void => {};
      const turn = new Promise<void>((resolve) => {
        wake = resolve;
      });
      waiting.add(wake);
      await until(signal, turn).catch((error) => {
        // If this statement's turn came just as it stopped waiting, the turn goes to the next one.
        if (!waiting.delete(wake)) wakeNext();
        throw error;
      });
    }
    for (const [runner, timer] of idle) {
      clearTimeout(timer);
      idle.delete(runner);
      return runner;
    }
    starting++;
    try {
      const runner = await startRunner(baseDir);
      all.add(runner);
      void runner.program.closed.then(() => discard(runner));
      return runner;
    } finally {
      starting--;
      wakeNext();
    }
  }

  return {
    async begin(url, statement, signal) {
      const path = resolve(baseDir, url.replace(/^sqlite:(\/\/)?/, ""));
      // Opening would create an empty database, and hide the wrong path.
      if (!existsSync(path)) throw new EndpointError(`The database ${path} does not exist.`);
      const runner = await take(signal);
      return {
        run: () => runner.ask({ path, statement }),
        async commit() {
          await runner.ask("commit");
          if (all.has(runner)) idle.set(runner, setTimeout(discard, IDLE_MS, runner).unref());
          wakeNext();
        },
        abort: () => discard(runner),
      };
    },
    async close() {
      await Promise.all([...all].map(discard));
    },
  };
}

async function startRunner(cwd: string): Promise<Runner> {
  const script = createRequire(import.meta.url).resolve("#built/link/adapters/sql/sqlite-runner.js");
  const program = await startProgram({ argv: [process.execPath, script], cwd });
  const lines = linesOf(program.child.stdout);
  return {
    program,
    async ask(question) {
      program.child.stdin.write(`${stringifyJson(question)}\n`);
      const line = await lines.next();
      if (line.done) throw new Error(`the process that ran the query ended. ${program.stderr()}`.trim());
      const answer: SqliteReply = JSON.parse(line.value);
      if (typeof answer !== "string") throw new StatementError(answer);
      return answer;
    },
  };
}
