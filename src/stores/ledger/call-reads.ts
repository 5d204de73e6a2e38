import type { Call } from "../../calls/model/call.js";
import type { CallStatus } from "../../calls/model/states.js";
import { CALL_COLUMNS, type CallRow, toCall } from "./call-rows.js";
import { empty, matchingBest, newestFirst, type Page, raw, rowsStatement, type Sql, sql, type Tx } from "./sql.js";

interface RequestKey {
  tenant: string;
  caller: string;
  requestId: string;
}

// Many reads at once, as in a flood of resends, must not each load megabytes.
const SMALL_CONTENT = raw(`case when octet_length(content) <= 65536 then content end as content,
  case when octet_length(content) > 65536 then 1 end as "contentLeftOut"`);

// `tenant || ''` leaves calls_by_request as the only index that fits. For a caller that its statistics do not know,
// PostgreSQL would otherwise read all of that caller's calls.
const BY_REQUEST = rowsStatement<RequestKey>(
  { tenant: "text", caller: "text", requestId: "text" },
  `select ${CALL_COLUMNS.sql}, ${SMALL_CONTENT.sql} from calls {and rows}
    where tenant || '' = :tenant and caller = :caller and request_id = :requestId`,
);

/** The calls that exist, by `tenant/caller/requestId`. */
export async function findByRequest(tx: Tx, keys: RequestKey[]): Promise<Map<string, Call>> {
  const calls = (await tx.forRows<RequestKey, CallRow>(BY_REQUEST, keys)).map(toCall);
  return new Map(calls.map((call) => [`${call.tenant}/${call.caller}/${call.requestId}`, call]));
}

export type CallKey = RequestKey | { callId: string };

/** A call with its content and, on request, its payload: as sent, or with `writeOnly` fields masked. */
export async function getCall(
  tx: Tx,
  key: CallKey & { payload?: "sent" | "masked"; content?: "small" },
): Promise<Call | undefined> {
  const where =
    "callId" in key
      ? sql`call_id = ${key.callId}`
      : sql`tenant || '' = ${key.tenant} and caller = ${key.caller} and request_id = ${key.requestId}`;
  const payload = { sent: sql`, payload`, masked: sql`, coalesce(masked_payload, payload) as payload` };
  const content = key.content ? SMALL_CONTENT : sql`content`;
  const [row] = await tx.query<CallRow>(
    sql`select ${CALL_COLUMNS}, ${content} ${key.payload ? payload[key.payload] : empty} from calls where ${where}`,
  );
  return row && toCall(row);
}

export interface CallFilter extends Page {
  tenant: string;
  caller?: string;
  capability?: string;
  status?: CallStatus;
  sessionId?: string;
  requestId?: string;
}

export async function listCalls(tx: Tx, filter: CallFilter): Promise<(Call & { seq: number })[]> {
  const { tenant, caller, capability, status, sessionId, requestId } = filter;
  const picked = requestId ? byRequestId(requestId) : status === "running" ? RUNNING : undefined;
  const rare = status !== undefined && status !== "success" && status !== "running";
  const filters = {
    session_id: sessionId,
    ...(rare && { status }),
    capability,
    caller,
    ...(!rare && { "status || ''": status }),
  };
  // Neither database uses a partial index unless its condition is repeated.
  const rows = await tx.query<CallRow>(sql`
    select seq, ${CALL_COLUMNS} from calls
     where ${picked ? sql`seq in (${picked}) and tenant || ''` : sql`tenant`} = ${tenant}
       ${matchingBest(tx, filters, picked !== undefined)}
       ${rare ? sql`and status <> 'success' and status <> 'running'` : empty} ${newestFirst(filter)}`);
  return rows.map(toCall) as (Call & { seq: number })[];
}

const RUNNING = sql`select seq from calls where status = 'running'`;

const byRequestId = (requestId: string): Sql => sql`select seq from calls where request_id = ${requestId}`;

export async function listChildren(tx: Tx, parentCallId: string): Promise<Call[]> {
  const rows = await tx.query<CallRow>(
    sql`select ${CALL_COLUMNS} from calls where parent_call_id = ${parentCallId} order by seq limit 200`,
  );
  return rows.map(toCall);
}

export interface HeldAttempt {
  callId: string;
  attempt: number;
  cancelRequested: number;
}

export function listHeld(tx: Tx, holder: string): Promise<HeldAttempt[]> {
  return tx.query(sql`
    select call_id as "callId", attempt, cancel_requested as "cancelRequested"
      from calls where status = 'running' and holder = ${holder}`);
}
