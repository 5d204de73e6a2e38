import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { openLog } from "../history.js";
import type { Work } from "../workload.js";

export interface WorkSettings {
  file: string;
  /** Held calls end once this file exists. */
  release: string;
}

export interface Attempt {
  offer: { name: string; idempotent: boolean };
  number?: number;
  signal?: AbortSignal;
  /** Moves the attempt's deadline on. */
  keepAlive?(): unknown;
}

/** Gives the function that does a call's work and logs its effect. It holds no deduplication code. */
export function createWorker({ file, release }: WorkSettings): (work: Work, attempt: Attempt) => Promise<void> {
  const log = openLog(file);
  return async ({ id, workMs, cost, holds }, { offer, number, signal, keepAlive }) => {
    const from = Date.now();
    if (holds) log({ kind: "held", capability: offer.name, id });
    for (let waits = 1; holds && !existsSync(release); waits++) {
      await sleep(200);
      if (waits % 5 === 0) keepAlive?.();
    }
    await sleep(workMs);
    signal?.throwIfAborted();
    log({ kind: "effect", id, idempotent: offer.idempotent, attempt: number, from, cost });
  };
}
