import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { followLog, type Of, openLog } from "../history.js";
import { CHECKED, COST, type Work } from "../workload.js";

export interface WorkSettings {
  file: string;
  /** The log that all providers share for offers with a check. The first entry under a key there has taken it. */
  journal: string;
  /** Held calls end once this file exists. */
  release: string;
}

export interface Attempt {
  offer: { name: string; idempotent: boolean };
  callId: string;
  attempt: number;
  signal?: AbortSignal;
  /** Moves the attempt's deadline on. */
  keepAlive?(): unknown;
}

/** How an attempt ended, in the form of a check's answer. */
export type Answer =
  | { status: "success"; content: { id: string }; cost?: string }
  | { status: "failed"; error: { reason: string; message: string } }
  | { status: "never_ran" };

export interface Worker {
  /** Does the work and logs its effect. Nothing but a check stops it, so whatever Reach repeats is done twice. */
  perform(work: Work, attempt: Attempt): Promise<Answer>;
  check(asked: { callId: string; attempt: number }): Answer | { status: "running" };
}

function answerOf({ id, cost, stumbled }: Pick<Of<"effect">, "id" | "cost" | "stumbled">): Answer {
  if (stumbled) return { status: "failed", error: { reason: "stumbled", message: "Stumbled" } };
  return { status: "success", content: { id }, cost: cost === COST ? undefined : cost };
}

export function createWorker({ file, journal, release }: WorkSettings): Worker {
  const [log, logShared, readShared] = [openLog(file), openLog(journal), followLog(journal)];
  const answers = new Map<string, Answer>();
  const atWork = new Set<string>();

  function answerUnder(key: string): Answer {
    for (const entry of readShared() as Of<"effect" | "shutOut">[]) {
      if (!answers.has(entry.key as string))
        answers.set(entry.key as string, entry.kind === "effect" ? answerOf(entry) : { status: "never_ran" });
    }
    return answers.get(key) as Answer;
  }

  return {
    async perform({ id, workMs, cost, stumbles, holds }, { offer, callId, attempt, signal, keepAlive }) {
      const [key, from] = [`${callId}/${attempt}`, Date.now()];
      atWork.add(key);
      if (holds) log({ kind: "held", capability: offer.name, id });
      for (let waits = 1; holds && !existsSync(release); waits++) {
        await sleep(250);
        if (waits % 6 === 0) keepAlive?.();
      }
      await sleep(workMs);
      atWork.delete(key);
      signal?.throwIfAborted();
      const stumbled = stumbles && attempt === 1 ? true : undefined;
      const effect = { kind: "effect", id, idempotent: offer.idempotent, attempt, from, cost, stumbled } as const;
      if (!CHECKED.includes(offer.name)) {
        log(effect);
        return answerOf(effect);
      }
      logShared({ ...effect, key });
      return answerUnder(key);
    },
    check({ callId, attempt }) {
      const key = `${callId}/${attempt}`;
      if (atWork.has(key)) return { status: "running" };
      if (!answerUnder(key)) logShared({ kind: "shutOut", key });
      return answerUnder(key);
    },
  };
}
