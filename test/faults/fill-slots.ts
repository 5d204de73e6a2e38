import type { TestReach } from "../support/reach.js";
import type { History, Log } from "./history.js";
import { CALLER_RIGHTS, type Network } from "./network.js";
import { untilNone } from "./until.js";
import { COST, DIALLED, ENDPOINTS } from "./workload.js";

/**
 * Fills every offer's slots with calls that their providers hold, sends one more, and releases them all. No caller may
 * take all of an offer's slots, so one agent after another takes half of those that are left.
 */
export async function fillSlots(network: Network, log: Log, readHistory: () => History): Promise<void> {
  const offers = [...DIALLED, ...ENDPOINTS].map(({ name, max_concurrency }) => ({ name, free: max_concurrency }));
  for (const { name, free } of offers) log({ kind: "limit", capability: name, limit: free });
  const awaited = new Set<string>();
  let read = readHistory().length;

  function countAwaited(): number {
    const history = readHistory();
    for (const entry of history.slice(read)) if (entry.kind === "held") awaited.delete(entry.id);
    read = history.length;
    return awaited.size;
  }

  for (let wave = 0; offers.some(({ free }) => free >= 0); wave++) {
    const replica = network.replicas[wave % network.replicas.length] as TestReach;
    const { client } = await replica.agent(`holder-${wave}`, CALLER_RIGHTS);
    const sends = offers.flatMap((offer) =>
      Array.from({ length: offer.free < 0 ? 0 : Math.max(1, offer.free >> 1) }, () => {
        const id = `hold/${offer.name}/${offer.free}`;
        if (offer.free-- > 0) awaited.add(id);
        log({ kind: "send", id });
        const params = { id, workMs: 0, cost: COST, holds: true };
        return client.dispatch({ capability: offer.name, requestId: id, params });
      }),
    );
    await Promise.all(sends);
    if (!(await untilNone(countAwaited, 25))) break;
  }
  log({ kind: "released" });
  network.release();
}
