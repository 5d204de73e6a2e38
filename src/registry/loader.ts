import { on } from "node:events";
import { setImmediate } from "node:timers/promises";
import type { Worker } from "node:worker_threads";
import { denial, type Principal } from "../access/principal.js";
import { type Reason, Refusal, type RefusalDetails } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { tooLarge } from "../base/payloads.js";
import { startWorker } from "../base/worker.js";
import { loadFiles } from "../declarations/load.js";
import type { Declaration, LoadedFiles, SourceFile } from "../declarations/types.js";
import { type Asker, FairTurns } from "./fair-turns.js";

/** What the worker posts. Declarations come in pieces, so that the main thread can take them in turns. */
export type LoaderMessage =
  | { read: number }
  | { declarationsJson: string }
  | ({ done: true } & Omit<LoadedFiles, "declarations">)
  | { reason: Reason; message: string; details: RefusalDetails };

export interface LoadSourcesOptions {
  /** The tenant and agent whose turn the load uses. */
  asker?: Asker;
  signal?: AbortSignal;
  /** In characters. */
  onProgress?(done: number, total: number): void;
}

const MiB = 1024 * 1024;
const INLINE_BYTES = 16 * 1024;
const UNGRANTED_CHARACTERS = 1024;
const SMALL_BYTES = MiB;
const IDLE_MS = 60_000;
/** A worker's heap, in MiB: a base, and so much for each MiB of files. */
const HEAP = { base: 96, perMiB: 16, most: 512 };

// Small loads have workers of their own, so that no registration waits for a large apply.
const turns = { small: new FairTurns(2), large: new FairTurns(2) };
/** Starting a worker costs more than a small load, so one is kept for a while. */
let idle: { worker: Worker; timer: NodeJS.Timeout } | undefined;

/** Loads an agent's files. One that may provide nothing is refused before they cost anything. */
export async function loadFor(
  principal: Principal,
  files: SourceFile[],
  limits: Limits,
  options: Omit<LoadSourcesOptions, "asker"> = {},
): Promise<LoadedFiles> {
  if (principal.admin || principal.provide.length > 0)
    return loadSources(files, limits, { ...options, asker: principal });
  // A few lines are still read, so that the refusal can name the grant that is missing, and since a Link that only
  // calls registers an empty list.
  const isShort = files.length === 1 && (files[0] as SourceFile).text.length <= UNGRANTED_CHARACTERS;
  const loaded = isShort && (await loadSources(files, limits).catch(() => undefined));
  if (!loaded) throw denial(principal, "declare anything", ["--provide", "NAME"]);
  return loaded;
}

/** Loads declarations. All but small files are read in a worker with a bounded heap, so that calls go on meanwhile. */
export async function loadSources(
  files: SourceFile[],
  limits: Limits,
  { asker = { tenant: "", agent: "" }, signal, onProgress }: LoadSourcesOptions = {},
): Promise<LoadedFiles> {
  const bytes = files.reduce((sum, file) => sum + Buffer.byteLength(file.text), 0);
  if (bytes > limits.apply_bytes) throw tooLarge("the files", bytes, limits, "apply_bytes");
  const options = { maxDeclarationBytes: limits.declaration_bytes };
  if (bytes <= INLINE_BYTES) return loadFiles(files, options);
  const characters = files.reduce((sum, file) => sum + file.text.length, 0);
  onProgress?.(0, characters);
  const isSmall = bytes <= SMALL_BYTES;
  const heapMb = Math.ceil(Math.min(HEAP.most, HEAP.base + (HEAP.perMiB * Math.max(bytes, SMALL_BYTES)) / MiB));

  return turns[isSmall ? "small" : "large"].run(asker, signal, async () => {
    const worker =
      (isSmall ? takeIdleWorker() : undefined) ??
      startWorker("registry/loader-worker.js", { resourceLimits: { maxOldGenerationSizeMb: heapMb } });
    worker.postMessage({ files, options });
    let answered = false;
    const pieces: Declaration[][] = [];
    try {
      for await (const [message] of on(worker, "message", { signal, close: ["exit"] }) as AsyncIterable<
        [LoaderMessage]
      >) {
        answered = "reason" in message || "done" in message;
        if ("reason" in message) throw new Refusal(message.reason, message.message, message.details);
        if ("done" in message)
          return { declarations: pieces.flat(), policy: message.policy, overlays: message.overlays };
        if ("read" in message) onProgress?.(message.read, characters);
        else await setImmediate(pieces.push(JSON.parse(message.declarationsJson)));
      }
      throw new Error("The worker that reads declarations ended without an answer.");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
      const advice = "Apply them in parts, or write each declaration as a document or a JSON line of its own.";
      throw new Refusal("too_large", `Reading these files takes more than ${heapMb} MiB of memory. ${advice}`);
    } finally {
      if (isSmall && answered && !idle) keepIdle(worker);
      else await worker.terminate();
    }
  });
}

function keepIdle(worker: Worker): void {
  worker.unref();
  idle = { worker, timer: setTimeout(() => takeIdleWorker()?.terminate(), IDLE_MS).unref() };
}

function takeIdleWorker(): Worker | undefined {
  const { worker, timer } = idle ?? {};
  clearTimeout(timer);
  idle = undefined;
  worker?.ref();
  return worker;
}
