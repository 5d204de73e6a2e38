import { closeSync, openSync } from "node:fs";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import Database from "libsql";
import { LRUCache } from "lru-cache";
import { messageOf, UserError } from "../../base/errors.js";
import { takeSample } from "../../base/steady-clock.js";
import { createLedgerClock } from "./clock.js";
import { type Committed, type FailureKind, monotonicMs } from "./driver.js";
import { type ReadName, runRead, runWrites, type WriteJob } from "./operations.js";
import type { Tx } from "./sql.js";

export type Task = { jobs: WriteJob[] } | { name: ReadName; input: unknown; now: number };

/** A request with no task closes the database. */
export interface Request {
  id: number;
  task?: Task;
}

export interface Reply {
  id: number;
  output?: unknown;
  error?: { kind: FailureKind; message: string };
}

const IDLE_CHECKPOINT_MS = 2000;

const { file, role } = workerData as { file: string; role: "writer" | "searcher" };
const port = parentPort as MessagePort;
const statements = new LRUCache<string, Prepared>({ max: 300 });
const clock = createLedgerClock();
let database: Database.Database | undefined;
let idle: NodeJS.Timeout | undefined;

interface Prepared {
  statement: Database.Statement<unknown[]>;
  /** Absent for a statement that returns no rows. */
  columns?: string[];
}

function open(): Database.Database {
  if (database) return database;
  closeSync(openSync(file, "a", 0o600));
  const opened = new Database(file);
  opened.exec("pragma busy_timeout = 5000; pragma cache_size = -32000; pragma temp_store = memory");
  opened.exec(
    role === "searcher"
      ? "pragma query_only = on"
      : // secure_delete overwrites erased fields; the longer log lets a busy server checkpoint each page less often.
        `pragma journal_mode = wal; pragma synchronous = full; pragma secure_delete = on;
         pragma wal_autocheckpoint = 8000; pragma journal_size_limit = 67108864`,
  );
  database = opened;
  return opened;
}

function prepare(text: string): Prepared {
  let prepared = statements.get(text);
  if (!prepared) {
    const statement = open().prepare(text);
    prepared = statement.reader
      ? { statement: statement.raw(), columns: statement.columns().map((column) => column.name) }
      : { statement };
    statements.set(text, prepared);
  }
  return prepared;
}

function named(columns: string[], cells: unknown[]): never {
  const row: Record<string, unknown> = {};
  for (let at = 0; at < columns.length; at++) row[columns[at] as string] = cells[at];
  return row as never;
}

function createTx(now: number, signals: Set<string>): Tx {
  return {
    dialect: "sqlite",
    now,
    async query({ sql, values }) {
      const { statement, columns } = prepare(sql);
      if (columns) return (statement.all(values) as unknown[][]).map((cells) => named(columns, cells));
      statement.run(values);
      return [];
    },
    async forRows({ sqlite, fields }, rows) {
      if (rows.length === 0) return [];
      const { statement, columns } = prepare(sqlite);
      const found: never[] = [];
      for (const row of rows) {
        const values = fields.map((field) => row[field] ?? null);
        if (!columns) {
          statement.run(values);
          continue;
        }
        const cells = statement.get(values) as unknown[] | undefined;
        if (cells) found.push(named(columns, cells));
      }
      return found;
    },
    signal: (key) => void signals.add(key),
  };
}

async function commit(jobs: WriteJob[]): Promise<Committed> {
  const signals = new Set<string>();
  const db = open();
  db.exec("begin immediate");
  try {
    const [sample, sampledAt] = [takeSample(Date.now()), monotonicMs()];
    const { now, committed } = await clock.read(createTx(0, signals), sample);
    const outputs = await runWrites(createTx(now, signals), jobs);
    db.exec("commit");
    committed();
    idle = idle?.refresh() ?? setTimeout(emptyLog, IDLE_CHECKPOINT_MS).unref();
    return { outputs, signals: [...signals], clockOffsetMs: now - sampledAt };
  } catch (error) {
    if (db.inTransaction) db.exec("rollback");
    // A statement that failed may not have been reset.
    statements.clear();
    throw error;
  }
}

/** The write-ahead log still holds the old pages of erased fields. */
function emptyLog(): void {
  try {
    database?.exec("pragma busy_timeout = 0; pragma wal_checkpoint(truncate)");
  } catch {
    // A full disk or a running search: the next quiet moment tries again.
  } finally {
    database?.exec("pragma busy_timeout = 5000");
  }
}

function kindOf(error: unknown): FailureKind {
  if (error instanceof UserError) return "refused";
  const code = String((error as { code?: string }).code);
  if (code === "SQLITE_IOERR_FSYNC") return "in_doubt";
  return /^(SQLITE_(FULL|IOERR|BUSY|CANTOPEN|READONLY|NOMEM|CORRUPT|NOTADB)|E[A-Z]+$)/.test(code)
    ? "unavailable"
    : "fault";
}

// No operation waits on anything but microtasks, so each message is handled whole before the next.
port.on("message", async ({ id, task }: Request) => {
  if (!task) {
    if (role === "writer") emptyLog();
    database?.close();
    process.exit();
  }
  try {
    const output = await ("jobs" in task
      ? commit(task.jobs)
      : runRead(createTx(task.now, new Set()), task.name, task.input));
    port.postMessage({ id, output } satisfies Reply);
  } catch (error) {
    port.postMessage({ id, error: { kind: kindOf(error), message: messageOf(error) } } satisfies Reply);
  }
});
