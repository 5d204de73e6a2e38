import type { Call } from "../../calls/model/call.js";
import { accountOf, type BudgetUse, readBudgetUse } from "./budgets.js";
import { getCall } from "./call-reads.js";
import type { StoredState } from "./call-rows.js";
import type { Accept, CallAnswer, NewCall, OwnedBudget, Start } from "./call-writes.js";
import { isInstance } from "./capacity.js";
import { type Database, START_OVER } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL } from "./signals.js";
import type { StartedAttempts } from "./started-attempts.js";

export type Acceptance =
  | { kind: "running"; at: number }
  /** `invokes` is how many Invokes ran at the offer or waited for the capability, on all replicas. */
  | { kind: "queued"; at: number; invokes: number }
  | { kind: "existing"; call: Call }
  | { kind: "paced"; waitMs: number }
  | { kind: "over_budget"; use: BudgetUse }
  | { kind: "bad_ticket" }
  | { kind: "too_many_approvals" }
  | { kind: "queue_full"; limit: "calls" | "bytes" };

export function acceptCall(db: Database, started: StartedAttempts, call: NewCall): Promise<Acceptance> {
  const { callId, tenant, caller, capability, requestId, budgets, start } = call;
  const locks = [LOCK.calls(tenant, capability)];
  if (start && isInstance(start.slot.holder)) locks.push(LOCK.instance(start.slot.holder));
  if (call.approval) locks.push(LOCK.approvals(tenant));
  if (budgets) locks.push(LOCK.budgets(tenant));
  if (call.wording) locks.push(LOCK.wordings(tenant, caller));

  return db.transact(async (tx): Promise<Acceptance> => {
    const accounts = budgets?.map((budget) => accountOf(tenant, budget, tx.now));
    const chargedTo = accounts && JSON.stringify([...new Set(accounts.map(({ account }) => account))]);
    const write: Accept = { type: "accept", call, accounts, chargedTo };
    // It is noted before the answer, so that after a commit in doubt the undoing waits its turn behind that commit.
    const first = start && firstAttempt(write, start, tx.now);
    if (first) started.set(callId, first);
    const { at, call: answer } = await tx.commit({ locks, call: write, tenant, agent: caller });
    const { kind, value } = answer as CallAnswer;
    if (first && kind === "running") first.startedAt = at;
    if (kind === "running") return { kind, at };
    started.delete(callId);
    switch (kind) {
      case "queued":
        db.signal(call.approval ? SIGNAL.approvalRequested : SIGNAL.queued(tenant, capability));
        return { kind, at, invokes: value };
      case "existing": {
        const first = await getCall(db, { tenant, caller, requestId, content: "small" });
        if (!first) throw START_OVER;
        return { kind, call: first };
      }
      case "over_budget": {
        const [use] = await readBudgetUse(db, { tenant, budgets: [budgets?.[value] as OwnedBudget] });
        return { kind, use: use as BudgetUse };
      }
      case "paced":
        return { kind, waitMs: value };
      case "bad_ticket":
      case "too_many_approvals":
        return { kind };
      default:
        return { kind: "queue_full", limit: kind === "too_many_calls" ? "calls" : "bytes" };
    }
  });
}

function firstAttempt({ call, chargedTo }: Accept, { slot }: Start, now: number): StoredState {
  return {
    callId: call.callId,
    tenant: call.tenant,
    caller: call.caller,
    capability: call.capability,
    priority: call.priority,
    version: 0,
    status: "running",
    attempt: 1,
    turn: 0,
    runs: 0,
    mayHaveRun: false,
    cancelRequested: false,
    holder: slot.holder,
    offer: slot.offer,
    plan: JSON.parse(call.plan),
    acceptedAt: now,
    startedAt: undefined,
    expiresAt: now + call.expiresInMs,
    bytes: call.bytes,
    cost: call.cost,
    chargedTo,
    hasCallback: call.callbackUrl === undefined ? undefined : 1,
    wordingId: call.wording?.id,
    terms: { retentionSeconds: call.retentionSeconds },
    history: [],
  };
}
