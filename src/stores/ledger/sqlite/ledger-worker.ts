import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../../../base/errors.js";
import type { CallWrite } from "../call-writes.js";
import { DriverError, type FailureKind, type WriteTime, type Written } from "../driver.js";
import { CallWriter } from "./call-writer.js";
import { Connection, type Statement } from "./connection.js";
import { Wiper } from "./wipe.js";

export interface PlainWrite {
  condition?: Statement;
  statements?: Statement[];
  call?: CallWrite;
}

/** A group with no time is a step of a migration. */
export type Task =
  { group: PlainWrite[]; time?: WriteTime } | { reads: Statement[] } | { wipeFrom: number } | { emptyLog: true };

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
const CALL_ORDER = ["move", "accept", "claim"] as const;

const { file, role } = workerData as { file: string; role: "writer" | "searcher" };
const port = parentPort as MessagePort;
let opened: Connection | undefined;
let wiper: Wiper | undefined;
let idle: NodeJS.Timeout | undefined;

function commit(connection: Connection, group: PlainWrite[], time: WriteTime | undefined): (Written | undefined)[] {
  const at = time?.now ?? 0;
  if (time && time.stepped !== (connection.row("select value from marks where name = 'clock/stepped'", [])?.[0] ?? 0))
    throw new DriverError("stale", "the Ledger's time has changed");
  const written = group.map(({ condition, statements = [] }): Written | undefined => {
    if (condition && connection.execute({ ...condition, text: `select 1 where ${condition.text}` }).count === 0)
      return undefined;
    return { at, results: statements.map((statement) => connection.execute(statement)) };
  });
  const calls = new CallWriter(connection, at);
  for (const type of CALL_ORDER) {
    for (const [index, { call }] of group.entries()) {
      const answer = written[index];
      if (answer && call?.type === type) answer.call = calls.write(call);
    }
  }
  calls.finish();
  return written;
}

function perform(task: Task): unknown {
  opened ??= new Connection(file, role);
  const connection = opened;
  if ("reads" in task) return task.reads.map((statement) => connection.execute(statement).rows);
  if ("wipeFrom" in task) {
    wiper ??= new Wiper(connection, file);
    return wiper.step(task.wipeFrom);
  }
  if ("emptyLog" in task) return emptyLog();
  wiper?.noteChanges();
  // A migration sorts whole tables, which may not fit in memory.
  if (!task.time) connection.database.exec("pragma temp_store = file");
  const written = connection.transaction(() => commit(connection, task.group, task.time));
  if (!task.time) connection.database.exec("pragma temp_store = memory");
  idle = idle?.refresh() ?? setTimeout(emptyLog, IDLE_CHECKPOINT_MS).unref();
  return written;
}

/** The write-ahead log still holds the old pages of erased fields. False: it could not be emptied now. */
function emptyLog(): boolean {
  try {
    wiper?.noteChanges();
    opened?.database.exec("pragma busy_timeout = 0");
    const [outcome] = opened?.execute({ text: "pragma wal_checkpoint(truncate)", values: [] }).rows ?? [];
    return (outcome as { busy: number } | undefined)?.busy === 0;
  } catch {
    // A full disk or a running search: the next quiet moment tries again.
    return false;
  } finally {
    opened?.database.exec("pragma busy_timeout = 5000");
  }
}

function kindOf(error: unknown): FailureKind {
  if (error instanceof DriverError) return error.kind;
  const code = String((error as { code?: string }).code);
  if (code === "SQLITE_IOERR_FSYNC") return "in_doubt";
  return /^(SQLITE_(FULL|IOERR|BUSY|CANTOPEN|READONLY|NOMEM|CORRUPT|NOTADB)|E[A-Z]+$)/.test(code)
    ? "unavailable"
    : "fault";
}

function answer({ id, task }: Request): Reply {
  if (!task) {
    if (role === "writer") emptyLog();
    opened?.database.close();
    process.exit();
  }
  try {
    return { id, output: perform(task) };
  } catch (error) {
    return { id, error: { kind: kindOf(error), message: messageOf(error) } };
  }
}

port.on("message", (requests: Request[]) => port.postMessage(requests.map(answer)));
