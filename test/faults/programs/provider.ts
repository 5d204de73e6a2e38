// An agent that dials in.
import { HandlerError, ReachClient } from "../../../dist/src/sdk/index.js";
import { COST, DIALLED, type Work } from "../workload.js";
import { createWorker } from "./work.js";

const { url, token, ...settings } = JSON.parse(process.argv[2] as string);
const reach = new ReachClient({ url, token });
const perform = createWorker(settings);

await Promise.all(
  DIALLED.map((offer) =>
    reach.provide(
      offer,
      async ({ params, attempt, signal, progress, setCost }) => {
        const work = params as unknown as Work;
        await perform(work, { offer, number: attempt, signal, keepAlive: () => progress("Held") });
        if (work.stumbles && attempt === 1) throw new HandlerError("Stumbled", { reason: "stumbled", retryable: true });
        if (work.cost !== COST) setCost(work.cost);
        return { id: work.id };
      },
      // More than the offer's, so that only Reach keeps to `max_concurrency`.
      { concurrency: 2 * offer.max_concurrency },
    ),
  ),
);
console.log("ready");
