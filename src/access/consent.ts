import { randomBytes } from "node:crypto";
import { Refusal } from "../base/errors.js";
import { canonicalJson, type JsonObject, stringifyJson } from "../base/json.js";
import type { Page } from "../base/page.js";
import type { AccessStore, Applied, Approval, NewApproval } from "../stores/ledger/ledger.js";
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

/** What a ticket is bound to, besides its caller, capability and session. */
export interface TicketedCall {
  params: JsonObject;
  intent?: string;
  context?: JsonObject;
  version?: string;
  /** From `ownerIdOf`, where the tool is called with a personal connection. */
  connectionOwner?: string;
}

/** What came of asking for a ticket. */
export interface Asking {
  /** The request for this very call, new or earlier. There is none if the caller has too many pending. */
  request?: Pick<Approval, "id" | "status" | "note">;
  /** The ticket that the call came with, if it is the caller's. */
  ticket?: Approval;
}

/** Requests for approval and their decisions, and tickets. */
export class Consent {
  constructor(
    private readonly ledger: AccessStore,
    private readonly keys: Keys,
  ) {}

  /**
   * Keyed, since a plain hash would give away a short `writeOnly` value to whoever reads the Ledger. A request is stored
   * under the first hash, which covers the whole call. A ticket that was issued ahead, or by release 0.1.0, has a hash
   * of the params alone, and nobody has approved a context or a version for it.
   */
  hashCall({ params, intent, context, version, connectionOwner }: TicketedCall): string[] {
    const paramsText = canonicalJson(params);
    const fields = Object.entries(context ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
    const rest = stringifyJson([intent ?? null, fields, version ?? null, connectionOwner ?? null]);
    const whole = this.keys.ticketHashes(`call/${rest}${paramsText}`);
    return context || version !== undefined ? whole : [...whole, ...this.#hashParams(paramsText)];
  }

  #hashParams(paramsText: string): string[] {
    return this.keys.ticketHashes(`params/${paramsText}`);
  }

  /** Changes whenever the key under which new requests are stored does. */
  hashingKeyMark(): string {
    return this.keys.hash("");
  }

  /** Leaves a request for a call with no good ticket, unless there is one already. */
  async ask(scope: Omit<NewApproval, "id" | "ttlMs">, ticketId: string | undefined): Promise<Asking> {
    const { tenant, caller, capability } = scope;
    const found = await this.#lookUp(tenant, ticketId);
    const ticket = found?.caller === caller ? found : undefined;
    if (ticket?.callId) {
      // A new request would have the same action approved, and run, a second time.
      const message = `${ticket.id} is no ticket. It belongs to the call ${ticket.callId}, which runs by itself if it is approved. Ask for that call's result.`;
      throw new Refusal("invalid_request", message, { metadata: { capability, call_id: ticket.callId } });
    }
    return { request: await this.ledger.requestApproval({ ...scope, id: newApprovalId(), ttlMs: PENDING_MS }), ticket };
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
        paramsHashes: params && this.#hashParams(canonicalJson(params)),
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

  /** To the Ledger an empty id is no filter, and would find any request. */
  async #lookUp(tenant: string, id: string | undefined): Promise<Approval | undefined> {
    return id ? (await this.ledger.listApprovals({ tenant, id, limit: 1 }))[0] : undefined;
  }

  async #find(principal: Principal, id: string): Promise<Approval> {
    const request = await this.#lookUp(principal.tenant, id);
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

export function isApproverOf(principal: Principal, asked: Asked): boolean {
  return !isOwn(principal, asked) && mayApprove(principal, asked.capability);
}

export function mayDecide(principal: Principal, approval: Approval): boolean {
  return approval.status === "pending" && isApproverOf(principal, approval);
}

function isOwn({ agent }: Principal, { caller, startedBy = [] }: Asked): boolean {
  return caller === agent || startedBy.includes(agent);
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
