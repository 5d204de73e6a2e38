// An agent that dials in.
import { HandlerError, ReachClient } from "../../../dist/src/sdk/index.js";
import { CHECKED, DIALLED, type Work } from "../workload.js";
import { createWorker } from "./work.js";

const { url, token, ...settings } = JSON.parse(process.argv[2] as string);
const reach = new ReachClient({ url, token });
const { perform, check } = createWorker(settings);

await Promise.all(
  DIALLED.map((offer) =>
    reach.provide(
      { ...offer, check: CHECKED.includes(offer.name) ? check : undefined },
      async ({ params, callId, attempt, signal, progress, setCost }) => {
        const keepAlive = (): unknown => progress("Held");
        const answer = await perform(params as unknown as Work, { offer, callId, attempt, signal, keepAlive });
        if (answer.status === "never_ran") throw new HandlerError("A check came first", { reason: "shut_out" });
        if (answer.status === "failed") throw new HandlerError("Stumbled", { reason: "stumbled", retryable: true });
        if (answer.cost) setCost(answer.cost);
        return answer.content;
      },
      // More than the offer's, so that only Reach keeps to `max_concurrency`.
      { concurrency: 2 * offer.max_concurrency },
    ),
  ),
);
console.log("ready");
