import { once } from "node:events";
import { pause } from "../../../base/time.js";
import { startWorker } from "../../../base/worker.js";
import { type Driver, DriverError, type Write, type Written } from "../driver.js";
import type { Sql } from "../sql.js";
import type { Statement } from "./connection.js";
import type { PlainWrite, Reply, Request, Task } from "./ledger-worker.js";

interface Thread {
  send(task: Task): Promise<unknown>;
  close(): Promise<void>;
}

/** Their answers come back as one message, which may hold that many large results. */
const MAX_READS_A_MESSAGE = 16;
const LOG_WAIT_MS = 10_000;

const plain = ({ sql, values }: Sql): Statement => ({ text: sql, values });

function plainWrite({ condition, statements, call }: Write): PlainWrite {
  return statements ? { condition: condition && plain(condition), statements: statements.map(plain), call } : { call };
}

/** SQLite blocks its thread, so one worker writes and looks up, and a second, started on demand, searches. */
export function createSqliteDriver(file: string): Driver {
  const writer = startThread(file, "writer");
  const searcher = startThread(file, "searcher");
  return {
    dialect: "sqlite",
    commit: (group, time) => writer.send({ group: group.map(plainWrite), time }) as Promise<(Written | undefined)[]>,
    read: (statements, kind) =>
      (kind === "search" ? searcher : writer).send({ reads: statements.map(plain) }) as Promise<unknown[][]>,
    // There is one writer, so numbers are committed in their order.
    settledSeq: async () => Number.MAX_SAFE_INTEGER,
    async migrate(condition, statements) {
      await writer.send({ group: [plainWrite({ condition, statements })] });
    },
    async wipeFreeSpace(page) {
      const next = (await writer.send({ wipeFrom: page })) as number | undefined;
      if (next) return next;
      // A search or a backup that is under way may still need the log's old pages.
      for (const until = performance.now() + LOG_WAIT_MS; !(await writer.send({ emptyLog: true })); await pause(20)) {
        if (performance.now() > until)
          throw new DriverError(
            "refused",
            "ledger.db-wal holds them while a reader, such as a backup, runs. Erase again",
          );
      }
      return undefined;
    },
    async prepare() {},
    isSafeFromFailover: () => true,
    broadcast() {},
    listen() {},
    async close() {
      await searcher.close();
      await writer.close();
    },
  };
}

function startThread(file: string, role: "writer" | "searcher"): Thread {
  const pending = new Map<number, { task: Task; resolve(output: unknown): void; reject(error: Error): void }>();
  let worker: ReturnType<typeof startWorker> | undefined;
  const reads: Request[] = [];
  let nextId = 0;
  let closed = false;

  function start(): ReturnType<typeof startWorker> {
    let cause: unknown;
    return startWorker("stores/ledger/sqlite/ledger-worker.js", { workerData: { file, role } })
      .on("message", (replies: Reply[]) => {
        for (const { id, output, error } of replies) {
          const request = pending.get(id);
          pending.delete(id);
          if (error) request?.reject(new DriverError(error.kind, error.message));
          else request?.resolve(output);
        }
      })
      .on("error", (error) => {
        cause = error;
      })
      .on("exit", () => {
        worker = undefined;
        for (const { task, reject } of pending.values())
          reject(new DriverError("group" in task ? "in_doubt" : "unavailable", "the SQLite worker stopped", { cause }));
        pending.clear();
      });
  }

  function post(requests: Request[]): void {
    worker ??= start();
    worker.postMessage(requests);
  }

  function postReads(): void {
    while (reads.length > 0) post(reads.splice(0, MAX_READS_A_MESSAGE));
  }

  return {
    send: (task) =>
      new Promise((resolve, reject) => {
        if (closed) return reject(new DriverError("unavailable", "the Ledger is closed"));
        pending.set(++nextId, { task, resolve, reject });
        // Waking a thread costs more than most reads, so those of one turn of the event loop go together.
        if ("group" in task) post([{ id: nextId, task }]);
        else if (reads.push({ id: nextId, task }) === 1) setImmediate(postReads);
      }),
    async close() {
      closed = true;
      postReads();
      if (!worker) return;
      post([{ id: 0 }]);
      await once(worker, "exit");
    },
  };
}
