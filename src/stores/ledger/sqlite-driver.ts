import { once } from "node:events";
import { startWorker } from "../../base/worker.js";
import { type Committed, type Driver, DriverError, monotonicMs } from "./driver.js";
import { SEARCHES } from "./operations.js";
import type { Reply, Request, Task } from "./sqlite-worker.js";

interface Connection {
  send(task: Task): Promise<unknown>;
  close(): Promise<void>;
}

/** SQLite blocks its thread, so one worker writes and looks up, and a second, started on demand, searches. */
export function createSqliteDriver(file: string): Driver {
  const writer = connect(file, "writer");
  const searcher = connect(file, "searcher");
  let clockOffsetMs = Date.now() - monotonicMs();
  const now = (): number => Math.ceil(clockOffsetMs + monotonicMs());
  return {
    async commit(jobs) {
      const committed = (await writer.send({ jobs })) as Committed;
      clockOffsetMs = committed.clockOffsetMs;
      return committed;
    },
    read: (name, input) => (name in SEARCHES ? searcher : writer).send({ name, input, now: now() }),
    now,
    listen: () => {},
    async close() {
      await searcher.close();
      await writer.close();
    },
  };
}

function connect(file: string, role: "writer" | "searcher"): Connection {
  const pending = new Map<number, { resolve(output: unknown): void; reject(error: Error): void }>();
  let worker: ReturnType<typeof startWorker> | undefined;
  let nextId = 0;
  let closed = false;

  function start(): ReturnType<typeof startWorker> {
    let failure: unknown;
    return startWorker("stores/ledger/sqlite-worker.js", { workerData: { file, role } })
      .on("message", ({ id, output, error }: Reply) => {
        const request = pending.get(id);
        pending.delete(id);
        if (error) request?.reject(new DriverError(error.kind, error.message));
        else request?.resolve(output);
      })
      .on("error", (error) => {
        failure = error;
      })
      .on("exit", () => {
        worker = undefined;
        const error = new DriverError("in_doubt", "the SQLite worker stopped", { cause: failure });
        for (const request of pending.values()) request.reject(error);
        pending.clear();
      });
  }

  return {
    send: (task) =>
      new Promise((resolve, reject) => {
        if (closed) return reject(new DriverError("unavailable", "the Ledger is closed"));
        worker ??= start();
        pending.set(++nextId, { resolve, reject });
        worker.postMessage({ id: nextId, task } satisfies Request);
      }),
    async close() {
      closed = true;
      if (!worker) return;
      worker.postMessage({ id: 0 } satisfies Request);
      await once(worker, "exit");
    },
  };
}
