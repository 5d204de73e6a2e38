import type { Call } from "../../calls/model/call.js";
import { raw } from "./sql.js";

export const CALL_COLUMNS = raw(`
  call_id as "callId", tenant, caller, request_id as "requestId", capability, session_id as "sessionId",
  parent_call_id as "parentCallId", payload_hash as "payloadHash", identity, terms, status, priority, attempt, runs,
  may_have_run as "mayHaveRun", cancel_requested as "cancelRequested", holder, plan, accepted_at as "acceptedAt",
  started_at as "startedAt", deadline, expires_at as "expiresAt", ended_at as "endedAt", cost, history, progress,
  error, bytes`);

export type CallRow = Record<string, string | number | null>;

const JSON_COLUMNS = new Set(["terms", "plan", "history", "progress", "error"]);

export function toCall(row: CallRow): Call {
  const call: Record<string, unknown> = { history: [] };
  for (const [column, value] of Object.entries(row)) {
    if (value !== null) call[column] = JSON_COLUMNS.has(column) ? JSON.parse(value as string) : value;
  }
  call.mayHaveRun = row.mayHaveRun === 1;
  call.cancelRequested = row.cancelRequested === 1;
  call.erased = row.bytes === 0;
  return call as unknown as Call;
}
