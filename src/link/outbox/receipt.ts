import { type Entry, mayHaveRun, type State } from "./outbox.js";

const STATUS: Record<State, string> = {
  waiting: "queued",
  forwarded: "queued",
  refused: "failed",
  unknown: "unknown",
  cancelled: "cancelled",
};

/** What Link knows of a dispatch, in the shape of a receipt. The entry must have come from `Outbox.markBeforeShowing`. */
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
    may_have_run: mayHaveRun(entry),
    [state === "waiting" ? "last_error" : "error"]: error,
    accepted_at: new Date(entry.accepted_at).toISOString(),
    outbox: state,
    content: null,
  };
}

/** Reach's receipt of a dispatch, which stays `may_have_run` if Link has said so. The field comes before the content. */
export function keepMayHaveRun(receipt: string, entry: Entry | undefined): string {
  return entry?.may_have_run ? receipt.replace(/"may_have_run":(?:true|false)/, '"may_have_run":true') : receipt;
}
