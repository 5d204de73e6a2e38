import { createRequire } from "node:module";
import { Worker, type WorkerOptions } from "node:worker_threads";

/** Starts a worker from its path under src/. A worker always runs built code, even if its parent is source. */
export function startWorker(path: string, options?: WorkerOptions): Worker {
  return new Worker(createRequire(import.meta.url).resolve(`#built/${path}`), options);
}
