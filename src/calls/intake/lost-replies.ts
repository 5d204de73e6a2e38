import type { Keys } from "../../access/keys.js";
import type { Principal } from "../../access/principal.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { CallStore, LostReplyStore } from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Call } from "../model/call.js";
import { type CallRequest, hashRequest } from "./request.js";

// An MCP client whose connection breaks must send its request again as a new one, and few clients give a request_id. So
// when a write's connection closes before the answer, Reach remembers the request_id that it generated, and uses it for
// the next identical request.

export interface LostReplyParts {
  ledger: CallStore & LostReplyStore;
  catalogue: Catalogue;
  keys: Keys;
  log: Logger;
}

const ownerOf = ({ tenant, agent }: Principal): string => `${tenant}/${agent}`;

const keyOf = ({ keys }: LostReplyParts, principal: Principal, request: CallRequest) => ({
  owner: ownerOf(principal),
  payloadHash: keys.pseudonym(`lost/${hashRequest(request)}`),
});

export function isRead({ catalogue }: LostReplyParts, { tenant }: Principal, capability: string | undefined): boolean {
  return capability !== undefined && catalogue.get(tenant, capability)?.record.spec.effect === "read";
}

/** The same request's earlier id, if its reply was lost, with its call unless that is still to be accepted. */
export async function takeLostReply(
  parts: LostReplyParts,
  principal: Principal,
  request: CallRequest,
): Promise<{ requestId: string; call?: Call } | undefined> {
  const { ledger } = parts;
  if (!(await ledger.hasLostReplies(ownerOf(principal)))) return undefined;
  const requestId = await ledger.takeLostReply(keyOf(parts, principal, request));
  if (requestId === undefined) return undefined;
  const { tenant, agent: caller } = principal;
  const call = await ledger.getCall({ tenant, caller, requestId, content: "small" }).catch(() => undefined);
  // An intent may have led to a read, and a caller that cancelled a call and asks again means a new one.
  const isOver = call && (call.status === "cancelled" || isRead(parts, principal, call.capability));
  return isOver ? undefined : { requestId, call };
}

export function noteLostReply(parts: LostReplyParts, principal: Principal, request: CallRequest): void {
  const requestId = request.requestId as string;
  parts.ledger.noteLostReply({ ...keyOf(parts, principal, request), requestId }).catch((err) => {
    parts.log.warn({ err, request_id: requestId }, "a lost reply was not noted; a resend will be a new call");
  });
}
