// An agent that dials in. Its handlers hold no deduplication code.
import { setTimeout as sleep } from "node:timers/promises";
import { HandlerError, ReachClient } from "../../../dist/src/sdk/index.js";
import { openLog } from "../history.js";
import { DIALLED, type Work } from "../workload.js";

const { url, token, file } = JSON.parse(process.argv[2] as string);
const reach = new ReachClient({ url, token });
const log = openLog(file);

await Promise.all(
  DIALLED.map((declaration) =>
    reach.provide(declaration, async ({ params, attempt, signal }) => {
      const { id, workMs, stumbles } = params as unknown as Work;
      await sleep(workMs, undefined, { signal });
      log({ kind: "effect", id, idempotent: declaration.idempotent });
      if (stumbles && attempt === 1) throw new HandlerError("Stumbled", { reason: "stumbled", retryable: true });
      return { id };
    }),
  ),
);
console.log("ready");
