import { Refusal } from "../base/errors.js";
import type { Call } from "../calls/model/call.js";
import { hasEnded } from "../calls/model/states.js";
import { getCall, type ReceiptParts } from "../calls/receipts/receipts.js";
import type { JsonRpcExchange } from "./json-rpc.js";

/** The Ledger sends no signal for progress, so it is read this often. */
export const PROGRESS_POLL_MS = 250;

/**
 * Gives the call each time that its status or progress has changed. Ends with the call, the wait, the signal, the
 * agent's rights or this replica; the call itself goes on.
 */
export async function* followCall(
  { parts, principal, place }: JsonRpcExchange<ReceiptParts>,
  first: Call,
  { waitMs, pollMs, signal }: { waitMs: number; pollMs: number; signal: AbortSignal },
): AsyncGenerator<Call> {
  place.beforeWait();
  const until = performance.now() + waitMs;
  const newsOf = ({ status, progress }: Call): string => JSON.stringify([status, progress]);
  for (let call = first; !hasEnded(call.status) && !signal.aborted && !parts.halted.aborted; ) {
    const left = Math.ceil(until - performance.now());
    if (left <= 0) return;
    const before = newsOf(call);
    try {
      const wait = { waitMs: Math.min(left, pollMs), admission: place, signal };
      await place.beforeLoad();
      if (place.isGone) return;
      call = await getCall(parts, principal, { callId: call.callId }, wait);
    } catch (error) {
      // The call was accepted, so its caller must get a receipt and never a refusal.
      if (error instanceof Refusal) return;
      throw error;
    }
    if (newsOf(call) !== before) yield call;
  }
}
