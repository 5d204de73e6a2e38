import type { Entry, State } from "./outbox.js";

const STATUS: Record<State, string> = {
  waiting: "queued",
  forwarded: "queued",
  refused: "failed",
  unknown: "unknown",
  cancelled: "cancelled",
};

/** What Link knows of a dispatch, in the shape of a receipt. */
export function receiptOf(entry: Entry): object {
  const { state } = entry;
  const error = entry.error === null ? undefined : JSON.parse(entry.error);
  return {
    request_id: entry.request_id,
    call_id: entry.call_id,
    tool_id: entry.capability,
    status: STATUS[state],
    elapsed_ms: Math.max(0, (entry.ended_at ?? entry.accepted_at) - entry.accepted_at),
    unused_params: [],
    inferred_params: [],
    may_have_run: state === "waiting" ? entry.sent_at !== null : state === "unknown" || state === "forwarded",
    [state === "waiting" ? "last_error" : "error"]: error,
    accepted_at: new Date(entry.accepted_at).toISOString(),
    outbox: state,
    content: null,
  };
}
