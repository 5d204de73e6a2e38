import { policyAsksApproval } from "../../access/approval-rules.js";
import { ownerIdOf } from "../../access/connections/owner.js";
import { type Consent, newApprovalId } from "../../access/consent.js";
import type { Principal } from "../../access/principal.js";
import { ticketRefusal } from "../../access/ticket-refusal.js";
import { Refusal } from "../../base/errors.js";
import { type Contexts, noSnapshot, type SharedContext } from "../../context/context.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability } from "../../registry/catalogue.js";
import { receivesIntent } from "../../registry/records.js";
import type { Directory } from "../../stores/directory.js";
import type { CallStore, NewApproval, NewCall } from "../../stores/ledger/ledger.js";
import { type Call, type CallTerms, WAITING_PROGRESS, waitingEntry } from "../model/call.js";
import { approvedTerms, extendPayload, readContextToApprove } from "./approval-scope.js";
import { type ConnectedOfferParts, personalCredentialOf } from "./connected-offers.js";
import type { OfferFit } from "./fit.js";
import type { Prepared } from "./prepare.js";
import type { CallRequest } from "./request.js";

export interface ApprovalParts extends Pick<ConnectedOfferParts, "catalogue" | "credentials"> {
  ledger: CallStore;
  directory: Directory;
  consent: Consent;
  contexts: Contexts;
}

/** A call that needs an approval, before its commit. The functions here change its `call` and `row`. */
export interface Unapproved {
  principal: Principal;
  request: CallRequest;
  prepared: Prepared;
  call: Call;
  row: NewCall;
  /** The `hashingKeyMark` under which it was last hashed. */
  hashedUnder?: string;
}

export function needsApproval(policy: Policy, principal: Principal, capability: Capability, fits: OfferFit[]): boolean {
  return (
    fits.some(({ offer }) => offer.spec.requiresTicket) ||
    policyAsksApproval(policy, principal, capability.record.spec, fits)
  );
}

/** Has the commit leave a request for approval, and keep the call out of the queue until that is granted. */
export async function holdForApproval(parts: ApprovalParts, unapproved: Unapproved): Promise<void> {
  const { ledger } = parts;
  const { prepared, call, row } = unapproved;
  const id = newApprovalId();
  const context = await readContext(parts, unapproved);
  const payload = extendPayload(row.maskedPayload ?? row.payload, call.terms, context);
  row.approval = { id, startedBy: await callersAbove(ledger, call), payload };
  call.history = [waitingEntry(id, ledger.now())];
  call.progress = WAITING_PROGRESS;
  setTerms(unapproved, approvedTerms(call.terms, id, prepared.fits));
}

/** Has the commit take the call's ticket. With none, it gives the call that was sent before, or else refuses. */
export async function attachTicket(parts: ApprovalParts, unapproved: Unapproved): Promise<Call | undefined> {
  const { request, prepared, call, row } = unapproved;
  let id = request.ticket;
  if (id === undefined) {
    // A resend must not leave a request that would approve the same action a second time.
    const { tenant, caller, requestId } = call;
    const first = await parts.ledger.getCall({ tenant, caller, requestId, content: "small" });
    if (first) return first;
    // Another replica may have left the request under a hashing key that is only a moment old.
    await parts.directory.catchUp().catch(() => {});
  }
  const context = await readContext(parts, unapproved);
  const paramsHashes = hashCall(parts, unapproved, context);
  if (id === undefined) {
    const scope = await scopeOf(parts, unapproved, paramsHashes, context);
    const asking = await parts.consent.ask(scope, undefined);
    if (!request.takesGrant || asking.request?.status !== "granted") throw ticketRefusal(scope, asking, request);
    id = asking.request.id;
  }
  row.ticket = { id, paramsHashes };
  const unapprovedIntent = (request.intent !== undefined && !bindsIntent(prepared)) || undefined;
  setTerms(unapproved, { ...approvedTerms(call.terms, id, prepared.fits), unapprovedIntent });
  return undefined;
}

/** After the commit has found the ticket bad: refuses the call, unless another try may go better. */
export async function reconsiderTicket(parts: ApprovalParts, unapproved: Unapproved): Promise<void> {
  const { request, row } = unapproved;
  const ticket = row.ticket as NonNullable<NewCall["ticket"]>;
  await parts.directory.catchUp().catch(() => {});
  // It is read again so that no call holds it while it waits for a slot.
  const context = await readContext(parts, unapproved);
  if (parts.consent.hashingKeyMark() === unapproved.hashedUnder) {
    const scope = await scopeOf(parts, unapproved, ticket.paramsHashes, context);
    throw ticketRefusal(scope, await parts.consent.ask(scope, request.ticket), request);
  }
  // The ticket may have been made under the hashing key that this replica has just learned of.
  ticket.paramsHashes = hashCall(parts, unapproved, context);
}

/** The callers of the calls from inside which this one was made. It is their call too, so none may approve it. */
export async function callersAbove(ledger: CallStore, { parentCallId }: Call): Promise<string[]> {
  const callers = new Set<string>();
  for (let callId = parentCallId; callId !== undefined; ) {
    const above = await ledger.getCall({ callId, content: "small" });
    if (above) callers.add(above.caller);
    callId = above?.parentCallId;
  }
  return [...callers];
}

export function tooManyApprovals({ agent }: Principal): Refusal {
  const message = `Too many of ${agent}'s requests await approval. Try again when some are decided, or cancel some.`;
  return new Refusal("overloaded", message, { retryAfterMs: 60_000 });
}

function setTerms({ call, row }: Unapproved, terms: CallTerms): void {
  call.terms = terms;
  row.terms = JSON.stringify(terms);
}

async function readContext(parts: ApprovalParts, { call, prepared }: Unapproved): Promise<SharedContext | undefined> {
  const context = await readContextToApprove(parts.contexts, call, prepared.fits);
  if (context === "expired") throw noSnapshot("invalid_request", "context_ref");
  return context;
}

function bindsIntent({ fits }: Prepared): boolean {
  return fits.some(({ offer }) => receivesIntent(offer.spec));
}

function hashCall(parts: ApprovalParts, unapproved: Unapproved, context: SharedContext | undefined): string[] {
  const { principal, request, prepared } = unapproved;
  const isPersonal = prepared.fits.some(({ offer }) => personalCredentialOf(parts, prepared.capability, offer));
  unapproved.hashedUnder = parts.consent.hashingKeyMark();
  return parts.consent.hashCall({
    // With what was taken from the intent, or one ticket would fit any intent.
    params: { ...prepared.inferred, ...request.params },
    intent: bindsIntent(prepared) ? request.intent : undefined,
    context: context?.fields,
    version: request.version,
    // Two tokens of one agent may be connected to different accounts.
    connectionOwner: isPersonal ? ownerIdOf(principal) : undefined,
  });
}

async function scopeOf(
  { ledger }: ApprovalParts,
  { call, row }: Unapproved,
  paramsHashes: string[],
  context: SharedContext | undefined,
): Promise<Omit<NewApproval, "id" | "ttlMs">> {
  const { tenant, caller, capability, sessionId = "", terms } = call;
  const masked = row.maskedPayload ?? row.payload;
  const payload = extendPayload(masked, terms, context) ?? masked;
  const startedBy = await callersAbove(ledger, call);
  return { tenant, caller, capability, sessionId, subject: terms.subject, paramsHashes, payload, startedBy };
}
