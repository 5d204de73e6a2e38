import { PRIORITY } from "../../calls/model/call.js";
import { type CallError, type CallEvent, nextState } from "../../calls/model/states.js";
import { type CallRow, OPEN_CALL_COLUMNS, STATE_COLUMNS, type StoredState, toCall } from "./call-rows.js";
import type { Database } from "./database.js";
import type { QueuedGroup } from "./queue.js";
import { type Sql, sql } from "./sql.js";
import { type Applied, storeTransition } from "./transitions.js";

/** How many calls one sweep changes, so that it never holds their capabilities' locks for long. */
const SWEEP_BATCH = 250;

/** Applies an event to a batch of the open calls that `where` finds, and passes over one that changes meanwhile. */
function changeWhere(db: Database, where: (now: number) => Sql, event: CallEvent): Promise<Applied[]> {
  return db.transact(async (tx) => {
    const rows = await db.lookUp<CallRow>(sql`
      select ${OPEN_CALL_COLUMNS}, ${STATE_COLUMNS} from open_calls as o cross join calls as c
       where c.seq = o.seq and ${where(tx.now)} limit ${SWEEP_BATCH}`);
    const applied = await Promise.all(
      rows.map(toCall<StoredState>).map((state) => {
        const next = nextState(state, event, tx.now);
        return next && storeTransition(db, tx, state, { callId: state.callId, event }, next);
      }),
    );
    return applied.filter((change) => change !== undefined);
  });
}

const overdue = (now: number): Sql => sql`o.status = 'running' and o.holder is not null and o.deadline < ${now}`;
const expired = (now: number): Sql => sql`o.status = 'queued' and o.expires_at <= ${now}`;

export async function isSweepDue(db: Database): Promise<boolean> {
  const rows = await db.lookUp(sql`
    select 1 as due where exists (select 1 from open_calls as o where ${overdue(db.now())})
                       or exists (select 1 from open_calls as o where ${expired(db.now())})`);
  return rows.length > 0;
}

export async function sweepCalls(db: Database): Promise<Applied[]> {
  const error = {
    reason: "expired",
    message: "The call expired in the queue; `expires_in` sets how long it may wait.",
  };
  const undecided = {
    reason: "approval_expired",
    message: "Nobody approved the call before it expired; `expires_in` sets how long it may wait.",
  };
  // `+ 0` keeps both databases to the index by expiry.
  const inQueue = (now: number): Sql => sql`${expired(now)} and o.priority + 0 < ${PRIORITY.awaitingApproval}`;
  const held = (now: number): Sql => sql`${expired(now)} and o.priority + 0 = ${PRIORITY.awaitingApproval}`;
  return [
    ...(await changeWhere(db, overdue, { type: "deadline" })),
    ...(await changeWhere(db, inQueue, { type: "drop", error })),
    ...(await changeWhere(db, held, { type: "drop", error: undecided })),
  ];
}

export function dropQueued(
  db: Database,
  { group, error }: { group: QueuedGroup; error: CallError },
): Promise<Applied[]> {
  const where = sql`o.status = 'queued' and o.tenant = ${group.tenant} and o.capability = ${group.capability}
    and c.identity = ${group.identity} order by o.priority, o.turn`;
  return changeWhere(db, () => where, { type: "drop", error });
}

export function cancelQueuedOf(
  db: Database,
  { tenant, caller }: { tenant: string; caller: string },
): Promise<Applied[]> {
  const where = sql`o.status = 'queued' and o.tenant = ${tenant} and o.caller = ${caller}
    order by o.capability, o.priority, o.turn`;
  return changeWhere(db, () => where, { type: "cancel" });
}
