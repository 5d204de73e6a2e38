import { hash, randomUUID } from "node:crypto";
import { cancelCall } from "../../calls/receipts/receipts.js";
import { header } from "../http.js";
import type { Exchange } from "../json-rpc.js";

// In the older revision a cancellation names a JSON-RPC id, and may reach any replica. So the request_id that Reach
// makes up starts with a mark of the session and that id, and the call is found by it in the Ledger.

export const SESSION_HEADER = "mcp-session-id";
const MOST_OPEN_CALLS = 10_000;

function markOf({ request }: Exchange, id: unknown): string | undefined {
  const session = header(request, SESSION_HEADER);
  return session && `${hash("sha256", JSON.stringify([session, id])).slice(0, 16)}-`;
}

/** Random past its mark, because a client that repeats a JSON-RPC id must not get an old result. */
export function newRequestId(exchange: Exchange, id: string | number): string {
  return (markOf(exchange, id) ?? "") + randomUUID();
}

export async function cancelNamed(exchange: Exchange, id: unknown): Promise<void> {
  const { domain, principal } = exchange;
  const mark = markOf(exchange, id);
  if (!mark) return;
  for (const status of ["queued", "running"] as const) {
    const filter = { tenant: principal.tenant, caller: principal.agent, status, limit: MOST_OPEN_CALLS };
    const call = (await domain.ledger.listCalls(filter)).find(({ requestId }) => requestId.startsWith(mark));
    if (call) return void (await cancelCall(domain, principal, { callId: call.callId }));
  }
}
