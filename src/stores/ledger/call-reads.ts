import type { Page } from "../../base/page.js";
import type { Call } from "../../calls/model/call.js";
import { type CallStatus, hasEnded } from "../../calls/model/states.js";
import { CALL_COLUMNS, type CallRow, toCall, WITH_STATE } from "./call-rows.js";
import type { Database } from "./database.js";
import { empty, matching, matchingBest, newestFirst, raw, type Sql, sql } from "./sql.js";

export type CallKey = { tenant: string; caller: string; requestId: string } | { callId: string };

/** The payload comes on request: as sent, or with `writeOnly` fields masked. */
export type CallQuery = CallKey & { payload?: "sent" | "masked"; content?: "small" };

const CONTENT = raw("r.body as content");
// Many reads at once, as in a flood of resends, must not each load megabytes.
const SMALL_CONTENT = raw(`case when octet_length(r.body) <= 65536 then r.body end as content,
  case when octet_length(r.body) > 65536 then 1 end as "contentLeftOut"`);
const PAYLOAD = { sent: raw(", coalesce(o.unmasked_payload, c.payload) as payload"), masked: raw(", c.payload") };

export async function getCall(db: Database, key: CallQuery): Promise<Call | undefined> {
  // `tenant || ''` leaves calls_by_request as the only index that fits. For a caller that its statistics do not know,
  // PostgreSQL would otherwise read all of that caller's calls.
  const where =
    "callId" in key
      ? sql`c.call_id = ${key.callId}`
      : sql`c.tenant || '' = ${key.tenant} and c.caller = ${key.caller} and c.request_id = ${key.requestId}`;
  const [row] = await db.lookUp<CallRow>(sql`
    select ${CALL_COLUMNS}, ${key.content ? SMALL_CONTENT : CONTENT} ${key.payload ? PAYLOAD[key.payload] : empty}
      from calls as c ${WITH_STATE} where ${where}`);
  return row && toCall(row);
}

export interface CallFilter extends Page {
  tenant: string;
  caller?: string;
  capability?: string;
  status?: CallStatus;
  sessionId?: string;
  requestId?: string;
  /** A call id or a request id. */
  id?: string;
  parentCallId?: string;
}

export async function listCalls(db: Database, filter: CallFilter): Promise<(Call & { seq: number })[]> {
  const { tenant, caller, capability, status, sessionId, requestId, parentCallId } = filter;
  const picked = pickCalls(filter);
  const filters = { "c.session_id": sessionId, "c.capability": capability, "c.caller": caller };
  const rows = await db.search<CallRow>(sql`
    select c.seq, ${CALL_COLUMNS} from calls as c ${WITH_STATE}
     where ${picked ? sql`c.seq in (${picked}) and c.tenant || ''` : sql`c.tenant`} = ${tenant}
       ${matchingBest(db.dialect, filters, picked !== undefined)}
       ${matching({ "coalesce(o.status, r.status)": status, "c.request_id || ''": requestId })}
       ${matching({ "c.parent_call_id || ''": parentCallId })}
       ${newestFirst(filter, "c.seq")}`);
  return rows.map(toCall<{ seq: number }>);
}

/** The numbers of the calls, where another table or index than the tenant's calls leads to them sooner. */
function pickCalls(filter: CallFilter): Sql | undefined {
  const { tenant, caller, capability, status, sessionId, requestId, id, parentCallId } = filter;
  if (id) return sql`select seq from calls where request_id = ${id} union select seq from calls where call_id = ${id}`;
  if (requestId) return sql`select seq from calls where request_id = ${requestId}`;
  if (parentCallId) return sql`select seq from calls where parent_call_id = ${parentCallId}`;
  if (!status || status === "success" || sessionId) return undefined;
  if (!hasEnded(status)) {
    return sql`select seq from open_calls where status = ${raw(status === "queued" ? "'queued'" : "'running'")}
                  and tenant = ${tenant} ${matching({ caller, capability })} ${newestFirst(filter)}`;
  }
  // Neither database uses a partial index unless its condition is repeated.
  return sql`select call_seq from changes
              where tenant = ${tenant} and status = ${status} and status <> 'success' and superseded = 0
                ${matching({ agent: caller, capability })} ${newestFirst(filter, "call_seq")}`;
}

export interface Children {
  calls: Call[];
  total: number;
}

export async function listChildren(
  db: Database,
  { parentCallId, caller }: { parentCallId: string; caller?: string },
): Promise<Children> {
  const rows = await db.search<CallRow>(sql`
    select kept.total, ${CALL_COLUMNS}
      from (select c.seq, count(*) over () as total from calls as c
              left join changes as r on r.call_seq = c.seq and r.superseded = 0
             where c.parent_call_id = ${parentCallId} ${matching({ "c.caller || ''": caller })}
             order by case when r.status = 'success' then 2 when r.status is null then 1 else 0 end, c.seq
             limit 200) as kept
      join calls as c on c.seq = kept.seq ${WITH_STATE}
     order by c.seq`);
  return { calls: rows.map(toCall), total: Number(rows[0]?.total ?? 0) };
}

export interface HeldAttempt {
  callId: string;
  attempt: number;
  cancelRequested: number;
  /** 1 while it waits for a check. */
  inDoubt: number;
}

export function listHeld(db: Database, holder: string): Promise<HeldAttempt[]> {
  return db.lookUp(sql`
    select call_id as "callId", attempt, cancel_requested as "cancelRequested",
           case when doubt is null then 0 else 1 end as "inDoubt"
      from open_calls where status = 'running' and holder = ${holder}`);
}
