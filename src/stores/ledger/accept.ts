import { type Call, PRIORITY } from "../../calls/model/call.js";
import { useTicket } from "./approvals.js";
import { type AuditEntry, appendAudit } from "./audit.js";
import { Accounts, type BudgetUse, type OwnedBudget } from "./budgets.js";
import { findByRequest } from "./call-reads.js";
import { type Capacity, loadCapacity, type Slot } from "./capacity.js";
import { type Backlog, LaneChanges, readBacklogs } from "./lanes.js";
import { noteWordings, type SentWording } from "./learned.js";
import { type Cell, rowsStatement, type Tx } from "./sql.js";
import { fitsShare, readQuotaUse } from "./stored-bytes.js";

/** An attempt that may start if there is room. */
export interface Start {
  slot: Slot;
  /** From the start until the sweeper takes the attempt for lost. */
  deadlineMs: number;
}

export interface NewCall {
  callId: string;
  tenant: string;
  caller: string;
  requestId: string;
  /** The server made up the request id, so no call can have it yet. */
  freshId: boolean;
  capability: string;
  sessionId?: string;
  parentCallId?: string;
  payloadHash: string;
  identity: string;
  tokenId: string;
  /** The right that allows the call. */
  basis: string;
  priority: number;
  expiresInMs: number;
  callbackUrl?: string;
  /** CallTerms as JSON text. */
  terms: string;
  payload: string;
  /** Takes the payload's place when the call ends. */
  maskedPayload?: string;
  bytes: number;
  /** The most that the call may cost. */
  cost: string;
  budgets?: OwnedBudget[];
  ticket?: { id: string; paramsHash: string };
  /** What the router learns for the caller if the call succeeds. */
  wording?: SentWording;
  /** The AttemptPlan, as JSON text, of the offer that is likeliest to serve the call. */
  plan: string;
  start?: Start;
  queueLimits: { calls: number; bytes: number };
}

export type Acceptance =
  | { kind: "running" | "queued"; at: number }
  | { kind: "existing"; call: Call }
  | { kind: "paced"; waitMs: number }
  | { kind: "over_budget"; use: BudgetUse }
  | { kind: "bad_ticket" }
  | { kind: "queue_full"; limit: "calls" | "bytes" };

const MAX_PACED_WAIT_MS = 1000;

const INSERT = rowsStatement<Record<string, Cell | undefined>>(
  {
    callId: "text",
    tenant: "text",
    caller: "text",
    requestId: "text",
    capability: "text",
    sessionId: "text",
    parentCallId: "text",
    payloadHash: "text",
    identity: "text",
    priority: "bigint",
    turn: "bigint",
    holder: "text",
    offer: "text",
    now: "bigint",
    deadline: "bigint",
    expiresAt: "bigint",
    bytes: "bigint",
    cost: "text",
    chargedTo: "text",
    callbackUrl: "text",
    plan: "text",
    terms: "text",
    maskedPayload: "text",
    payload: "text",
    wordingId: "text",
  },
  `insert into calls (call_id, tenant, caller, request_id, capability, session_id, parent_call_id, payload_hash,
     identity, priority, turn, holder, offer, accepted_at, deadline, expires_at, bytes, cost, charged_to, callback_url,
     plan, terms, masked_payload, payload, wording_id, status, attempt, started_at)
   select :callId, :tenant, :caller, :requestId, :capability, :sessionId, :parentCallId, :payloadHash,
     :identity, :priority, :turn, :holder, :offer, :now, :deadline, :expiresAt, :bytes, :cost, :chargedTo, :callbackUrl,
     :plan, :terms, :maskedPayload, :payload, :wordingId,
     case when :holder is null then 'queued' else 'running' end,
     case when :holder is null then 0 else 1 end, case when :holder is null then null else :now end
   {from rows}`,
);

/**
 * Deduplicates, charges, takes the ticket and, where there is room, starts the first attempt: all or nothing for each
 * call. A replica must not have two calls with one request id under way at once.
 */
export async function acceptCall(tx: Tx, calls: NewCall[]): Promise<Acceptance[]> {
  const existing = await findByRequest(
    tx,
    calls.filter((call) => !call.freshId),
  );
  const capacity = await loadCapacity(
    tx,
    calls.flatMap(({ tenant, capability, start }) => (start ? { tenant, capability, slot: start.slot } : [])),
  );
  const backlogs = await readBacklogs(tx, calls);
  const accounts = new Accounts(tx);
  const lanes = new LaneChanges(tx);
  const room = new QueueRoom(tx);
  const rows: Record<string, Cell | undefined>[] = [];
  const audit: AuditEntry[] = [];
  const wordings: SentWording[] = [];

  async function accept(call: NewCall): Promise<Acceptance> {
    const { tenant, caller, capability, requestId, budgets, ticket } = call;
    const first = existing.size > 0 && existing.get(`${tenant}/${caller}/${requestId}`);
    if (first) return { kind: "existing", call: first };
    const over = budgets && (await accounts.exceeded(tenant, budgets, call.cost));
    if (over) return { kind: "over_budget", use: over };

    const backlog = backlogs.get(`${tenant}/${capability}`) as Backlog;
    const slot = call.start?.slot;
    const waitMs = slot?.qps === undefined ? undefined : await overPace(call, slot, backlog, capacity, lanes);
    if (waitMs !== undefined) return { kind: "paced", waitMs };
    const start = isItsTurn(call, backlog, capacity) ? call.start : undefined;
    const limit = !start && (await room.exceeded(call));
    if (limit) return { kind: "queue_full", limit };

    let basis = call.basis;
    if (ticket) {
      const scope = { tenant, caller, capability, sessionId: call.sessionId ?? "", paramsHash: ticket.paramsHash };
      const approver = await useTicket(tx, ticket.id, scope);
      if (approver === undefined) return { kind: "bad_ticket" };
      basis += `; ticket ${ticket.id} from ${approver}`;
    }

    // Nothing refuses the call from here on.
    const row = call as unknown as Record<string, Cell | undefined>;
    row.now = tx.now;
    row.expiresAt = tx.now + call.expiresInMs;
    row.chargedTo = budgets && JSON.stringify(await accounts.reserve(tenant, budgets, call.cost));
    row.turn = start ? 0 : await lanes.nextTurn(call);
    row.holder = start?.slot.holder;
    row.offer = start?.slot.offer;
    row.deadline = start && tx.now + start.deadlineMs;
    row.wordingId = call.wording?.id;
    rows.push(row);
    if (call.wording) wordings.push(call.wording);
    const { tokenId } = call;
    audit.push({
      tenant,
      agent: caller,
      action: "call",
      subject: capability,
      outcome: "allowed",
      basis,
      requestId,
      tokenId,
    });
    if (start) {
      capacity.take(start.slot, caller);
      return { kind: "running", at: tx.now };
    }
    lanes.enter(call, call.bytes);
    room.add(call);
    backlog.calls++;
    if (call.priority === PRIORITY.invoke) backlog.invokes++;
    return { kind: "queued", at: tx.now };
  }

  const answers: Acceptance[] = [];
  for (const call of calls) answers.push(await accept(call));
  await tx.forRows(INSERT, rows);
  await appendAudit(tx, audit);
  await noteWordings(tx, wordings);
  await capacity.save();
  await accounts.save();
  await lanes.save();
  return answers;
}

/** An Invoke may pass queued dispatches, and queued Invokes only if there is room for them too. */
function isItsTurn({ start, priority, caller }: NewCall, backlog: Backlog, capacity: Capacity): boolean {
  if (!start || !capacity.hasRoom(start.slot, caller)) return false;
  const free = Math.min(capacity.free(start.slot), capacity.pace(start.slot).allowed);
  return priority === PRIORITY.invoke ? free > backlog.invokes : free > 0 && backlog.calls === 0;
}

/**
 * When an Invoke that the offer's `qps` refuses may be sent again. One whose caller has had less than an even share
 * of the latest starts is queued instead, or a caller that kept the pace used up would shut all others out.
 */
async function overPace(
  call: NewCall,
  slot: Slot,
  backlog: Backlog,
  capacity: Capacity,
  lanes: LaneChanges,
): Promise<number | undefined> {
  const { allowed, waitMs } = capacity.pace(slot);
  if (call.priority !== PRIORITY.invoke || allowed > backlog.invokes) return undefined;
  const own = backlog.invokes > 0 ? await lanes.queued(call) : 0;
  if (allowed > backlog.invokes - own) return undefined;
  const soon = allowed > 0 || waitMs <= MAX_PACED_WAIT_MS;
  return soon && capacity.paceOwed(slot, call.caller) > own ? undefined : waitMs;
}

/** How much each caller and tenant stores, read once a transaction. */
class QueueRoom {
  readonly #callers = new Map<string, { bytes: number; queued: number }>();
  readonly #tenants = new Map<string, number>();

  constructor(private readonly tx: Tx) {}

  async exceeded({ tenant, caller, bytes, queueLimits }: NewCall): Promise<"calls" | "bytes" | undefined> {
    let own = this.#callers.get(`${tenant}/${caller}`);
    if (!own) {
      const use = await readQuotaUse(this.tx, tenant, caller);
      own = { bytes: use.agent, queued: use.queued };
      this.#callers.set(`${tenant}/${caller}`, own);
      if (!this.#tenants.has(tenant)) this.#tenants.set(tenant, use.tenant);
    }
    if (own.queued >= queueLimits.calls) return "calls";
    const use = { tenant: this.#tenants.get(tenant) ?? 0, agent: own.bytes };
    return fitsShare(use, bytes, queueLimits.bytes) ? undefined : "bytes";
  }

  /** Counts a call for which `exceeded` found room. */
  add({ tenant, caller, bytes }: NewCall): void {
    const own = this.#callers.get(`${tenant}/${caller}`) as { bytes: number; queued: number };
    own.queued++;
    own.bytes += bytes;
    this.#tenants.set(tenant, (this.#tenants.get(tenant) ?? 0) + bytes);
  }
}
