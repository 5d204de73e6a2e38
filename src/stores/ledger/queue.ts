import { type Call, PRIORITY, SMALL_PAYLOAD_BYTES } from "../../calls/model/call.js";
import { hasRoom, newPool, type SlotPool, SMALL_POOL } from "../../calls/model/slot-pool.js";
import type { AttemptPlan } from "../../calls/model/states.js";
import { withinBatch } from "./batches.js";
import { type CallRow, OPEN_CALL_COLUMNS, STATE_COLUMNS, type StoredState, toCall } from "./call-rows.js";
import type { Claim, Lane, Slot, Start } from "./call-writes.js";
import { EMPTY_POOL, isInstance, type PoolRow, paceOf, readPool, readSomeCallers, toSlotPool } from "./capacity.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { empty, listOf, raw, type Sql, sql } from "./sql.js";
import type { StartedAttempts } from "./started-attempts.js";

const MAX_HEAD = 64;
/** A page's payloads are parsed in one turn of the event loop. */
const MAX_HEAD_BYTES = 1024 * 1024;
/** How many lanes fill a page when they have to be read one by one. */
const MAX_LANES = 16;

/** A call's place in its queue. */
export interface QueuePosition {
  priority: number;
  turn: number;
  seq: number;
}

export type QueuedCall = Call & QueuePosition & StoredState;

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
  after?: QueuePosition;
}

/** A queue's lanes and what its slots have free, in one round trip. */
async function readRoom(
  db: Database,
  { tenant, capability, slots }: HeadRequest,
): Promise<{ lanes: Lane[]; pools: SlotPool[][]; room: number; waits: number[] }> {
  const now = db.now();
  const limits = new Map(slots.map(({ offer, maxConcurrency }) => [offer, maxConcurrency]));
  for (const { holder, holderLimit } of slots) if (holderLimit !== undefined) limits.set(holder, holderLimit);
  const small = [...limits.values()].some((limit) => limit > 1 && limit <= SMALL_POOL);
  const [lanes, ...rows] = await db.lookUpAll<[Lane, ...PoolRow[]]>(
    sql`select caller, priority from lanes where tenant = ${tenant} and capability = ${capability}`,
    ...[...limits.keys()].map(readPool),
    ...(small ? [readSomeCallers(tenant, capability, now)] : []),
  );
  const shared = small && (rows.at(-1)?.length ?? 0) > 1;
  const stored = new Map(
    [...limits].map(([key, limit], at) => {
      const row = rows[at]?.[0] ?? EMPTY_POOL;
      const pool = toSlotPool(row, limit);
      pool.keepsSpare ||= shared;
      return [key, { pool, starts: row.starts }];
    }),
  );

  const waits: number[] = [];
  const paces = new Map<string, SlotPool>();
  let room = 0;
  const pools = slots.map(({ offer, holder, qps }) => {
    const starts = stored.get(offer)?.starts as string;
    const pace = qps === undefined ? undefined : paceOf(JSON.parse(starts), qps, now);
    if (pace && pace.allowed <= 0) waits.push(pace.waitMs);
    const paced = paces.get(offer) ?? { ...newPool(pace?.allowed ?? Number.POSITIVE_INFINITY), keepsSpare: false };
    paces.set(offer, paced);
    const needed = [stored.get(offer)?.pool, stored.get(holder)?.pool, paced].filter((pool) => pool !== undefined);
    room += Math.max(0, Math.min(...needed.map(({ limit, used }) => limit - used)));
    return needed;
  });
  return { lanes, pools, room, waits };
}

export async function readQueueHead(db: Database, request: HeadRequest): Promise<QueueHead> {
  const { tenant, capability, barred, after } = request;
  const { lanes, pools, room, waits } = await readRoom(db, request);
  const answer = (calls: QueuedCall[], blocked: boolean): QueueHead => ({
    calls,
    pools,
    blocked,
    waitMs: waits.length > 0 ? Math.min(...waits) : undefined,
  });
  if (room === 0) return answer([], true);

  const fits = (needed: SlotPool[], caller: string): boolean => needed.every((pool) => hasRoom(pool, caller));
  const mayStart = ({ caller }: Lane): boolean =>
    pools.some((needed, at) => !barred?.[at]?.includes(caller) && fits(needed, caller));
  const short = lanes.some(({ caller }) => !pools.every((needed) => fits(needed, caller)));
  if (!lanes.some(mayStart)) return answer([], short);

  const inQueue = sql`o.status = 'queued' and o.tenant = ${tenant} and o.capability = ${capability}
    and o.priority < ${raw(`${PRIORITY.awaitingApproval}`)}`;
  const sources = lanes.every(mayStart)
    ? [inQueue]
    : (await lanesInTurn(db, tenant, capability))
        .filter(mayStart)
        .slice(0, MAX_LANES)
        .map(({ caller, priority }) => sql`${inQueue} and o.caller = ${caller} and o.priority = ${priority}`);
  if (sources.length === 0) return answer([], short);
  const [now, limit] = [db.now(), after ? MAX_HEAD : Math.min(MAX_HEAD, room)];
  const pages = await db.lookUpAll<CallRow[]>(...sources.map((source) => readDue(source, after, limit, now)));
  const calls = pages.flat().map(toCall<QueuedCall>);
  calls.sort((a, b) => a.priority - b.priority || a.turn - b.turn || a.seq - b.seq);
  if (calls.length === 0) {
    const firsts = await db.lookUpAll<{ at: number | null }[]>(...sources.map(readNextDue));
    for (const { at } of firsts.flat()) if (at !== null && at > now) waits.push(Math.max(0, at - db.now()));
  }
  return answer(withinBatch(calls.slice(0, limit), MAX_HEAD_BYTES), short || calls.length > 0);
}

function readDue(source: Sql, after: QueuePosition | undefined, limit: number, now: number): Sql {
  return sql`
    select ${OPEN_CALL_COLUMNS}, ${STATE_COLUMNS}, o.seq,
           case when o.bytes <= ${SMALL_PAYLOAD_BYTES} then coalesce(o.unmasked_payload, c.payload) end as payload
      from (select * from open_calls as o
             where ${source} and o.not_before <= ${now} and o.expires_at + 0 > ${now}
               ${after ? sql`and (o.priority, o.turn, o.seq) > (${after.priority}, ${after.turn}, ${after.seq})` : empty}
             order by o.priority, o.turn, o.seq limit ${limit}) as o cross join calls as c where c.seq = o.seq`;
}

function readNextDue(source: Sql): Sql {
  return sql`select min(not_before) as at
               from (select not_before from open_calls as o where ${source} order by priority, turn limit 1000) as waiting`;
}

/** A queue's lanes, in the order of their first calls. */
function lanesInTurn(db: Database, tenant: string, capability: string): Promise<Lane[]> {
  return db.lookUp(sql`
    select caller, priority from lanes where tenant = ${tenant} and capability = ${capability}
     order by priority, (select min(turn) from open_calls where status = 'queued' and tenant = lanes.tenant
                            and caller = lanes.caller and capability = lanes.capability and priority = lanes.priority)`);
}

export async function readQueuedPayloads(db: Database, callIds: string[]): Promise<Map<string, string>> {
  const rows = await db.lookUp<{ callId: string; payload: string }>(sql`
    select o.call_id as "callId", coalesce(o.unmasked_payload, c.payload) as payload
      from open_calls as o cross join calls as c
     where c.seq = o.seq and o.call_id in ${listOf(db.dialect, callIds)} and o.status || '' = 'queued'`);
  return new Map(rows.map(({ callId, payload }) => [callId, payload]));
}

export interface WantedStart extends Start {
  /** As it was read from the queue. */
  call: QueuedCall;
  plan: AttemptPlan;
}

export async function claimCall(
  db: Database,
  started: StartedAttempts,
  { call, plan, slot, deadlineMs }: WantedStart,
): Promise<number | undefined> {
  const { callId, tenant, capability, caller, priority, version, bytes } = call;
  const lane = { tenant, capability, caller, priority };
  const claim: Claim = { type: "claim", ...lane, callId, version, bytes, slot, deadlineMs, plan: JSON.stringify(plan) };
  const locks = [LOCK.calls(tenant, capability), ...(isInstance(slot.holder) ? [LOCK.instance(slot.holder)] : [])];
  const running: StoredState & Pick<Call, "payload"> = {
    ...call,
    version: version + 1,
    status: "running",
    attempt: call.attempt + 1,
    holder: slot.holder,
    offer: slot.offer,
    plan,
    remoteId: undefined,
    payload: undefined,
  };
  // It is noted before the answer, so that after a commit in doubt the undoing waits its turn behind that commit.
  started.set(callId, running);
  const written = await db.write(() => ({ locks, call: claim, tenant, agent: caller }));
  if (written.call?.kind === "running") {
    running.startedAt = written.at;
    return written.at;
  }
  started.delete(callId);
  return undefined;
}

export interface QueueSummary {
  queues: { tenant: string; capability: string; queued: number }[];
  /** The longest wait of a call at the head of one of the 50 longest queues. */
  oldestMs: number;
}

export async function summarizeQueues(db: Database): Promise<QueueSummary> {
  const sizes = sql`select tenant, capability, sum(queued) as queued from lanes group by tenant, capability order by 3 desc`;
  const queues = await db.lookUp<QueueSummary["queues"][number]>(sizes);
  if (queues.length === 0) return { queues, oldestMs: 0 };
  const [oldest] = await db.lookUp<{ at: number | null }>(sql`
    select min((select accepted_at from open_calls
                 where status = 'queued' and tenant = longest.tenant and capability = longest.capability
                 order by priority, turn limit 1)) as at
      from (${sizes} limit 50) as longest`);
  return { queues, oldestMs: Math.max(0, db.now() - (oldest?.at ?? Number.POSITIVE_INFINITY)) };
}

/** The queued calls that one credential made to one capability. */
export interface QueuedGroup {
  tenant: string;
  capability: string;
  identity: string;
}

export async function listQueuedGroups(db: Database): Promise<QueuedGroup[]> {
  const any = await db.lookUp(sql`select 1 as queued from open_calls where status = 'queued' limit 1`);
  if (any.length === 0) return [];
  return db.search(sql`
    select distinct o.tenant, o.capability, c.identity from open_calls as o cross join calls as c
     where c.seq = o.seq and o.status = 'queued'`);
}
