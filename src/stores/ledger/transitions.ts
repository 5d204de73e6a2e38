import { toNanos } from "../../base/money.js";
import type { HistoryEntry } from "../../calls/model/call.js";
import { type CallEvent, type CallStatus, hasEnded, nextState, type Transition } from "../../calls/model/states.js";
import { Accounts } from "./budgets.js";
import { logReceipts, type ReceiptChange } from "./change-log.js";
import { type Lane, LaneChanges } from "./lanes.js";
import { learnWordings } from "./learned.js";
import { SIGNAL } from "./signals.js";
import { type Cell, rowsStatement, type Tx } from "./sql.js";
import { countBytes, type Stored } from "./stored-bytes.js";
import { addToTotals, type CountedCall } from "./totals.js";

export interface CallChange {
  callId: string;
  event: CallEvent;
  /** Whose turn the change takes among the writes that wait, if it may be large. */
  tenant?: string;
  caller?: string;
}

/** A transition that was stored, without the content that its sender already has. */
export interface Applied extends Omit<Transition, "content" | "retry"> {
  from: CallStatus;
  mayHaveRun: boolean;
  at: number;
  elapsedMs: number;
}

interface Row extends Lane {
  callId: string;
  status: CallStatus;
  turn: number;
  attempt: number;
  runs: number;
  mayHaveRun: number;
  cancelRequested: number;
  holder: string | null;
  acceptedAt: number;
  expiresAt: number;
  endedAt: number | null;
  bytes: number;
  cost: string;
  chargedTo: string | null;
  hasCallback: number;
  plan: string | null;
  history: string | null;
  error: string | null;
  wordingId: string | null;
}

const READ = rowsStatement<CallChange>(
  { callId: "text" },
  `select call_id as "callId", tenant, capability, caller, priority, turn, status, attempt, runs,
          may_have_run as "mayHaveRun", cancel_requested as "cancelRequested", holder, accepted_at as "acceptedAt",
          expires_at as "expiresAt", ended_at as "endedAt", bytes, cost, charged_to as "chargedTo",
          case when callback_url is null then 0 else 1 end as "hasCallback", plan, history, error,
          wording_id as "wordingId"
     from calls {and rows} where call_id = :callId`,
);
const WRITE = rowsStatement<Record<string, Cell>>(
  {
    callId: "text",
    was: "text",
    status: "text",
    runs: "bigint",
    mayHaveRun: "bigint",
    cancelRequested: "bigint",
    notBefore: "bigint",
    endedAt: "bigint",
    bytes: "bigint",
    cost: "text",
    history: "text",
    error: "text",
    content: "text",
  },
  `update calls
      set status = :status, runs = :runs, may_have_run = :mayHaveRun, cancel_requested = :cancelRequested,
          not_before = :notBefore, ended_at = :endedAt, bytes = :bytes, cost = :cost, history = :history,
          error = :error, content = :content, progress = case when :status = 'running' then progress end,
          payload = case when :endedAt is null then payload else coalesce(masked_payload, payload) end,
          masked_payload = case when :endedAt is null then masked_payload end
   {from rows} where call_id = :callId and status = :was`,
);
const MAX_HISTORY = 30;

/** Applies events to calls, with all that follows: the queue, budgets, totals, the change log and webhooks. */
export async function changeCall(tx: Tx, changes: CallChange[]): Promise<(Applied | undefined)[]> {
  // A second event for one call must see what the first has written.
  const seen = new Set<string>();
  const repeat = changes.findIndex(({ callId }) => seen.size === seen.add(callId).size);
  if (repeat > 0) {
    return [...(await changeCall(tx, changes.slice(0, repeat))), ...(await changeCall(tx, changes.slice(repeat)))];
  }

  const rows = new Map((await tx.forRows<CallChange, Row>(READ, changes)).map((row) => [row.callId, row]));
  const effects = new Effects(tx);
  const writes: Record<string, Cell>[] = [];
  const answers: (Applied | undefined)[] = [];
  for (const { callId, event } of changes) {
    const row = rows.get(callId);
    const next =
      row &&
      nextState(
        {
          status: row.status,
          attempt: row.attempt,
          holder: row.holder,
          turn: row.turn,
          runs: row.runs,
          expiresAt: row.expiresAt,
          mayHaveRun: row.mayHaveRun === 1,
          cancelRequested: row.cancelRequested === 1,
          plan: row.plan ? JSON.parse(row.plan) : undefined,
        },
        event,
        tx.now,
      );
    if (!row || !next) {
      answers.push(undefined);
      continue;
    }
    const { status, runs, cancelRequested, error, cost } = next;
    const mayHaveRun = row.mayHaveRun === 1 || runs > 0;
    const bytes = row.bytes + (next.content === undefined ? 0 : Buffer.byteLength(next.content));
    writes.push({
      callId,
      was: row.status,
      status,
      runs,
      mayHaveRun: Number(mayHaveRun),
      cancelRequested: Number(cancelRequested),
      notBefore: next.retry ? tx.now + next.retry.delayMs : 0,
      endedAt: hasEnded(status) ? tx.now : null,
      bytes,
      cost: cost ?? row.cost,
      history: historyAfter(row, event, next, tx.now),
      error: error && hasEnded(status) ? JSON.stringify(error) : null,
      content: next.content ?? null,
    });
    if (row.holder && row.status === "running" && event.type !== "result") tx.signal(SIGNAL.holder(row.holder));
    await effects.follow(row, next, bytes);
    const elapsedMs = tx.now - row.acceptedAt;
    answers.push({ from: row.status, status, runs, cancelRequested, error, cost, mayHaveRun, at: tx.now, elapsedMs });
  }
  await tx.forRows(WRITE, writes);
  await effects.save();
  return answers;
}

/** Only what the other columns do not tell is kept here, so most calls have no history. */
function historyAfter(row: Row, event: CallEvent, next: Transition, at: number): string | null {
  let entry: HistoryEntry;
  if (row.status === "unknown") {
    entry = { at: row.endedAt ?? at, event: "unknown", detail: JSON.parse(row.error ?? "{}").message ?? "" };
  } else if (next.status === "running") {
    entry = { at, event: "cancel_requested", detail: "" };
  } else if (next.status === "queued") {
    const detail =
      `attempt ${row.attempt}, by ${JSON.parse(row.plan ?? "{}").provider}: ${next.error?.message ?? "not started"}`.slice(
        0,
        300,
      );
    entry = { at, event: "requeued", detail, avoid: next.retry?.avoid };
  } else {
    return row.history;
  }
  const resolved = event.type === "resolve" ? [{ at, event: "resolved", detail: event.note ?? "" }] : [];
  return JSON.stringify([...JSON.parse(row.history ?? "[]"), entry, ...resolved].slice(-MAX_HISTORY));
}

/** What a transaction's transitions change outside the calls' own rows. */
class Effects {
  readonly #lanes: LaneChanges;
  readonly #accounts: Accounts;
  readonly #counted: CountedCall[] = [];
  readonly #receipts: ReceiptChange[] = [];
  readonly #learned: { id: string; capability: string }[] = [];
  readonly #stored: Stored[] = [];

  constructor(private readonly tx: Tx) {
    this.#lanes = new LaneChanges(tx);
    this.#accounts = new Accounts(tx);
  }

  async follow(row: Row, { status, runs, error, cost = row.cost }: Transition, bytes: number): Promise<void> {
    const { tx } = this;
    if (row.status === "queued") this.#lanes.leave(row, row.bytes);
    if (status === "queued") this.#lanes.enter(row, row.bytes);
    if (row.status === "running" && status !== "running") tx.signal(SIGNAL.slotFreed);
    if (!hasEnded(status)) return;

    const { callId, tenant, caller, capability, acceptedAt } = row;
    tx.signal(SIGNAL.callEnded(callId));
    if (row.chargedTo) {
      await this.#accounts.adjust(JSON.parse(row.chargedTo), runs === 0 ? -1 : 0, toNanos(cost) - toNanos(row.cost));
    }
    if (row.endedAt !== null) {
      this.#counted.push({ ...row, endedAt: row.endedAt, reason: JSON.parse(row.error ?? "{}").reason, count: -1 });
    }
    const reason = error?.reason;
    this.#counted.push({ tenant, caller, capability, acceptedAt, endedAt: tx.now, status, reason, cost, count: 1 });
    this.#stored.push({ tenant, agent: caller, bytes: row.endedAt === null ? bytes : bytes - row.bytes });
    if (status === "success" && row.wordingId) this.#learned.push({ id: row.wordingId, capability });
    const unknownError = status === "unknown" ? error : undefined;
    this.#receipts.push({ tenant, caller, callId, unknownError, hasCallback: row.hasCallback === 1 });
  }

  async save(): Promise<void> {
    await this.#lanes.save();
    await this.#accounts.save();
    await addToTotals(this.tx, this.#counted);
    await countBytes(this.tx, "receipts", this.#stored);
    await learnWordings(this.tx, this.#learned);
    await logReceipts(this.tx, this.#receipts);
  }
}
