import { PRIORITY, WAITING_PROGRESS, waitingEntry } from "../../../calls/model/call.js";
import { hasEnded } from "../../../calls/model/states.js";
import { hasRoomToAsk, insertForCall } from "../approvals.js";
import {
  type Accept,
  type CallAnswer,
  type CallWrite,
  type Claim,
  MAX_PACED_WAIT_MS,
  MOVED,
  type Move,
  type NewCall,
} from "../call-writes.js";
import type { Pace } from "../capacity.js";
import { noteWordingStatement } from "../learned.js";
import { fitsShare, type QuotaUse, readQuotaUse } from "../stored-bytes.js";
import { adjust, findExceeded, reserve } from "./accounts.js";
import type { Connection } from "./connection.js";
import { Lanes } from "./lanes.js";
import { Pools } from "./pools.js";

const answer = (kind: CallAnswer["kind"], value = 0): CallAnswer => ({ kind, value });

const INSERT_CALL = `
  insert into calls (call_id, tenant, caller, request_id, capability, session_id, parent_call_id, priority, accepted_at,
    token_id, basis, payload_hash, identity, reserved_cost, charged_to, callback_url, wording_id, terms, payload)
  values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) on conflict (request_id, caller, tenant) do nothing`;
const INSERT_OPEN = `
  insert into open_calls (call_id, seq, tenant, caller, capability, priority, accepted_at, turn, status, attempt, holder,
    offer, started_at, deadline, expires_at, bytes, plan, unmasked_payload)
  values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
const HOLD = `update open_calls set priority = ${PRIORITY.awaitingApproval}, history = ?, progress = ? where call_id = ?`;
const START = `
  update open_calls set version = version + 1, status = 'running', attempt = attempt + 1, holder = ?4, offer = ?5,
                        plan = ?6, started_at = ?3, deadline = ?3 + ?7, detached = 0, remote_id = null
   where call_id = ?1 and version = ?2 and expires_at > ?3`;

const UNMOVED = `call_id = ?1 and version = ?2 and status = ?3 and holder is ?4 and offer is ?5
  and (?6 = 0 or deadline < ?8) and may_have_run <= ?7`;
const STAY_OPEN = `
  update open_calls set version = version + 1, may_have_run = ?7, status = ?9, runs = ?10, cancel_requested = ?11,
         history = coalesce(?12, history), doubt = case when ?9 = 'running' then coalesce(?13, doubt) end,
         progress = case when ?9 = 'running' then progress end,
         deadline = case when ?9 = 'running' then coalesce(?8 + ?14, deadline) else deadline end,
         not_before = case when ?9 = 'queued' then ?8 + ?14 else 0 end
   where ${UNMOVED}`;
const INSERT_RECEIPT = `
  insert into changes (tenant, topic, at, agent, bytes, call_seq, capability, accepted_at, status, cost, attempt, runs,
    may_have_run, cancel_requested, holder, started_at, deadline, expires_at, error, remote_id, plan, history, body,
    response_headers)
  select tenant, 'receipts/' || caller, max(?8, accepted_at), caller, bytes + ?15, seq, capability, accepted_at, ?9, ?14,
         attempt, ?10, ?7, ?11, holder, started_at, deadline, expires_at, ?13, remote_id, plan, coalesce(?12, history), ?16,
         ?17
    from open_calls where ${UNMOVED}`;
const INSERT_WEBHOOK = `
  insert into webhooks (id, tenant, agent, identity, url, call_id, lane, change, status, created_at, next_at)
  select ?1, tenant, caller, identity, callback_url, call_id, call_id, ?3, 'pending', ?4,
         case when not exists (select 1 from webhooks where lane = ?2 and status = 'pending') then ?4 end
    from calls where call_id = ?2`;

/** The calls' writes of one transaction on SQLite. postgres/procedures.ts does the same on PostgreSQL. */
export class CallWriter {
  readonly #pools: Pools;
  readonly #lanes: Lanes;

  constructor(
    private readonly db: Connection,
    private readonly now: number,
  ) {
    this.#pools = new Pools(db, now);
    this.#lanes = new Lanes(db);
  }

  write(write: CallWrite): CallAnswer {
    if (write.type === "move") return this.#move(write);
    if (write.type === "claim") return this.#claim(write);
    const accepted = this.#accept(write);
    if (accepted.kind === "running" || accepted.kind === "queued") return accepted;
    // A resend gets its receipt, whatever would refuse a new call.
    const { requestId, caller, tenant } = write.call;
    const sent = "select 1 from calls where request_id = ? and caller = ? and tenant = ?";
    return this.db.row(sent, [requestId, caller, tenant]) ? answer("existing") : accepted;
  }

  finish(): void {
    this.#pools.save();
  }

  #accept({ call, accounts, chargedTo }: Accept): CallAnswer {
    const { db, now } = this;
    const { callId, tenant, caller, capability, priority, ticket, approval, wording, maskedPayload } = call;
    const exceeded = accounts ? findExceeded(db, accounts, call.cost) : -1;
    if (exceeded >= 0) return answer("over_budget", exceeded);

    const backlog = this.#lanes.backlog(call);
    let { start } = call;
    const pace = start && this.#pools.pace(start.slot, caller);
    if (start && pace) {
      if (this.#isOverPace(call, pace, backlog.invokes)) return answer("paced", pace.waitMs);
      const room = Math.min(this.#pools.room(start.slot, call), pace.allowed);
      // An Invoke may pass queued dispatches, and queued Invokes only if there is room for them too.
      if (priority === PRIORITY.invoke ? room <= backlog.invokes : room <= 0 || backlog.calls > 0) start = undefined;
    }
    const full = !start && this.#queueLimit(call);
    if (full) return answer(full);
    if (approval && !this.#mayAsk(call)) return answer("too_many_approvals");
    const approver = ticket && this.#approverOf(call);
    if (ticket && approver === undefined) return answer("bad_ticket");

    const inserted = db.run(INSERT_CALL, [
      callId,
      tenant,
      caller,
      call.requestId,
      capability,
      call.sessionId ?? null,
      call.parentCallId ?? null,
      priority,
      now,
      call.tokenId,
      ticket ? `${call.basis}; ticket ${ticket.id} from ${approver}` : call.basis,
      call.payloadHash,
      call.identity,
      call.cost,
      chargedTo ?? null,
      call.callbackUrl ?? null,
      wording?.id ?? null,
      call.terms,
      maskedPayload ?? call.payload,
    ]);
    if (inserted.changes === 0) return answer("existing");

    const turn = start ? 0 : approval ? 1 : this.#lanes.nextTurn(call);
    const attempt = start
      ? ["running", 1, start.slot.holder, start.slot.offer, now, now + start.deadlineMs]
      : ["queued", 0, null, null, null, null];
    const unmasked = maskedPayload === undefined ? null : call.payload;
    const key = [callId, inserted.lastInsertRowid, tenant, caller, capability, priority, now, turn];
    db.run(INSERT_OPEN, [...key, ...attempt, now + call.expiresInMs, call.bytes, call.plan, unmasked]);
    if (ticket) db.run("update approvals set status = 'used' where id = ?", [ticket.id]);
    if (accounts) reserve(db, accounts, call.cost);
    if (wording) {
      const { sql: text, values } = noteWordingStatement(wording, now);
      db.run(text, values);
    }
    if (approval) {
      db.run(HOLD, [JSON.stringify([waitingEntry(approval.id, now)]), JSON.stringify(WAITING_PROGRESS), callId]);
      const { sql: text, values } = insertForCall(callId, approval, now);
      db.run(text, values);
      return answer("queued");
    }
    if (start && pace) {
      this.#pools.take(start.slot, call, pace);
      return answer("running");
    }
    const invokes = backlog.invokes + (call.start ? this.#pools.invokes(call.start.slot) : 0);
    this.#lanes.enter(call, call.bytes, turn);
    return answer("queued", invokes);
  }

  /**
   * Whether the offer's `qps` refuses an Invoke. One whose caller has had less than an even share of the latest starts
   * is queued instead, or a caller that kept the pace used up would shut all others out.
   */
  #isOverPace(call: NewCall, { allowed, waitMs, owed }: Pace, waiting: number): boolean {
    if (call.priority !== PRIORITY.invoke || allowed > waiting) return false;
    const own = this.#lanes.queued(call);
    if (allowed > waiting - own) return false;
    return !((allowed > 0 || waitMs <= MAX_PACED_WAIT_MS) && owed > own);
  }

  #queueLimit({ tenant, caller, bytes, queueLimits }: NewCall): "too_many_calls" | "too_many_bytes" | undefined {
    const { sql: text, values } = readQuotaUse(tenant, caller);
    const [all, agent, queued] = this.db.row(text, values) as [number, number, number];
    if (queued >= queueLimits.calls) return "too_many_calls";
    const use: QuotaUse = { tenant: all, agent };
    return fitsShare(use, bytes, queueLimits.bytes) ? undefined : "too_many_bytes";
  }

  #mayAsk(call: NewCall): boolean {
    const { sql: text, values } = hasRoomToAsk(call, this.now);
    return this.db.row(`select 1 where ${text}`, values) !== undefined;
  }

  /** Who granted the call's ticket, if it is good for this call. */
  #approverOf({ ticket, tenant, caller, capability, sessionId = "" }: NewCall): string | undefined {
    const granted = `select decided_by from approvals
      where id = ? and status = 'granted' and expires_at > ? and tenant = ? and caller = ? and capability = ?
        and session_id = ? and (params_hash is null or params_hash in (select value from json_each(?)))`;
    const scope = [tenant, caller, capability, sessionId, JSON.stringify(ticket?.paramsHashes)];
    return this.db.row<[string]>(granted, [ticket?.id, this.now, ...scope])?.[0];
  }

  #claim(claim: Claim): CallAnswer {
    const { callId, version, slot, plan, deadlineMs } = claim;
    const pace = this.#pools.pace(slot, claim.caller);
    if (pace.allowed <= 0 || this.#pools.room(slot, claim) <= 0) return answer("lost");
    const values = [callId, version, this.now, slot.holder, slot.offer, plan, deadlineMs];
    if (this.db.run(START, values).changes === 0) return answer("lost");
    this.#pools.take(slot, claim, pace);
    this.#lanes.leave(claim, claim.bytes);
    return answer("running");
  }

  #move(move: Move): CallAnswer {
    const { db, now } = this;
    const { callId, was, status, holder = null, offer = null } = move;
    const ends = hasEnded(status);
    const values = [callId, move.version, was, holder, offer, +move.ifOverdue, +move.mayHaveRun, now, status];
    values.push(move.runs, +move.cancelRequested, move.history ?? null, move.error ?? null);
    if (ends) values.push(move.cost ?? "0", move.contentBytes, move.content ?? null, move.responseHeaders ?? null);
    else values.push(move.delayMs ?? null);
    const stored = db.run(ends ? INSERT_RECEIPT : STAY_OPEN, values);
    if (stored.changes === 0) return answer("lost");

    if (move.check) db.run("delete from checks where call_id = ?", [callId]);
    if (move.check === "ask") {
      const ask =
        "insert into checks select call_id, tenant, capability, attempt, 0, ? from open_calls where call_id = ?";
      db.run(ask, [now, callId]);
    }
    if (ends) db.run("delete from open_calls where call_id = ?", [callId]);
    if (was === "queued" && move.priority !== PRIORITY.awaitingApproval) this.#lanes.leave(move, move.bytes);
    if (status === "queued") this.#lanes.enter(move, move.bytes);
    if (was === "running" && status !== "running") this.#pools.release(offer as string, holder as string, move);
    if (move.charge) adjust(db, move.charge);
    if (move.webhookId) db.run(INSERT_WEBHOOK, [move.webhookId, callId, stored.lastInsertRowid, now]);
    const learn = "update wordings set capability = ?1, learned_at = ?2 where id = ?3 and capability is not ?1";
    const learned = move.learnedWording && db.run(learn, [move.capability, now, move.learnedWording]).changes > 0;
    return answer(
      "moved",
      (this.#lanes.backlog(move).calls > 0 ? MOVED.othersWait : 0) + (learned ? MOVED.learned : 0),
    );
  }
}
