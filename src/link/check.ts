import type { Check } from "../../gen/reach/v1/callback_pb.js";
import type { Adapter } from "../adapters/adapter.js";
import { askCheckEndpoint } from "../adapters/check-endpoint.js";
import type { AnswerCheck } from "../sdk/provider/check.js";
import { toResult } from "./execute.js";
import { CREDENTIAL_OWNER, type LocalOffer } from "./link-file.js";
import { ANY_HOST } from "./local-http.js";

/** Passes Reach's question on to the offer's local `check` endpoint. */
export async function checkLocally(
  { adapter, offer }: { adapter: Adapter; offer: LocalOffer | undefined },
  check: Check,
  signal: AbortSignal,
): ReturnType<AnswerCheck> {
  const endpoint = offer?.declaration.offer.check;
  if (!endpoint || endpoint === true) return undefined;
  const { callId, attempt, requestId, capability, tenant, caller, maxResultBytes } = check;
  const question = {
    ...{ callId, attempt, requestId, capability, tenant, caller, maxResultBytes },
    roles: [],
    provider: CREDENTIAL_OWNER.agent,
    hosts: ANY_HOST,
    cancelRequested: false,
  };
  const answer = await askCheckEndpoint(adapter, endpoint, question, signal);
  if (answer.kind === "none") throw new Error(answer.why);
  if (answer.kind === "ended") return toResult(answer.ending);
  if (answer.kind === "running") return "running";
  // Another Link's endpoint is on another machine, whose records this one may not share.
  return check.ownAttempt ? { outcome: "never_ran" } : undefined;
}
