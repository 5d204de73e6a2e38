import { type Answer, type NoAnswer, readAnswer } from "../upstream.js";
import type { InvokeFate } from "./invokes.js";
import type { Ending } from "./outbox.js";

export interface Retry {
  mayHaveArrived: boolean;
  error: { reason: string; message: string };
  /** The wait that Reach, or a proxy, asked for. */
  afterMs?: number;
}

/**
 * `unauthenticated` concerns Link's token and not the dispatch. Giving up for that reason would discard the whole
 * outbox.
 */
const PASSING = ["rate_limited", "overloaded", "store_unavailable", "index_unavailable", "unauthenticated"];
const IN_DOUBT = ["acceptance_unknown", "internal"];
const MOST_MESSAGE = 2000;
const MOST_FIELDS = 10;

/** What the answer to a forwarded dispatch means for it. */
export function judge(answer: Answer | NoAnswer): Ending | Retry {
  if ("sent" in answer) {
    return { mayHaveArrived: answer.sent, error: { reason: "unreachable", message: answer.message } };
  }
  const { call_id: callId, tool_id: capability, error } = readAnswer(answer);
  if (callId !== undefined) return { state: "forwarded", callId, capability };
  if (!error) {
    const message = `Something other than Reach answered, with the status ${answer.status}.`;
    if (answer.status === 413) return { state: "refused", error: { reason: "too_large", message } };
    const afterMs = Number(answer.retryAfter) * 1000 || undefined;
    return { mayHaveArrived: true, error: { reason: "unreachable", message }, afterMs };
  }
  const cause = { reason: error.reason, message: String(error.message).slice(0, MOST_MESSAGE) };
  const mayHaveArrived = IN_DOUBT.includes(error.reason);
  if (mayHaveArrived || PASSING.includes(error.reason)) {
    return { mayHaveArrived, error: cause, afterMs: error.retry_after_ms };
  }
  const candidates = error.candidates?.slice(0, MOST_FIELDS).map(({ capability }) => ({ capability }));
  return { state: "refused", error: { ...cause, fields: error.fields?.slice(0, MOST_FIELDS), candidates } };
}

/** What the answer to an invoke says of its call; `undefined` if that is in doubt. */
export function fateOf(answer: Answer | NoAnswer): InvokeFate | undefined {
  // A result may be large, and these statuses are those of a receipt.
  if ("status" in answer && [200, 202, 424].includes(answer.status)) return "accepted";
  const verdict = judge(answer);
  return "mayHaveArrived" in verdict && verdict.mayHaveArrived ? undefined : "not_accepted";
}
