import { Refusal } from "../base/errors.js";
import type { Approval, TicketScope } from "../stores/ledger/ledger.js";
import type { Asking } from "./consent.js";

/** The refusal of a call that has no good ticket. It says what is wrong, and what to do next. */
export function ticketRefusal(
  scope: TicketScope,
  { request, ticket }: Asking,
  sent: { ticket?: string; takesGrant?: boolean },
): Refusal {
  const { capability } = scope;
  const problem = sent.ticket === undefined ? `${capability} needs a consent ticket.` : whatIsWrong(ticket, scope);
  if (!request) {
    return new Refusal("ticket_required", `${problem} Too many of this agent's requests await approval.`, {
      metadata: { capability },
    });
  }
  const next = {
    pending: `An approver can run \`reach approvals grant ${request.id}\`; then send the call again${sent.takesGrant ? "" : " with that id as its ticket"}.`,
    granted: `It has been approved: send it again with the ticket ${request.id}.`,
    denied: `An approver has denied this call${request.note ? `: ${request.note}` : "."}`,
  }[request.status as "pending" | "granted" | "denied"];
  const metadata = { capability, approval_id: request.id, approval_status: request.status };
  return new Refusal("ticket_required", `${problem} ${next}`, { metadata });
}

function whatIsWrong(ticket: Approval | undefined, { caller, capability, sessionId }: TicketScope): string {
  if (!ticket) return `${caller} has no such ticket.`;
  if (ticket.status === "expired") return "The ticket has expired.";
  if (ticket.status !== "granted") return `The ticket is ${ticket.status}.`;
  if (ticket.capability !== capability) return `The ticket is for ${ticket.capability}.`;
  if (ticket.sessionId !== sessionId) return "The ticket is for another session.";
  return "The ticket is for other params, or for another intent, context, version or connection.";
}
