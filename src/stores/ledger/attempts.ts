import type { Call, Progress } from "../../calls/model/call.js";
import type { CallError, CallEvent } from "../../calls/model/states.js";
import { type AuditEntry, appendAudit } from "./audit.js";
import { withinBatch } from "./batches.js";
import { getCall } from "./call-reads.js";
import type { QueuedGroup } from "./queue.js";
import { empty, type Sql, sql, type Tx } from "./sql.js";
import { type Applied, changeCall } from "./transitions.js";

/** How many calls one sweep ends, so that it never holds the write lock for long. */
const SWEEP_BATCH = 250;

export interface Extension {
  callId: string;
  attempt: number;
  /** The deadline moves to this long from now, up to the expiry; or, for `detach`, to the expiry. */
  extend: number | "detach";
  progress?: Progress;
}

/** `undefined`: the attempt is no longer running. */
export async function extendAttempt(
  tx: Tx,
  { callId, attempt, extend, progress }: Extension,
): Promise<{ cancelRequested: boolean; remainingMs: number } | undefined> {
  const until = extend === "detach" ? Number.MAX_SAFE_INTEGER : tx.now + extend;
  const [row] = await tx.query<{ cancel: number; deadline: number }>(sql`
    update calls
       set deadline = case when deadline > expires_at or deadline > ${until} then deadline
                           when expires_at < ${until} then expires_at else ${until} end,
           may_have_run = 1 ${extend === "detach" ? sql`, detached = 1` : empty}
           ${progress ? sql`, progress = ${JSON.stringify(progress)}` : empty}
     where call_id = ${callId} and attempt = ${attempt} and status = 'running'
    returning cancel_requested as cancel, deadline`);
  return row && { cancelRequested: row.cancel === 1, remainingMs: row.deadline - tx.now };
}

/**
 * Marks a running call `may_have_run` before anyone is shown it. The flag never goes back, yet an attempt that nobody
 * saw running can still turn out never to have left.
 */
export async function markMayHaveRun(tx: Tx, callId: string): Promise<Call | undefined> {
  await tx.query(sql`update calls set may_have_run = 1 where call_id = ${callId} and status = 'running'`);
  return getCall(tx, { callId });
}

async function changeWhere(tx: Tx, where: Sql, event: CallEvent): Promise<Applied[]> {
  const rows = await tx.query<{ callId: string; bytes: number }>(
    sql`select call_id as "callId", bytes from calls where ${where} limit ${SWEEP_BATCH}`,
  );
  const applied = await changeCall(
    tx,
    withinBatch(rows).map(({ callId }) => ({ callId, event })),
  );
  return applied.filter((change) => change !== undefined);
}

const overdue = (now: number): Sql => sql`status = 'running' and holder is not null and deadline < ${now}`;
const expired = (now: number): Sql => sql`status = 'queued' and expires_at <= ${now}`;

export async function isSweepDue(tx: Tx): Promise<boolean> {
  const rows = await tx.query(sql`
    select 1 as due where exists (select 1 from calls where ${overdue(tx.now)})
                       or exists (select 1 from calls where ${expired(tx.now)})`);
  return rows.length > 0;
}

/** Ends or requeues attempts past their deadline, and fails queued calls past their expiry. */
export async function sweepCalls(tx: Tx): Promise<Applied[]> {
  const error = {
    reason: "expired",
    message: "The call expired in the queue; `expires_in` sets how long it may wait.",
  };
  return [
    ...(await changeWhere(tx, overdue(tx.now), { type: "deadline" })),
    ...(await changeWhere(tx, expired(tx.now), { type: "drop", error })),
  ];
}

export function dropQueued(tx: Tx, { group, error }: { group: QueuedGroup; error: CallError }): Promise<Applied[]> {
  const where = sql`status = 'queued' and tenant = ${group.tenant} and capability = ${group.capability}
    and identity = ${group.identity} order by priority, turn`;
  return changeWhere(tx, where, { type: "drop", error });
}

/** Cancels a batch of an agent's queued calls. */
export function cancelQueuedOf(tx: Tx, { tenant, caller }: { tenant: string; caller: string }): Promise<Applied[]> {
  const where = sql`status = 'queued' and tenant = ${tenant} and caller = ${caller} order by capability, priority, turn`;
  return changeWhere(tx, where, { type: "cancel" });
}

/** Brings forward the deadlines of a holder that is known to be gone. Calls that await a callback go on. */
export async function abandonAttempts(tx: Tx, holder: string): Promise<void> {
  await tx.query(sql`update calls set deadline = 0 where status = 'running' and holder = ${holder} and detached = 0`);
}

export async function resolveCall(
  tx: Tx,
  { callId, event, audit }: { callId: string; event: CallEvent & { type: "resolve" }; audit: AuditEntry },
): Promise<Applied | undefined> {
  const [applied] = await changeCall(tx, [{ callId, event }]);
  if (applied) await appendAudit(tx, [audit]);
  return applied;
}
