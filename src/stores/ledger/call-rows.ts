import type { Call, CallTerms, HistoryEntry } from "../../calls/model/call.js";
import type { CallError, CallState } from "../../calls/model/states.js";
import type { Lane } from "./call-writes.js";
import { raw, type Sql } from "./sql.js";

// In every query `c` is a row of calls, `o` its row of open_calls, and `r` its receipt, a row of changes.

/** Joins a row of calls to its present state. */
export const WITH_STATE = raw(`left join open_calls as o on o.call_id = c.call_id
  left join changes as r on r.call_seq = c.seq and r.superseded = 0`);

const FIXED = `c.call_id as "callId", c.tenant, c.caller, c.request_id as "requestId", c.capability,
  c.session_id as "sessionId", c.parent_call_id as "parentCallId", c.payload_hash as "payloadHash", c.identity, c.terms,
  c.priority, c.accepted_at as "acceptedAt"`;
const STATE = {
  status: "status",
  attempt: "attempt",
  runs: "runs",
  may_have_run: "mayHaveRun",
  cancel_requested: "cancelRequested",
  holder: "holder",
  plan: "plan",
  remote_id: "remoteId",
  started_at: "startedAt",
  deadline: "deadline",
  expires_at: "expiresAt",
  history: "history",
  bytes: "bytes",
};
const columns = (of: (column: string) => string, more: string): Sql =>
  raw([FIXED, ...Object.entries(STATE).map(([column, name]) => `${of(column)} as "${name}"`), more].join(", "));

export const CALL_COLUMNS = columns(
  (column) => `coalesce(o.${column}, r.${column})`,
  `coalesce(r.cost, c.reserved_cost) as cost, o.progress, o.doubt, r.at as "endedAt", r.error,
   r.response_headers as "responseHeaders",
   case when o.asked_in = o.attempt and o.answer is null and o.status = 'running' and o.doubt is null
         and o.cancel_requested = 0 then o.question end as question`,
);
export const OPEN_CALL_COLUMNS = columns((column) => `o.${column}`, "c.reserved_cost as cost, o.doubt");
export const RECEIPT_COLUMNS = columns(
  (column) => `r.${column}`,
  `r.cost, r.at as "endedAt", r.error, r.response_headers as "responseHeaders"`,
);

/** With a call's own columns, these make a StoredState. */
export const STATE_COLUMNS = raw(`o.version, o.turn, o.offer, c.charged_to as "chargedTo", c.wording_id as "wordingId",
  case when c.callback_url is not null then 1 end as "hasCallback"`);

/** What a transition has to know of a call. */
export interface StoredState extends CallState, Lane {
  callId: string;
  /** Each claim and each transition of an open call raises it. */
  version: number;
  offer?: string;
  acceptedAt: number;
  startedAt?: number;
  bytes: number;
  cost: string;
  chargedTo?: string;
  hasCallback?: 1;
  wordingId?: string;
  terms: Pick<CallTerms, "retentionSeconds" | "erased">;
  history: HistoryEntry[];
  /** These three belong to a call that has ended. */
  receiptSeq?: number;
  endedAt?: number;
  error?: CallError;
}

export type CallRow = Record<string, string | number | null>;

const JSON_COLUMNS = new Set(["terms", "plan", "history", "progress", "question", "error", "doubt", "responseHeaders"]);

export function toCall<More = unknown>(row: CallRow): Call & More {
  // An object that is built key by key becomes a hash table in V8, and each copy of it then takes microseconds.
  const call: Record<string, unknown> = { ...row };
  for (const column in row) {
    const value = row[column];
    if (value === null) call[column] = undefined;
    else if (JSON_COLUMNS.has(column)) call[column] = JSON.parse(value as string);
  }
  call.history ??= [];
  call.mayHaveRun = row.mayHaveRun === 1;
  call.cancelRequested = row.cancelRequested === 1;
  call.erased = row.bytes === 0;
  return call as Call & More;
}
