import type { Worker } from "node:worker_threads";
import { startWorker } from "../../base/worker.js";
import type { FileReply, FileRequest, Files } from "./file-worker.js";

type Args<Method> = Method extends (...args: infer A) => unknown ? A : never;
type Result<Method> = Method extends (...args: never[]) => infer R ? R : never;

/** A file that lives in the worker. Calls run in the order in which they were made. */
export interface FileClient<File> {
  call<Name extends keyof File & string>(method: Name, ...args: Args<File[Name]>): Promise<Result<File[Name]>>;
  close(): Promise<void>;
}

// One worker serves every open file, since a thread costs about 10 MB.
let worker: Worker | undefined;
let lastId = 0;
const handles = new Set<number>();
const waiting = new Map<number, (reply: FileReply) => void>();

export function connectToFile<Kind extends keyof Files>(kind: Kind, path: string): FileClient<Files[Kind]> {
  const handle = ++lastId;
  handles.add(handle);
  return {
    async call(method, ...args) {
      if (!handles.has(handle)) throw new Error("the store is closed");
      return (await send({ id: ++lastId, handle, kind, path, method, args })) as never;
    },
    async close() {
      if (!handles.delete(handle)) return;
      // Everything is committed by now, so a failure to tidy up loses nothing.
      await send({ id: ++lastId, handle, kind, path, method: "close", args: [] }).catch(() => {});
      if (handles.size > 0 || waiting.size > 0) return;
      const idle = worker;
      worker = undefined;
      await idle?.terminate();
    },
  };
}

function send(request: FileRequest): Promise<unknown> {
  return new Promise((resolve, reject) => {
    worker ??= start();
    worker.postMessage(request);
    worker.ref();
    waiting.set(request.id, (reply) => {
      waiting.delete(request.id);
      if (waiting.size === 0) worker?.unref();
      if ("failure" in reply) reject(new Error(reply.failure));
      else resolve(reply.value);
    });
  });
}

function start(): Worker {
  return startWorker("stores/embedded/file-worker.js", { execArgv: [] })
    .on("message", (reply: FileReply) => waiting.get(reply.id)?.(reply))
    .on("error", (error) => {
      worker = undefined;
      for (const [id, settle] of waiting) settle({ id, failure: error.message });
    });
}
