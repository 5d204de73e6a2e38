// A slow agent that dials in to Reach, so it needs no port of its own. It stands in for one backed by a model.
import { setTimeout as sleep } from "node:timers/promises";
import { ReachClient } from "agent-reach";

const provider = await new ReachClient().provide(
  {
    name: "copy.write",
    description: "Write the advertising text for a product",
    // It only returns a text, so a wrong call changes nothing.
    effect: "read",
    example_queries: ["come up with a slogan for this product", "给新品写一段宣传文案"],
    input_schema: { product: "string" },
    // Writing a text twice does no harm, so Reach may try again if this process dies in mid-call.
    idempotent: true,
    // Each report of progress starts this time anew.
    timeout_ms: 3000,
  },
  async ({ params, progress, signal }) => {
    const steps = ["reading the brief", "drafting", "polishing"];
    for (const [done, step] of steps.entries()) {
      await progress(step, done / steps.length);
      await sleep(600, undefined, { signal });
    }
    return { text: `${params.product}: worth slowing down for.` };
  },
  // It writes one text at a time; the rest wait in Reach's queue.
  { concurrency: 1 },
);
console.log("The copywriter is taking calls");
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => provider.close());
