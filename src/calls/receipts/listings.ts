import { type Principal, visibleAgent } from "../../access/principal.js";
import type { Page } from "../../base/page.js";
import type { CallHistory } from "../../stores/ledger/ledger.js";
import type { Call } from "../model/call.js";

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

export interface ListingParts {
  ledger: CallHistory;
}

/** Newest first. A running call must go through `markBeforeShowing` before anyone sees it. */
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

export function listRefusals(
  { ledger }: ListingParts,
  principal: Principal,
  filter: RefusalFilter,
): ReturnType<CallHistory["listRefusals"]> {
  return ledger.listRefusals({ ...filter, tenant: principal.tenant, caller: visibleAgent(principal, filter.caller) });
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
