import { policyAsksApproval } from "../../access/approval-rules.js";
import { type Consent, newApprovalId } from "../../access/consent.js";
import type { Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability } from "../../registry/catalogue.js";
import { acceptsIntent } from "../../registry/records.js";
import type { Directory } from "../../stores/directory.js";
import type { CallStore, NewCall } from "../../stores/ledger/ledger.js";
import { type Call, WAITING_PROGRESS, waitingEntry } from "../model/call.js";
import { mappingsOf, type OfferFit } from "./fit.js";
import type { Prepared } from "./prepare.js";
import type { CallRequest } from "./request.js";

export interface ApprovalParts {
  ledger: CallStore;
  directory: Directory;
  consent: Consent;
}

/** A call that needs an approval, before its commit. The functions here change its `call` and `row`. */
export interface Unapproved {
  request: CallRequest;
  prepared: Prepared;
  call: Call;
  row: NewCall;
}

export function needsApproval(policy: Policy, principal: Principal, capability: Capability, fits: OfferFit[]): boolean {
  return (
    fits.some(({ offer }) => offer.spec.requiresTicket) ||
    policyAsksApproval(policy, principal, capability.record.spec, fits)
  );
}

/** Has the commit leave a request for approval, and keep the call out of the queue until that is granted. */
export async function holdForApproval({ ledger }: ApprovalParts, unapproved: Unapproved): Promise<void> {
  const { call, row } = unapproved;
  const id = newApprovalId();
  row.approval = { id, startedBy: await callersAbove(ledger, call) };
  call.history = [waitingEntry(id, ledger.now())];
  call.progress = WAITING_PROGRESS;
  noteApproval(unapproved, id);
}

/** Has the commit take the call's ticket. With none, it gives the call that was sent before, or else refuses. */
export async function attachTicket(parts: ApprovalParts, unapproved: Unapproved): Promise<Call | undefined> {
  const { request, call, row } = unapproved;
  let id = request.ticket;
  if (id === undefined) {
    // A resend must not leave a request that would approve the same action a second time.
    const { tenant, caller, requestId } = call;
    const first = await parts.ledger.getCall({ tenant, caller, requestId, content: "small" });
    if (first) return first;
    // Another replica may have left the request under a hashing key that is only a moment old.
    await parts.directory.catchUp().catch(() => {});
  }
  const paramsHashes = hashParams(parts, unapproved);
  if (id === undefined) {
    const refusal = await ask(parts, unapproved, paramsHashes);
    const { approval_status, approval_id } = refusal.details.metadata ?? {};
    if (!request.takesGrant || approval_status !== "granted") throw refusal;
    id = approval_id as string;
  }
  row.ticket = { id, paramsHashes };
  noteApproval(unapproved, id);
  return undefined;
}

/** After the commit has found the ticket bad: refuses the call, unless another try may go better. */
export async function reconsiderTicket(parts: ApprovalParts, unapproved: Unapproved): Promise<void> {
  const ticket = unapproved.row.ticket as NonNullable<NewCall["ticket"]>;
  const tried = ticket.paramsHashes;
  await parts.directory.catchUp().catch(() => {});
  // The ticket may have been made under a hashing key that this replica has just learned of.
  ticket.paramsHashes = hashParams(parts, unapproved);
  if (ticket.paramsHashes[0] === tried[0]) throw await ask(parts, unapproved, tried);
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

function noteApproval({ prepared, call, row }: Unapproved, id: string): void {
  call.terms.ticket = id;
  call.terms.mappings = mappingsOf(prepared.fits);
  row.terms = JSON.stringify(call.terms);
}

/** With what was taken from the intent, or one ticket would fit any intent. */
function hashParams({ consent }: ApprovalParts, { request, prepared }: Unapproved): string[] {
  const params = { ...prepared.inferred, ...request.params };
  const actsOnIntent = prepared.fits.some(({ offer }) => acceptsIntent(offer.spec));
  return consent.hashParams(params, actsOnIntent ? (request.intent ?? "") : undefined);
}

async function ask(parts: ApprovalParts, { request, call, row }: Unapproved, paramsHashes: string[]): Promise<Refusal> {
  const { tenant, caller, capability, sessionId = "" } = call;
  const payload = row.maskedPayload ?? row.payload;
  const startedBy = await callersAbove(parts.ledger, call);
  const { subject } = call.terms;
  return parts.consent.ask(
    { tenant, caller, capability, sessionId, subject, paramsHashes, payload, startedBy },
    request,
  );
}
