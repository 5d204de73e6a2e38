import type { Keys } from "../../access/keys.js";
import type { Principal } from "../../access/principal.js";
import { subjectKey } from "../../access/subjects.js";
import { checkId } from "../../base/payloads.js";
import type { CallStore } from "../../stores/ledger/ledger.js";
import { holdsCall } from "../delivery/callbacks.js";
import type { Call, Ties } from "../model/call.js";

export interface TieParts {
  ledger: CallStore;
  keys: Keys;
}

/** A request's own subject and session, or else those of the call from inside which it is made. */
export function tiesOf(
  { keys }: Pick<TieParts, "keys">,
  tenant: string,
  { subject, sessionId }: { subject?: string; sessionId?: string },
  parent: Call | undefined,
): Ties {
  return {
    subject: subject ? subjectKey(keys, tenant, subject) : parent?.terms.subject,
    sessionId: sessionId ?? parent?.sessionId,
  };
}

/** For context and events. A parent that the agent no longer holds gives nothing, and is no reason to refuse them. */
export async function findTies(
  parts: TieParts,
  principal: Principal,
  { subject, parentCallId: callId }: { subject: string; parentCallId: string },
): Promise<Ties> {
  checkId("subject", subject);
  const parent = callId ? await parts.ledger.getCall({ callId, content: "small" }) : undefined;
  return tiesOf(parts, principal.tenant, { subject }, parent && holdsCall(principal, parent) ? parent : undefined);
}
