import { randomBytes } from "node:crypto";
import { Refusal } from "../base/errors.js";
import { canonicalJson, type JsonObject } from "../base/json.js";
import type { Page } from "../base/page.js";
import type { AccessStore, Applied, Approval, NewApproval, TicketScope } from "../stores/ledger/ledger.js";
import { auditEntry } from "./audit.js";
import type { Keys } from "./keys.js";
import { denial, matchesAny, type Principal } from "./principal.js";
import { checkName } from "./tokens.js";

export type { Approval };

const TICKET_MS = 15 * 60_000;
const MAX_TICKET_MS = 24 * 3_600_000;
const PENDING_MS = 24 * 3_600_000;

export const newApprovalId = (): string => `tkt_${randomBytes(12).toString("hex")}`;
const mayApprove = (principal: Principal, capability: string): boolean =>
  principal.admin || matchesAny(principal.approve, capability);

/** Requests for approval and their decisions, and tickets. */
export class Consent {
  constructor(
    private readonly ledger: AccessStore,
    private readonly keys: Keys,
  ) {}

  /**
   * Keyed, since a plain hash would give away a short `writeOnly` value to whoever reads the Ledger. A request is stored
   * under the first hash, which covers the intent if one is given. A ticket that was issued ahead covers only params.
   */
  hashParams(params: JsonObject, intent?: string): string[] {
    const ofParams = this.keys.ticketHashes(`params/${canonicalJson(params)}`);
    if (intent === undefined) return ofParams;
    return [...this.keys.ticketHashes(`intent/${canonicalJson([intent, params])}`), ...ofParams];
  }

  /** Leaves an approval request for a call with no good ticket, and gives the call's refusal. */
  async ask(
    scope: Omit<NewApproval, "id" | "ttlMs">,
    { ticket: id, takesGrant }: { ticket?: string; takesGrant?: boolean },
  ): Promise<Refusal> {
    const { tenant, caller, capability } = scope;
    const [found] = id === undefined ? [] : await this.ledger.listApprovals({ tenant, id, limit: 1 });
    const ticket = found?.caller === caller ? found : undefined;
    if (ticket?.callId) {
      // A new request would have the same action approved, and run, a second time.
      const message = `${id} is no ticket. It belongs to the call ${ticket.callId}, which runs by itself if it is approved. Ask for that call's result.`;
      return new Refusal("invalid_request", message, { metadata: { capability, call_id: ticket.callId } });
    }
    const request = await this.ledger.requestApproval({ ...scope, id: newApprovalId(), ttlMs: PENDING_MS });
    const problem = id === undefined ? `${capability} needs a consent ticket.` : whatIsWrong(ticket, scope);
    if (!request) {
      return new Refusal("ticket_required", `${problem} Too many of this agent's requests await approval.`, {
        metadata: { capability },
      });
    }
    const next = {
      pending: `An approver can run \`reach approvals grant ${request.id}\`; then send the call again${takesGrant ? "" : " with that id as its ticket"}.`,
      granted: `It has been approved: send it again with the ticket ${request.id}.`,
      denied: `An approver has denied this call${request.note ? `: ${request.note}` : "."}`,
    }[request.status as "pending" | "granted" | "denied"];
    const metadata = { capability, approval_id: request.id, approval_status: request.status };
    return new Refusal("ticket_required", `${problem} ${next}`, { metadata });
  }

  async createTicket(
    principal: Principal,
    {
      params,
      ttlMs,
      ...scope
    }: { caller: string; capability: string; sessionId: string; params?: JsonObject; ttlMs?: number },
  ): Promise<{ ticket: string; expiresAt: number }> {
    checkName("The caller", scope.caller);
    checkName("The capability", scope.capability);
    checkApprover(principal, scope);
    const id = newApprovalId();
    const expiresAt = await this.ledger.createTicket({
      ticket: {
        ...scope,
        id,
        tenant: principal.tenant,
        paramsHashes: params && this.hashParams(params),
        ttlMs: ticketLife(ttlMs),
      },
      audit: auditEntry(principal, {
        action: "ticket.create",
        subject: scope.capability,
        basis: `${id} for ${scope.caller}`,
      }),
    });
    return { ticket: id, expiresAt };
  }

  /** `ended` is the end of the call that waited, if the decision has ended one. */
  async decide(
    principal: Principal,
    { id, grant, note, ttlMs }: { id: string; grant: boolean; note?: string; ttlMs?: number },
  ): Promise<{ approval: Approval; ended?: Applied }> {
    const request = await this.#find(principal, id);
    checkApprover(principal, request);
    const { caller, capability, callId } = request;
    const action = grant ? "approval.grant" : "approval.deny";
    const basis = `${id} for ${caller}${callId ? `, call ${callId}` : ""}`;
    const audit = auditEntry(principal, { action, subject: capability, basis });
    const decision = { id, grant, note, ttlMs: ticketLife(ttlMs), audit };
    const decided = callId
      ? await this.ledger.decideWaitingCall({ ...decision, callId })
      : (await this.ledger.decideTicketRequest(decision)) && { ended: undefined };
    const approval = await this.#find(principal, id);
    // Its ticket may have been used since.
    if (decided) return { approval: { ...approval, status: grant ? "granted" : "denied" }, ended: decided.ended };
    const { status, decidedBy } = approval;
    const by = decidedBy && (status === "granted" || status === "denied") ? `, by ${decidedBy}` : "";
    throw new Refusal("invalid_request", `The request is already ${status}${by}.`, {
      metadata: { approval_status: status },
    });
  }

  async #find(principal: Principal, id: string): Promise<Approval> {
    const [request] = id ? await this.ledger.listApprovals({ tenant: principal.tenant, id, limit: 1 }) : [];
    if (request && isVisible(principal, request)) return request;
    throw new Refusal("not_found", `No approval request has the id ${id}.`);
  }

  async list(principal: Principal, filter: { status?: string; id?: string }, page: Page): Promise<Approval[]> {
    const found: Approval[] = [];
    for (let { before } = page; found.length < page.limit; ) {
      const rows = await this.ledger.listApprovals({ ...filter, tenant: principal.tenant, before, limit: page.limit });
      found.push(...rows.filter((approval) => isVisible(principal, approval)));
      if (rows.length < page.limit) break;
      before = rows.at(-1)?.seq;
    }
    return found.slice(0, page.limit);
  }
}

type Asked = Pick<Approval, "caller" | "capability"> & { startedBy?: string[] };

export function isVisible(principal: Principal, { caller, capability }: Asked): boolean {
  return caller === principal.agent || mayApprove(principal, capability);
}

export function mayDecide(principal: Principal, approval: Approval): boolean {
  return approval.status === "pending" && !isOwn(principal, approval) && mayApprove(principal, approval.capability);
}

function isOwn({ agent }: Principal, { caller, startedBy = [] }: Asked): boolean {
  return caller === agent || startedBy.includes(agent);
}

function whatIsWrong(ticket: Approval | undefined, { caller, capability, sessionId }: TicketScope): string {
  if (!ticket) return `${caller} has no such ticket.`;
  if (ticket.status === "expired") return "The ticket has expired.";
  if (ticket.status !== "granted") return `The ticket is ${ticket.status}.`;
  if (ticket.capability !== capability) return `The ticket is for ${ticket.capability}.`;
  return `The ticket is for ${ticket.sessionId === sessionId ? "other params" : "another session"}.`;
}

function checkApprover(principal: Principal, asked: Asked): void {
  const { capability } = asked;
  if (isOwn(principal, asked))
    throw new Refusal("permission_denied", "A caller can never approve its own call, or one that is made inside it.");
  if (!mayApprove(principal, capability))
    throw denial(principal, `approve calls to ${capability}`, ["--approve", capability]);
}

function ticketLife(ttlMs = TICKET_MS): number {
  if (ttlMs > MAX_TICKET_MS) throw new Refusal("invalid_request", "A ticket lasts at most 24 hours.");
  return ttlMs;
}
