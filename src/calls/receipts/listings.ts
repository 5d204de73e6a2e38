import { maskerOf } from "../../access/masks/masks.js";
import { type Principal, visibleAgent } from "../../access/principal.js";
import type { Page } from "../../base/page.js";
import type { CallHistory } from "../../stores/ledger/ledger.js";
import type { Call } from "../model/call.js";
import { markBeforeShowing, type ReceiptParts } from "./receipts.js";
import { maskProblem, mayQuoteValues, type ShowingParts, type ShownCall, showCall } from "./shown.js";

const MOST_OPEN_CALLS = 10_000;

interface RefusalFilter extends Page {
  /** Only an admin may name another agent, and one who names none sees the whole tenant. */
  caller?: string;
  capability?: string;
  requestId?: string;
}

interface CallFilter extends RefusalFilter {
  status?: Call["status"];
  sessionId?: string;
  id?: string;
  parentCallId?: string;
}

export interface ListingParts extends ShowingParts {
  ledger: CallHistory;
}

/** Newest first. Each must go through `showListed` before anyone sees it. */
export function listCalls(
  { ledger }: ListingParts,
  principal: Principal,
  filter: CallFilter,
): ReturnType<CallHistory["listCalls"]> {
  return ledger.listCalls({ ...filter, tenant: principal.tenant, caller: visibleAgent(principal, filter.caller) });
}

/** The calls made from inside a call, of those that the asker may see. */
export function listChildren(
  { ledger }: ListingParts,
  principal: Principal,
  parentCallId: string,
): ReturnType<CallHistory["listChildren"]> {
  return ledger.listChildren({ parentCallId, caller: visibleAgent(principal) });
}

/** A call as a list shows it, without its result. */
export async function showListed(parts: ReceiptParts, principal: Principal, call: Call): Promise<ShownCall> {
  const marked = await markBeforeShowing(parts, call);
  return showCall(parts, principal, { ...marked, content: undefined, responseHeaders: undefined });
}

export async function listRefusals(
  { ledger, rights, catalogue }: ListingParts,
  principal: Principal,
  filter: RefusalFilter,
): ReturnType<CallHistory["listRefusals"]> {
  const { tenant } = principal;
  const rows = await ledger.listRefusals({ ...filter, tenant, caller: visibleAgent(principal, filter.caller) });
  return rows.map((row) => {
    const masker = maskerOf(rights, principal, catalogue.get(tenant, row.capability)?.name);
    if (!masker) return row;
    const { body } = row;
    const problem = mayQuoteValues(row.reason) && maskProblem(masker, body);
    return { ...row, body: { ...body, ...problem, intent: body.intent && masker.text(body.intent) } };
  });
}

/** The agent's own queued or running call whose request_id starts with the prefix. */
export async function findOpenCall(
  { ledger }: ListingParts,
  { tenant, agent }: Principal,
  prefix: string,
): Promise<Call | undefined> {
  for (const status of ["queued", "running"] as const) {
    const calls = await ledger.listCalls({ tenant, caller: agent, status, limit: MOST_OPEN_CALLS });
    const call = calls.find(({ requestId }) => requestId.startsWith(prefix));
    if (call) return call;
  }
  return undefined;
}
