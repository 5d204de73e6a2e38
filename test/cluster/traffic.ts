import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Agent, Answer } from "../support/reach.js";
import { outcome } from "./support.js";

/** One call as its client saw it. */
export interface Sent {
  id: string;
  capability: string;
  /** The fault under which it was first sent. */
  phase: string;
  /** Some send of it got no answer, or `acceptance_unknown`. */
  doubted: boolean;
  /** The first answer that was a receipt or a plain refusal, and the replica that gave it. */
  answer: Answer;
  replica: number;
}

export interface Traffic {
  history: Sent[];
  /** Causes a fault, and waits until new calls to every capability succeed again on every replica. */
  survive(phase: string, fault: () => Promise<unknown>): Promise<void>;
  /** Resolves once a call first sent from now on has had that outcome. */
  sees(expected: string): Promise<void>;
  stop(): Promise<void>;
}

/** Steady Invokes and dispatches at each replica. A send in doubt is repeated, with its id, at the next replica. */
export function startTraffic(replicas: Agent[], capabilities: string[]): Traffic {
  const history: Sent[] = [];
  let phase = "calm";
  let sent = 0;
  let stopped = false;

  async function send(first: number, capability: string, path: string): Promise<Sent> {
    const call = { id: `${sent++}`, capability, phase };
    const request = { capability, params: { id: call.id }, request_id: call.id, timeout_ms: 2000 };
    for (let tries = 0; ; tries++) {
      const replica = (first + tries) % replicas.length;
      const answer = await replicas[replica]?.post(path, request).catch(() => undefined);
      if (answer && outcome(answer) !== "acceptance_unknown") return { ...call, doubted: tries > 0, answer, replica };
      await sleep(20);
    }
  }

  const clients = replicas.flatMap((_, replica) =>
    capabilities.flatMap((capability) =>
      ["/v1/invoke", "/v1/dispatch"].map(async (path) => {
        while (!stopped) {
          history.push(await send(replica, capability, path));
          await sleep(160);
        }
      }),
    ),
  );

  function since(expected: string): () => Sent[] {
    const first = sent;
    return () => history.filter(({ id, answer }) => Number(id) >= first && outcome(answer) === expected);
  }

  return {
    history,
    async survive(name, fault) {
      phase = name;
      await fault();
      const successes = since("success");
      await expect
        .poll(() => new Set(successes().map(({ replica, capability }) => `${replica} ${capability}`)).size, {
          timeout: 90_000,
        })
        .toBe(replicas.length * capabilities.length);
    },
    sees: (expected) => expect.poll(since(expected)).not.toEqual([]),
    async stop() {
      stopped = true;
      await Promise.all(clients);
    },
  };
}
