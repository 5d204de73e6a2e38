import type { Audit } from "../access/audit.js";
import type { Principal } from "../access/principal.js";
import type { RateLimit } from "../access/rate-limit.js";
import { type Reason, Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import type { Waiter } from "../calls/intake/admission.js";
import type { ClientGone, Intake } from "../calls/intake/intake.js";
import { type CallRequest, checkIds } from "../calls/intake/request.js";
import type { ShownCall } from "../calls/receipts/shown.js";
import type { Contexts } from "../context/context.js";
import type { Catalogue } from "../registry/catalogue.js";
import type { Directory } from "../stores/directory.js";
import type { CallStore } from "../stores/ledger/ledger.js";
import { isExported } from "./exported.js";

export interface InboundCall extends CallRequest {
  requestId: string;
  contextJson?: string;
  queue: boolean;
}

const DAY_MS = 24 * 3_600_000;

/** These speak only of the request, and of the schema that the peer has been shown. */
const TOLD_AS_THEY_ARE: Reason[] = [
  "invalid_params",
  "forbidden_param",
  "masked_param",
  "invalid_request",
  "too_large",
  "request_id_reused",
];

const TOLD_AS: Partial<Record<Reason, string>> = {
  no_match: "No capability of that name is exported to this network.",
  permission_denied: "A rule does not allow this call.",
  no_provider: "The capability cannot be called now. A dispatch would wait for it.",
  rate_limited: "This network is over its rate limit.",
  budget_exceeded: "A budget has been used up.",
  ticket_required: "The call needs consent. Once an approver has granted it, make it again with the same params.",
};

export interface InboundCallParts {
  ledger: CallStore;
  directory: Directory;
  catalogue: Catalogue;
  audit: Audit;
  limits: Limits;
  rateLimit: RateLimit;
  contexts: Contexts;
  intake: Intake;
}

/** Takes a peer's call in by the same way as any other. Refusals lose whatever they say of this network. */
export async function acceptInbound(
  parts: InboundCallParts,
  peer: Principal,
  call: InboundCall,
  gone: ClientGone,
  waiter: Waiter,
): Promise<ShownCall> {
  try {
    // An approval is bound to the caller and the exact params, so the ticket itself need not cross.
    const request = { ...(await toRequest(parts, peer, call)), takesGrant: true };
    return await (call.queue
      ? parts.intake.dispatch(peer, request, waiter)
      : parts.intake.invoke(peer, request, gone, waiter));
  } catch (error) {
    throw error instanceof Refusal ? discreet(error) : error;
  }
}

async function toRequest(
  parts: InboundCallParts,
  peer: Principal,
  { contextJson, ...call }: InboundCall,
): Promise<CallRequest> {
  const { tenant, agent } = peer;
  const { requestId, capability: name = "", sessionId = "", depth = 0, expiresInMs = DAY_MS } = call;
  checkIds(call);
  const first = await parts.ledger.getCall({ tenant, caller: agent, requestId, content: "small" });
  // A resend has less time left, and its context is stored already. The rest must be the same.
  if (first) return { ...call, contextRef: first.terms.contextRef, expiresInMs: first.expiresAt - first.acceptedAt };

  if (!parts.catalogue.get(tenant, name)) await parts.directory.catchUp();
  const capability = parts.catalogue.get(tenant, name);
  if (!capability || !isExported(peer, capability))
    return refuse(parts, peer, name, new Refusal("no_match", "not exported"));
  if (depth > parts.limits.call_depth) {
    const message = `Calls are nested ${depth} deep across networks. They may be calling each other in a loop.`;
    return refuse(parts, peer, name, new Refusal("invalid_request", message));
  }
  if (contextJson === undefined) return { ...call, expiresInMs };
  // Storing context is work of its own, which a peer over its limit must not be able to cause.
  parts.rateLimit(peer);
  const snapshot = { sessionId, fieldsJson: contextJson, share: ["*"], ttlMs: Math.min(expiresInMs, 7 * DAY_MS) };
  return { ...call, expiresInMs, contextRef: (await parts.contexts.put(peer, snapshot)).ref };
}

async function refuse(parts: InboundCallParts, peer: Principal, subject: string, refusal: Refusal): Promise<never> {
  parts.rateLimit(peer);
  await parts.audit(peer, { action: "call", subject, outcome: refusal.reason, basis: refusal.message });
  throw refusal;
}

function discreet({ reason, message, details: { fields, retryAfterMs, metadata } }: Refusal): Refusal {
  if (TOLD_AS_THEY_ARE.includes(reason)) return new Refusal(reason, message, { fields });
  if (metadata?.approval_status === "denied") return new Refusal(reason, "An approver has denied this call.");
  return new Refusal(reason, TOLD_AS[reason] ?? "The call cannot be taken now. Try again.", { retryAfterMs });
}
