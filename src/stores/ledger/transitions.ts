import { randomUUID } from "node:crypto";
import { fromNanos, toNanos } from "../../base/money.js";
import { awaitsApproval, type HistoryEntry, PRIORITY, startOf } from "../../calls/model/call.js";
import { latencyMs } from "../../calls/model/latency.js";
import {
  type CallEvent,
  type CallStatus,
  CHECK_WINDOW_MS,
  hasEnded,
  nextState,
  type Transition,
} from "../../calls/model/states.js";
import { closeForCall } from "./approvals.js";
import { type AuditEntry, insertAudit } from "./audit.js";
import { CALL_COLUMNS, type CallRow, STATE_COLUMNS, type StoredState, toCall, WITH_STATE } from "./call-rows.js";
import { type CallAnswer, MOVED, type Move } from "./call-writes.js";
import { isInstance } from "./capacity.js";
import { type Database, START_OVER, type Transaction } from "./database.js";
import type { Write } from "./driver.js";
import { erasedError } from "./erasure/errors.js";
import { expiringAfterEnd } from "./erasure/expiries.js";
import { LOCK } from "./locks.js";
import { SIGNAL, TOPIC } from "./signals.js";
import { empty, sql } from "./sql.js";
import type { StartedAttempts } from "./started-attempts.js";
import { addToTotals } from "./totals.js";

export interface CallChange {
  callId: string;
  event: CallEvent;
  /** Written with the transition, when an admin settles a call. */
  audit?: AuditEntry;
}

/** A transition that was stored, without the content that its sender already has. */
export interface Applied extends Omit<Transition, "content" | "responseHeaders" | "retry" | "check"> {
  from: CallStatus;
  mayHaveRun: boolean;
  at: number;
  elapsedMs: number;
}

export const MAX_HISTORY = 30;
/** Why Reach itself takes back an attempt that it has not sent, which says nothing of the version. */
const TAKEN_BACK = ["store_unavailable", "provider_gone"];
const URGENT = { urgent: true };

export function changeCall(db: Database, started: StartedAttempts, change: CallChange): Promise<Applied | undefined> {
  const { callId, event } = change;
  return db.transact(async (tx) => {
    const known = started.get(callId);
    const expected = known && nextState(known, event, tx.now);
    if (expected) {
      const applied = await storeTransition(db, tx, known, change, expected);
      started.delete(callId);
      if (applied) return applied;
    }
    const [row] = await db.lookUp<CallRow>(sql`
      select ${CALL_COLUMNS}, ${STATE_COLUMNS}, r.seq as "receiptSeq" from calls as c ${WITH_STATE}
       where c.call_id = ${callId}`);
    const state = row && toCall<StoredState>(row);
    const next = state && nextState(state, event, tx.now);
    if (!next) return undefined;
    const applied = await storeTransition(db, tx, state, change, state.terms.erased ? withoutTexts(next) : next);
    if (!applied) throw START_OVER;
    return applied;
  });
}

/** A late result settles a call that was erased while it was `unknown`, but brings no text back. */
function withoutTexts(next: Transition): Transition {
  const error = next.error && erasedError(next.error);
  return { ...next, error, content: undefined, responseHeaders: undefined };
}

/**
 * One conditional write, and its signals. `undefined`: the call is no longer in that state. The condition and the
 * statements are those of a denial.
 */
export async function storeTransition(
  db: Database,
  tx: Transaction,
  state: StoredState,
  { event, audit, condition, statements = [] }: CallChange & Pick<Write, "condition" | "statements">,
  next: Transition,
): Promise<Applied | undefined> {
  const { callId, tenant, caller, capability, holder, status: from } = state;
  const { status, runs, cancelRequested, error, cost } = next;
  const move = toMove(state, event, next, tx.now);
  const freed = from === "running" && status !== "running" ? holder : undefined;
  const locks = [LOCK.calls(tenant, capability)];
  if (freed && isInstance(freed)) locks.push(LOCK.instance(freed));
  if (move.charge) locks.push(LOCK.budgets(tenant));
  if (move.learnedWording) locks.push(LOCK.wordings(tenant, caller));
  const write: Write = { locks, call: move, tenant, agent: caller };
  if (move.priority === PRIORITY.awaitingApproval) {
    const closed = state.expiresAt <= tx.now ? "expired" : "cancelled";
    write.condition = condition;
    write.statements = [...statements, closeForCall(callId, closed, tx.now)];
  }
  const whole = from === "unknown" ? reopening(write, state, tx.now, audit) : write;
  const { retentionSeconds } = state.terms;
  if (retentionSeconds !== undefined && hasEnded(status))
    whole.statements = [...(whole.statements ?? []), expiringAfterEnd(callId, tx.now + retentionSeconds * 1000)];
  const { at, call } = await tx.commit(whole, URGENT);
  const { kind, value } = call as CallAnswer;
  if (kind === "lost") return undefined;

  if (holder && from === "running" && event.type !== "result") db.signal(SIGNAL.holder(holder));
  if (freed && isInstance(freed)) db.signal(SIGNAL.slotFreed(freed));
  else if (freed) db.signals.emitAll([SIGNAL.slotFreed(freed)]);
  if (status === "queued" || (freed && value & MOVED.othersWait)) db.signal(SIGNAL.queued(tenant, capability));
  if (hasEnded(status)) {
    db.signal(SIGNAL.call(callId));
    db.signal(SIGNAL.topic(tenant, TOPIC.receipts(caller)));
    db.signal(SIGNAL.topic(tenant, TOPIC.allReceipts));
  }
  if (move.webhookId) db.signal(SIGNAL.webhookDue);
  if (next.check) db.signal(SIGNAL.checkDue);
  if (value & MOVED.learned) db.signal(SIGNAL.learned(tenant, caller));
  const elapsedMs = latencyMs({ acceptedAt: state.acceptedAt, endedAt: at, history: state.history }) ?? 0;
  return { from, status, runs, cancelRequested, error, cost, mayHaveRun: move.mayHaveRun, at, elapsedMs };
}

function toMove(state: StoredState, event: CallEvent, next: Transition, now: number): Move {
  const { status, runs, error, content } = next;
  const ends = hasEnded(status);
  const responseHeaders = next.responseHeaders && JSON.stringify(next.responseHeaders);
  return {
    type: "move",
    callId: state.callId,
    tenant: state.tenant,
    capability: state.capability,
    caller: state.caller,
    priority: awaitsApproval(state) ? PRIORITY.awaitingApproval : state.priority,
    version: state.version ?? 0,
    was: state.status,
    holder: state.holder,
    offer: state.offer,
    ifOverdue: event.type === "deadline",
    mayHaveRun: state.mayHaveRun || runs > 0 || next.check === true,
    status,
    runs,
    cancelRequested: next.cancelRequested,
    delayMs: next.retry?.delayMs ?? (next.check && CHECK_WINDOW_MS),
    history: historyAfter(state, event, next, now),
    // The totals find a timeout by the start of this text.
    error: error && JSON.stringify({ reason: error.reason, message: error.message }),
    content,
    responseHeaders,
    cost: next.cost,
    bytes: state.bytes,
    contentBytes:
      (content ? Buffer.byteLength(content) : 0) + (responseHeaders ? Buffer.byteLength(responseHeaders) : 0),
    check: next.check ? "ask" : state.plan?.checkable && status !== "running" ? "drop" : undefined,
    charge: ends && state.chargedTo ? chargeOf(state, state.chargedTo, next) : undefined,
    webhookId: ends && state.hasCallback ? `msg_${randomUUID()}` : undefined,
    learnedWording: status === "success" ? state.wordingId : undefined,
  };
}

/** Gives back the call if it never ran, and what was reserved but not spent. */
function chargeOf(state: StoredState, accounts: string, { runs, cost = "0" }: Transition): Move["charge"] {
  const nanos = toNanos(cost) - toNanos(state.cost);
  if (runs > 0 && nanos === 0n) return undefined;
  return { accounts, calls: runs === 0 ? -1 : 0, cost: nanos < 0n ? `-${fromNanos(-nanos)}` : fromNanos(nanos) };
}

/** Only what the other columns do not tell is kept here, so most calls have no history. */
function historyAfter(state: StoredState, event: CallEvent, next: Transition, at: number): string | undefined {
  const aboutAttempt = (): string =>
    `attempt ${state.attempt}, by ${state.plan?.provider}: ${next.error?.message ?? "not started"}`.slice(0, 300);
  let entry: HistoryEntry;
  if (state.status === "unknown") {
    entry = { at: state.endedAt ?? at, event: "unknown", detail: state.error?.message ?? "" };
  } else if (next.status === "running") {
    entry = next.check
      ? { at, event: "checking", detail: aboutAttempt() }
      : { at, event: "cancel_requested", detail: "" };
  } else if (next.status === "queued") {
    const [started, failed] = [startOf(state), failureOf(state, next, at)];
    entry = { at, event: "requeued", detail: aboutAttempt(), avoid: next.retry?.avoid, started, failed };
  } else {
    return undefined;
  }
  const resolved = event.type === "resolve" ? [{ at, event: "resolved", detail: event.note ?? "" }] : [];
  return JSON.stringify([...state.history, entry, ...resolved].slice(-MAX_HISTORY));
}

function failureOf(state: StoredState, { error }: Transition, at: number): HistoryEntry["failed"] {
  const { attempt, plan, startedAt = at } = state;
  if (!plan || !error || TAKEN_BACK.includes(error.reason)) return undefined;
  return { attempt, version: plan.version, elapsedMs: Math.max(0, at - startedAt) };
}

/**
 * An `unknown` call is settled by opening it again and ending it anew, in one transaction. Its first receipt stays in
 * the log for those who read it in order, and is taken back out of the totals.
 */
function reopening(write: Write, state: StoredState, now: number, audit: AuditEntry | undefined): Write {
  const { callId, tenant, caller, capability, priority, receiptSeq, endedAt = 0, cost } = state;
  const timedOut = Number(state.error?.reason === "timeout");
  const counted = { tenant, caller, capability, status: state.status, timedOut, endedAt, cost, calls: -1 };
  // An erasure shows in the receipt's bytes only if retention had not emptied it already.
  const notErasedSince = state.terms.erased
    ? empty
    : sql`and not exists (select 1 from calls where call_id = ${callId} and terms like '%"erased":true%')`;
  return {
    ...write,
    locks: [...(write.locks ?? []), LOCK.totals, LOCK.webhooks(tenant)],
    condition: sql`exists (select 1 from changes where seq = ${receiptSeq} and superseded = 0 and runs = ${state.runs}
                             and bytes = ${state.bytes}) ${notErasedSince}`,
    statements: [
      sql`update changes set superseded = 1 where seq = ${receiptSeq}`,
      sql`insert into open_calls (call_id, seq, tenant, caller, capability, priority, turn, accepted_at, status, attempt,
                                  holder, started_at, deadline, expires_at, bytes, remote_id, plan)
          select ${callId}, call_seq, tenant, agent, capability, ${priority}, 0, accepted_at, status, attempt,
                 holder, started_at, deadline, expires_at, bytes, remote_id, plan
            from changes where seq = ${receiptSeq}`,
      ...addToTotals([{ ...counted, latencyMs: latencyMs(state) }]),
      ...(audit ? [insertAudit(audit, now)] : []),
    ],
  };
}
