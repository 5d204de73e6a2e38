import { type Call, SMALL_PAYLOAD_BYTES } from "../../calls/model/call.js";
import { hasRoom, newPool, type SlotPool } from "../../calls/model/slot-pool.js";
import type { Start } from "./accept.js";
import { withinBatch } from "./batches.js";
import { CALL_COLUMNS, type CallRow, toCall } from "./call-rows.js";
import { loadCapacity, type Slot } from "./capacity.js";
import { type Lane, LaneChanges } from "./lanes.js";
import { rowsStatement, type Sql, sql, type Tx } from "./sql.js";

const MAX_HEAD = 64;
/** A page's payloads are parsed in one turn of the event loop. */
const MAX_HEAD_BYTES = 1024 * 1024;
/** How many lanes fill a page when they have to be read one by one. */
const MAX_LANES = 16;

/** A call's place in its queue. */
export interface Place {
  priority: number;
  turn: number;
  seq: number;
}

export type QueuedCall = Call & Place & { bytes: number };

export interface QueueHead {
  /** The next calls: as many as there is room for or, from a place on, a full page. Only small payloads come along. */
  calls: QueuedCall[];
  /** For each of the slots, the pools in which an attempt needs room. The offer's pace is one of them. */
  pools: SlotPool[][];
  /** When a pace or a backoff next runs out. */
  waitMs?: number;
  /** Whether a slot that comes free may let a call start. */
  blocked: boolean;
}

export interface HeadRequest {
  tenant: string;
  capability: string;
  slots: Slot[];
  /** For each of the slots, the callers whose calls cannot go there now. */
  barred?: string[][];
  after?: Place;
}

/** Passes over the calls of callers that have no room in any slot, however many of them stand at the head. */
export async function readQueueHead(
  tx: Tx,
  { tenant, capability, slots, barred, after }: HeadRequest,
): Promise<QueueHead> {
  const wanted = slots.map((slot) => ({ tenant, capability, slot }));
  const capacity = await loadCapacity(tx, wanted, MAX_HEAD);
  const waits: number[] = [];
  const paces = new Map<string, SlotPool>();
  let room = 0;
  const pools = slots.map((slot) => {
    const { allowed, waitMs } = capacity.pace(slot);
    if (allowed <= 0) waits.push(waitMs);
    room += Math.max(0, Math.min(capacity.free(slot), allowed));
    const pace = paces.get(slot.offer) ?? { ...newPool(allowed), keepsSpare: false };
    paces.set(slot.offer, pace);
    return [...capacity.pools(slot), pace];
  });
  const answer = (calls: QueuedCall[], blocked: boolean): QueueHead => ({
    calls,
    pools,
    blocked,
    waitMs: waits.length > 0 ? Math.min(...waits) : undefined,
  });
  if (room === 0) return answer([], true);

  const lanes = await tx.query<Lane>(
    sql`select caller, priority from lanes where tenant = ${tenant} and capability = ${capability}`,
  );
  const fits = (needed: SlotPool[], caller: string): boolean => needed.every((pool) => hasRoom(pool, caller));
  const mayStart = ({ caller }: Lane): boolean =>
    pools.some((needed, at) => !barred?.[at]?.includes(caller) && fits(needed, caller));
  const short = lanes.some(({ caller }) => !pools.every((needed) => fits(needed, caller)));
  if (!lanes.some(mayStart)) return answer([], short);

  const inQueue = sql`status = 'queued' and tenant = ${tenant} and capability = ${capability}`;
  const sources = lanes.every(mayStart)
    ? [inQueue]
    : (await lanesInTurn(tx, tenant, capability))
        .filter(mayStart)
        .slice(0, MAX_LANES)
        .map(({ caller, priority }) => sql`${inQueue} and caller = ${caller} and priority = ${priority}`);
  const limit = after ? MAX_HEAD : Math.min(MAX_HEAD, room);
  const calls: QueuedCall[] = [];
  for (const source of sources) calls.push(...(await readDue(tx, source, after, limit)));
  calls.sort((a, b) => a.priority - b.priority || a.turn - b.turn || a.seq - b.seq);
  for (const source of calls.length === 0 ? sources : []) {
    const [next] = await tx.query<{ at: number | null }>(sql`
      select min(not_before) as at
        from (select not_before from calls where ${source} order by priority, turn limit 1000) as waiting`);
    if (next?.at != null && next.at > tx.now) waits.push(next.at - tx.now);
  }
  return answer(withinBatch(calls.slice(0, limit), MAX_HEAD_BYTES), short || calls.length > 0);
}

async function readDue(tx: Tx, source: Sql, after: Place | undefined, limit: number): Promise<QueuedCall[]> {
  const rows = await tx.query<CallRow>(sql`
    select ${CALL_COLUMNS}, turn, seq, case when bytes <= ${SMALL_PAYLOAD_BYTES} then payload end as payload from calls
     where ${source} and not_before <= ${tx.now} and expires_at > ${tx.now}
       ${after ? sql`and (priority, turn, seq) > (${after.priority}, ${after.turn}, ${after.seq})` : sql``}
     order by priority, turn, seq limit ${limit}`);
  return rows.map(toCall) as QueuedCall[];
}

/** A queue's lanes, in the order of their first calls. */
function lanesInTurn(tx: Tx, tenant: string, capability: string): Promise<Lane[]> {
  return tx.query(sql`
    select caller, priority from lanes where tenant = ${tenant} and capability = ${capability}
     order by priority, (select min(turn) from calls where status = 'queued' and tenant = lanes.tenant
                            and caller = lanes.caller and capability = lanes.capability and priority = lanes.priority)`);
}

const READ_PAYLOAD = rowsStatement<{ callId: string }>(
  { callId: "text" },
  `select call_id as "callId", case when status = 'queued' then payload end as payload
     from calls {and rows} where call_id = :callId`,
);

/** The payloads, by call id, of those of the calls that are still queued. */
export async function readQueuedPayloads(tx: Tx, callIds: string[]): Promise<Map<string, string>> {
  const rows = await tx.forRows<{ callId: string }, { callId: string; payload: string | null }>(
    READ_PAYLOAD,
    callIds.map((callId) => ({ callId })),
  );
  return new Map(rows.flatMap(({ callId, payload }) => (payload === null ? [] : [[callId, payload] as const])));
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
    claims.flatMap(({ callId, slot }) => {
      const row = rows.get(callId);
      return row ? { tenant: row.tenant, capability: row.capability, slot } : [];
    }),
  );
  const lanes = new LaneChanges(tx);
  const started = new Set(
    claims.filter(({ callId, afterAttempt, slot }) => {
      const row = rows.get(callId);
      if (row?.status !== "queued" || row.attempt !== afterAttempt || row.expiresAt <= tx.now) return false;
      if (!capacity.hasRoom(slot, row.caller) || capacity.pace(slot).allowed <= 0) return false;
      row.status = "running";
      capacity.take(slot, row.caller);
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
