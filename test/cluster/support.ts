import { setTimeout as sleep } from "node:timers/promises";
import type { Agent, Answer, TestReach } from "../support/reach.js";

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** The receipt's status, or the refusal's reason. */
export const outcome = ({ body }: Answer): string => body.status ?? body.error.reason;

export const readiness = async (replica: TestReach) => (await replica.operator.get("/readyz")).status;

export const statusOf = async (agent: Agent, requestId: string) => outcome(await agent.get(`/v1/calls/${requestId}`));

/**
 * Whether a replica shows a change within a second. A second on the clock proves nothing on a machine that stalls, so
 * the replica is late only when it has also had the time to give 40 outdated answers.
 */
export async function showsWithinASecond(shows: () => Promise<boolean>): Promise<boolean> {
  const changedAt = performance.now();
  for (let outdated = 0; ; outdated++) {
    const askedAt = performance.now();
    if (await shows()) return true;
    if (askedAt - changedAt > 1000 && outdated >= 40) return false;
    await sleep(10);
  }
}
