import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Agent, Answer, TestReach } from "../support/reach.js";

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** The receipt's status, or the refusal's reason. */
export const outcome = ({ body }: Answer): string => body.status ?? body.error.reason;

export const readiness = async (replica: TestReach) => (await replica.operator.get("/readyz")).status;

export const statusOf = async (agent: Agent, requestId: string) => outcome(await agent.get(`/v1/calls/${requestId}`));

export function reconfigure(
  replica: TestReach,
  change: (config: ReturnType<typeof JSON.parse>) => void,
): Promise<void> {
  const config = JSON.parse(readFileSync(replica.configFile, "utf8"));
  change(config);
  writeFileSync(replica.configFile, JSON.stringify(config));
  const reloads = () => replica.output().split("reloaded the configuration").length;
  const before = reloads();
  replica.signal("SIGHUP");
  return expect.poll(reloads).toBeGreaterThan(before);
}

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
