import { randomBytes } from "node:crypto";
import { Refusal } from "../base/errors.js";
import { canonicalJson, type JsonObject } from "../base/json.js";
import type { Page } from "../base/page.js";
import type { AccessStore, Approval, TicketScope } from "../stores/ledger/ledger.js";
import { auditEntry } from "./audit.js";
import type { Keys } from "./keys.js";
import { denial, matchesAny, type Principal } from "./principal.js";
import { checkName } from "./tokens.js";

export type { Approval };

const TICKET_MS = 15 * 60_000;
const MAX_TICKET_MS = 24 * 3_600_000;
const PENDING_MS = 24 * 3_600_000;

const newId = (): string => `tkt_${randomBytes(12).toString("hex")}`;
const mayApprove = (principal: Principal, capability: string): boolean =>
  principal.admin || matchesAny(principal.approve, capability);

/** Tickets, and the approval requests from which most of them come. */
export class Consent {
  constructor(
    private readonly ledger: AccessStore,
    private readonly keys: Keys,
  ) {}

  /** Keyed, since a plain hash would give away a short `writeOnly` value to whoever reads the Ledger. */
  hashParams(params: JsonObject): string[] {
    return this.keys.ticketHashes(`params/${canonicalJson(params)}`);
  }

  /** Leaves an approval request for a call with no good ticket, and gives the call's refusal. */
  async ask(scope: TicketScope, maskedPayload: string, ticket: string | undefined): Promise<Refusal> {
    const request = await this.ledger.requestApproval({
      ...scope,
      id: newId(),
      ttlMs: PENDING_MS,
      payload: maskedPayload,
    });
    const problem =
      ticket === undefined ? `${scope.capability} needs a consent ticket.` : await this.#whatIsWrong(ticket, scope);
    const { capability } = scope;
    if (!request) {
      return new Refusal("ticket_required", `${problem} Too many of this agent's requests await approval.`, {
        metadata: { capability },
      });
    }
    const next = {
      pending: `An approver can run \`reach approvals grant ${request.id}\`; then send the call again with that id as its ticket.`,
      granted: `It has been approved: send it again with the ticket ${request.id}.`,
      denied: "An approver has denied this call.",
    }[request.status as "pending" | "granted" | "denied"];
    const metadata = { capability, approval_id: request.id, approval_status: request.status };
    return new Refusal("ticket_required", `${problem} ${next}`, { metadata });
  }

  async #whatIsWrong(id: string, { tenant, caller, capability, sessionId }: TicketScope): Promise<string> {
    const [ticket] = await this.ledger.listApprovals({ tenant, id, limit: 1 });
    if (ticket?.caller !== caller) return `${caller} has no such ticket.`;
    if (ticket.status !== "granted") return `The ticket is ${ticket.status}.`;
    if (ticket.expiresAt <= this.ledger.now()) return "The ticket has expired.";
    if (ticket.capability !== capability) return `The ticket is for ${ticket.capability}.`;
    return `The ticket is for ${ticket.sessionId === sessionId ? "other params" : "another session"}.`;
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
    const id = newId();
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

  async decide(principal: Principal, id: string, grant: boolean, ttlMs: number | undefined): Promise<Approval> {
    const [request] = id ? await this.ledger.listApprovals({ tenant: principal.tenant, id, limit: 1 }) : [];
    if (!request || !isVisible(principal, request))
      throw new Refusal("not_found", `No approval request has the id ${id}.`);
    checkApprover(principal, request);
    const action = grant ? "approval.grant" : "approval.deny";
    const audit = auditEntry(principal, { action, subject: request.capability, basis: `${id} for ${request.caller}` });
    const decided = await this.ledger.decideApproval({ id, grant, ttlMs: ticketLife(ttlMs), audit });
    if (decided) return decided;
    throw new Refusal(
      "invalid_request",
      `The request is already ${request.status === "pending" ? "decided or expired" : request.status}.`,
    );
  }

  async list(principal: Principal, status: string, page: Page): Promise<Approval[]> {
    const found: Approval[] = [];
    for (let { before } = page; found.length < page.limit; ) {
      const rows = await this.ledger.listApprovals({ tenant: principal.tenant, status, before, limit: page.limit });
      found.push(...rows.filter((approval) => isVisible(principal, approval)));
      if (rows.length < page.limit) break;
      before = rows.at(-1)?.seq;
    }
    return found.slice(0, page.limit);
  }
}

export function isVisible(
  principal: Principal,
  { caller, capability }: Pick<Approval, "caller" | "capability">,
): boolean {
  return caller === principal.agent || mayApprove(principal, capability);
}

function checkApprover(principal: Principal, { caller, capability }: { caller: string; capability: string }): void {
  if (caller === principal.agent) throw new Refusal("permission_denied", "A caller can never approve its own call.");
  if (!mayApprove(principal, capability))
    throw denial(principal, `approve calls to ${capability}`, ["--approve", capability]);
}

function ticketLife(ttlMs = TICKET_MS): number {
  if (ttlMs > MAX_TICKET_MS) throw new Refusal("invalid_request", "A ticket lasts at most 24 hours.");
  return ttlMs;
}
