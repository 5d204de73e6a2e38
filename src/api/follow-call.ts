import { Refusal } from "../base/errors.js";
import { getCall, needsCaller, type ReceiptParts } from "../calls/receipts/receipts.js";
import type { ShownCall } from "../calls/receipts/shown.js";
import type { JsonRpcExchange } from "./json-rpc.js";

/** The Ledger sends no signal for progress, so it is read this often. */
export const PROGRESS_POLL_MS = 250;

/**
 * Gives the call each time that its status, progress or question has changed. Ends with the call, a question other
 * than `seenQuestion`, the wait, the signal, the agent's rights or this replica; the call itself goes on.
 */
export async function* followCall(
  { parts, principal, place }: JsonRpcExchange<ReceiptParts>,
  first: ShownCall,
  {
    waitMs,
    pollMs,
    signal,
    seenQuestion,
  }: { waitMs: number; pollMs: number; signal: AbortSignal; seenQuestion?: string },
): AsyncGenerator<ShownCall> {
  place.beforeWait();
  const until = performance.now() + waitMs;
  const newsOf = ({ status, progress, question }: ShownCall): string =>
    JSON.stringify([status, progress, question?.id]);
  for (let call = first; !needsCaller(call, seenQuestion) && !signal.aborted && !parts.halted.aborted; ) {
    const left = Math.ceil(until - performance.now());
    if (left <= 0) return;
    const before = newsOf(call);
    try {
      const wait = { waitMs: Math.min(left, pollMs), admission: place, signal, seenQuestion };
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
