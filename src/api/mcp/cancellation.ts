import { hash, randomUUID } from "node:crypto";
import { findOpenCall } from "../../calls/receipts/listings.js";
import { cancelCall } from "../../calls/receipts/receipts.js";
import { header } from "../http.js";
import type { McpExchange } from "./exchange.js";

// In the older revision a cancellation names a JSON-RPC id, and may reach any replica. So the request_id that Reach
// makes up starts with a mark of the session and that id, and the call is found by it in the Ledger.

export const SESSION_HEADER = "mcp-session-id";

function markOf({ request }: McpExchange, id: unknown): string | undefined {
  const session = header(request, SESSION_HEADER);
  return session && `${hash("sha256", JSON.stringify([session, id])).slice(0, 16)}-`;
}

/** The part after the mark is random, because a client that repeats a JSON-RPC id must not get an old result. */
export function newRequestId(exchange: McpExchange, id: string | number): string {
  return (markOf(exchange, id) ?? "") + randomUUID();
}

export async function cancelNamed(exchange: McpExchange, id: unknown): Promise<void> {
  const { parts, principal } = exchange;
  const mark = markOf(exchange, id);
  if (!mark) return;
  const call = await findOpenCall(parts, principal, mark);
  if (call) await cancelCall(parts, principal, { callId: call.callId });
}
