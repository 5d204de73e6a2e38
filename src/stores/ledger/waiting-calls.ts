// A call that waits for approval is `queued`, but its row of open_calls has a priority of its own and is in no lane. So
// it is never claimed, and holds up no other call. Its request for approval changes in the same commit as it does.

import { awaitsApproval, type CallTerms, PRIORITY, WAITING_PROGRESS, waitingEntry } from "../../calls/model/call.js";
import { nextState } from "../../calls/model/states.js";
import { type Decision, decisionStatements, hasRoomToAsk, insertForCall, isPending } from "./approvals.js";
import { type CallRow, OPEN_CALL_COLUMNS, STATE_COLUMNS, type StoredState, toCall } from "./call-rows.js";
import type { NewCall } from "./call-writes.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import type { QueuedCall } from "./queue.js";
import { SIGNAL } from "./signals.js";
import { type Sql, sql } from "./sql.js";
import { type Applied, MAX_HISTORY, storeTransition } from "./transitions.js";

export interface Hold {
  /** As it was read from the queue. */
  call: QueuedCall;
  approval: NonNullable<NewCall["approval"]>;
  terms: CallTerms;
}

const isUnchanged = ({ callId, version }: StoredState): Sql =>
  sql`exists (select 1 from open_calls where call_id = ${callId} and version = ${version})`;

/** A grant puts the call at the head of its queue, and a denial ends it. `undefined`: it no longer waits. */
export function decideWaitingCall(
  db: Database,
  decision: Decision & { callId: string },
): Promise<{ ended?: Applied } | undefined> {
  const { callId, grant, note, audit } = decision;
  return db.transact(async (tx) => {
    const { now } = tx;
    const pending = isPending(decision, now);
    const [row] = await db.lookUp<CallRow>(sql`
      select ${OPEN_CALL_COLUMNS}, ${STATE_COLUMNS} from open_calls as o cross join calls as c
       where c.seq = o.seq and o.call_id = ${callId} and o.expires_at > ${now} and ${pending}`);
    const state = row && toCall<StoredState>(row);
    if (!state || !awaitsApproval(state)) return undefined;
    const { tenant, capability, caller, priority, bytes } = state;
    const condition = sql`${pending} and ${isUnchanged(state)}`;
    const statements = decisionStatements({ ...decision, ttlMs: 0 }, now);
    if (!grant) {
      const message = `${audit.agent} denied the call${note ? `: ${note}` : "."}`;
      const event = { type: "drop", error: { reason: "approval_denied", message } } as const;
      const next = nextState(state, event, now);
      // Only a cancel or an expiry in the same commit can get there first, and the call has then ended all the same.
      return { ended: next && (await storeTransition(db, tx, state, { callId, event, condition, statements }, next)) };
    }
    const history = [...state.history, { at: now, event: "approved", detail: `by ${audit.agent}` }];
    statements.push(
      sql`update open_calls set version = version + 1, priority = ${priority}, progress = null,
                 history = ${JSON.stringify(history.slice(-MAX_HISTORY))} where call_id = ${callId}`,
      sql`insert into lanes (tenant, capability, caller, priority, queued, bytes, last_turn)
          values (${tenant}, ${capability}, ${caller}, ${priority}, 1, ${bytes}, 0)
          on conflict (tenant, capability, caller, priority)
          do update set queued = lanes.queued + 1, bytes = lanes.bytes + excluded.bytes`,
    );
    const locks = [LOCK.calls(tenant, capability)];
    await tx.commit({ locks, condition, statements, tenant, agent: audit.agent }, { urgent: true });
    db.signal(SIGNAL.queued(tenant, capability));
    return {};
  });
}

/** Takes a call out of the queue to wait for approval. False: its caller has too many requests pending. */
export function holdQueuedCall(db: Database, { call, approval, terms }: Hold): Promise<boolean> {
  const { callId, tenant, capability, caller, priority, bytes } = call;
  const lane = sql`tenant = ${tenant} and capability = ${capability} and caller = ${caller} and priority = ${priority}`;
  return db.transact(async ({ now, commit }) => {
    const hasRoom = hasRoomToAsk(call, now);
    const [unchanged, room] = await db.lookUpAll<[unknown, unknown]>(
      sql`select 1 as holds where ${isUnchanged(call)}`,
      sql`select 1 as holds where ${hasRoom}`,
    );
    if (unchanged.length === 0) return true;
    if (room.length === 0) return false;
    const history = [...call.history, waitingEntry(approval.id, now)].slice(-MAX_HISTORY);
    await commit({
      tenant,
      agent: caller,
      locks: [LOCK.approvals(tenant), LOCK.calls(tenant, capability)],
      condition: sql`${isUnchanged(call)} and ${hasRoom}`,
      statements: [
        sql`update open_calls set version = version + 1, priority = ${PRIORITY.awaitingApproval},
                   history = ${JSON.stringify(history)}, progress = ${JSON.stringify(WAITING_PROGRESS)}
             where call_id = ${callId}`,
        sql`update calls set terms = ${JSON.stringify(terms)} where call_id = ${callId}`,
        sql`update lanes set queued = queued - 1, bytes = bytes - ${bytes} where ${lane}`,
        sql`delete from lanes where ${lane} and queued = 0`,
        insertForCall(callId, approval, now),
      ],
    });
    db.signal(SIGNAL.approvalRequested);
    return true;
  });
}
