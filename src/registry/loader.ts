import { once } from "node:events";
import { type Reason, Refusal, type RefusalDetails } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { tooLarge } from "../base/payloads.js";
import { startWorker } from "../base/worker.js";
import { loadFiles } from "../declarations/load.js";
import type { LoadedFiles, SourceFile } from "../declarations/types.js";

export type LoaderReply = { json: string } | { reason: Reason; message: string; details: RefusalDetails };

const INLINE_BYTES = 16 * 1024;

let lastLoad: Promise<unknown> = Promise.resolve();

/** Loads declarations. Large files are read in a worker, one load at a time, so that calls go on meanwhile. */
export async function loadSources(files: SourceFile[], limits: Limits, signal?: AbortSignal): Promise<LoadedFiles> {
  const bytes = files.reduce((sum, file) => sum + Buffer.byteLength(file.text), 0);
  if (bytes > limits.apply_bytes) throw tooLarge("the files", bytes, limits, "apply_bytes");
  const options = { maxDeclarationBytes: limits.declaration_bytes };
  if (bytes <= INLINE_BYTES) return loadFiles(files, options);
  const load = lastLoad.then(() => {
    signal?.throwIfAborted();
    return once(startWorker("registry/loader-worker.js", { workerData: { files, options } }), "message");
  });
  lastLoad = load.catch(() => {});
  const [reply] = (await load) as [LoaderReply];
  if ("json" in reply) return JSON.parse(reply.json);
  throw new Refusal(reply.reason, reply.message, reply.details);
}
