import type { Start } from "./accept.js";
import { CALL_COLUMNS, type Call, type CallRow, toCall } from "./call-rows.js";
import { loadCapacity, type Slot } from "./capacity.js";
import { type Lane, LaneChanges } from "./lanes.js";
import { rowsStatement, sql, type Tx } from "./sql.js";

const MAX_HEAD = 64;

/** A call's place in its queue. */
export interface Place {
  priority: number;
  turn: number;
  seq: number;
}

export interface QueueHead {
  /** The next calls, with their payloads: as many as there is room for or, from a place on, a full page. */
  calls: (Call & Place)[];
  /** How many attempts each of the slots could take. */
  room: number[];
  /** When a pace or a backoff next runs out. */
  waitMs?: number;
  empty: boolean;
}

export async function readQueueHead(
  tx: Tx,
  { tenant, capability, slots, after }: { tenant: string; capability: string; slots: Slot[]; after?: Place },
): Promise<QueueHead> {
  const capacity = await loadCapacity(tx, slots);
  const waits: number[] = [];
  const room = slots.map((slot) => {
    const { allowed, waitMs } = capacity.pace(slot);
    if (allowed <= 0) waits.push(waitMs);
    return Math.max(0, Math.min(capacity.free(slot), allowed));
  });
  const limit = Math.min(
    MAX_HEAD,
    room.reduce((sum, free) => sum + free, 0),
  );
  const inQueue = sql`status = 'queued' and tenant = ${tenant} and capability = ${capability}`;
  const calls: QueueHead["calls"] = [];
  let empty = false;
  if (limit > 0) {
    const rows = await tx.query<CallRow>(sql`
      select ${CALL_COLUMNS}, turn, seq, payload from calls
       where ${inQueue} and not_before <= ${tx.now} and expires_at > ${tx.now}
         ${after ? sql`and (priority, turn, seq) > (${after.priority}, ${after.turn}, ${after.seq})` : sql``}
       order by priority, turn, seq limit ${after ? MAX_HEAD : limit}`);
    calls.push(...(rows.map(toCall) as QueueHead["calls"]));
    if (rows.length === 0) {
      const [next] = await tx.query<{ at: number | null }>(sql`
        select min(not_before) as at
          from (select not_before from calls where ${inQueue} order by priority, turn limit 1000) as waiting`);
      empty = next?.at == null;
      if (next?.at != null && next.at > tx.now) waits.push(next.at - tx.now);
    }
  }
  return { calls, room, empty, waitMs: waits.length > 0 ? Math.min(...waits) : undefined };
}

export interface Claim extends Start {
  callId: string;
  plan: string;
  /** The attempt that the call was on when it was read from the queue. */
  afterAttempt: number;
}

const READ_QUEUED = rowsStatement<Claim>(
  { callId: "text" },
  `select call_id as "callId", status, attempt, tenant, capability, caller, priority, bytes, expires_at as "expiresAt"
     from calls {and rows} where call_id = :callId`,
);
const START = rowsStatement<{
  callId: string;
  holder: string;
  offer: string;
  plan: string;
  now: number;
  until: number;
}>(
  { callId: "text", holder: "text", offer: "text", plan: "text", now: "bigint", until: "bigint" },
  `update calls set status = 'running', attempt = attempt + 1, holder = :holder, offer = :offer, plan = :plan,
                    started_at = :now, deadline = :until, detached = 0, error = null
   {from rows} where call_id = :callId and status = 'queued'`,
);

/** Starts attempts, and answers each with the time, or with `undefined` if the call or its slot has gone. */
export async function claimCall(tx: Tx, claims: Claim[]): Promise<(number | undefined)[]> {
  type Row = Lane & Pick<Call, "callId" | "status" | "attempt" | "expiresAt"> & { bytes: number };
  const rows = new Map((await tx.forRows<Claim, Row>(READ_QUEUED, claims)).map((row) => [row.callId, row]));
  const capacity = await loadCapacity(
    tx,
    claims.map((claim) => claim.slot),
  );
  const lanes = new LaneChanges(tx);
  const started = new Set(
    claims.filter(({ callId, afterAttempt, slot }) => {
      const row = rows.get(callId);
      if (row?.status !== "queued" || row.attempt !== afterAttempt || row.expiresAt <= tx.now) return false;
      if (capacity.free(slot) <= 0 || capacity.pace(slot).allowed <= 0) return false;
      row.status = "running";
      capacity.take(slot);
      lanes.leave(row, row.bytes);
      return true;
    }),
  );
  await tx.forRows(
    START,
    [...started].map(({ callId, slot, plan, deadlineMs }) => ({
      callId,
      holder: slot.holder,
      offer: slot.offer,
      plan,
      now: tx.now,
      until: tx.now + deadlineMs,
    })),
  );
  await capacity.save();
  await lanes.save();
  return claims.map((claim) => (started.has(claim) ? tx.now : undefined));
}

export interface QueueSummary {
  queues: { tenant: string; capability: string; queued: number }[];
  /** The longest wait of a call at the head of one of the 50 longest queues. */
  oldestMs: number;
}

export async function summarizeQueues(tx: Tx): Promise<QueueSummary> {
  const queues = await tx.query<QueueSummary["queues"][number]>(
    sql`select tenant, capability, sum(queued) as queued from lanes group by tenant, capability order by 3 desc`,
  );
  let oldestMs = 0;
  for (const { tenant, capability } of queues.slice(0, 50)) {
    const [head] = await tx.query<{ at: number }>(sql`
      select accepted_at as at from calls where status = 'queued' and tenant = ${tenant} and capability = ${capability}
       order by priority, turn limit 1`);
    oldestMs = Math.max(oldestMs, tx.now - (head?.at ?? tx.now));
  }
  return { queues, oldestMs };
}

/** The queued calls that one credential made to one capability. */
export interface QueuedGroup {
  tenant: string;
  capability: string;
  identity: string;
}

export function listQueuedGroups(tx: Tx): Promise<QueuedGroup[]> {
  return tx.query(sql`select distinct tenant, capability, identity from calls where status = 'queued'`);
}
