import { budgetExceeded } from "../../access/budgets.js";
import type { Keys } from "../../access/keys.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { toNanos } from "../../base/money.js";
import { overQuota } from "../../context/context.js";
import type { Target } from "../../registry/catalogue.js";
import type { Acceptance, CallStore, ContextStore, LearningStore, NewCall } from "../../stores/ledger/ledger.js";
import { GRACE_MS, holdPayload, planFor } from "../delivery/attempt.js";
import type { AttemptSender } from "../delivery/attempt-sender.js";
import type { Health } from "../delivery/health.js";
import { type Call, type CallTerms, PRIORITY } from "../model/call.js";
import { maskPayload } from "../receipts/secrets.js";
import { chooseVersion } from "../versions/choose-version.js";
import { needsDraw } from "../versions/draw.js";
import { eligibleFits, refuseIneligible } from "../versions/eligible.js";
import type { Admission } from "./admission.js";
import {
  type ApprovalParts,
  attachTicket,
  holdForApproval,
  needsApproval,
  reconsiderTicket,
  tooManyApprovals,
  type Unapproved,
} from "./approval.js";
import { newCallId } from "./call-id.js";
import { notePick, sentWording } from "./feedback.js";
import type { OfferFit } from "./fit.js";
import type { Learning } from "./learning.js";
import type { Prepared } from "./prepare.js";
import { type CallRequest, printPayload } from "./request.js";
import type { SlotLimiter } from "./slot-limiter.js";
import { tiesOf } from "./ties.js";

const DEFAULT_EXPIRY_MS = 24 * 3_600_000;

/** One send of a call. */
export interface Submission {
  principal: Principal;
  request: CallRequest;
  requestId: string;
  payloadHash: string;
  priority: number;
}

export interface Accepted {
  call: Call;
  /** The call was there before this send. */
  resend?: boolean;
  /** The first attempt, where this replica started it. */
  delivered?: Promise<Call | undefined>;
  leaveLimiter?: () => void;
}

export interface AcceptParts extends ApprovalParts {
  ledger: CallStore & ContextStore & LearningStore;
  rights: Rights;
  limits: Limits;
  keys: Keys;
  health: Health;
  admission: Admission;
  learning: Learning;
}

/** Chooses a target, commits the call and, if there is room, sets its first attempt going. */
export async function acceptCall(
  parts: AcceptParts,
  { sender, limiter }: { sender: AttemptSender; limiter: SlotLimiter },
  submission: Submission,
  prepared: Prepared,
  { parent, trace }: { parent: Call | undefined; trace: Pick<CallTerms, "traceparent" | "tracestate"> },
): Promise<Accepted> {
  const { health, ledger } = parts;
  const { principal, request, priority } = submission;
  const { agent } = principal;
  const { capability, fits } = prepared;
  const policy = parts.rights.policy(principal.tenant);
  const isGuarded = needsApproval(policy, principal, capability, fits);
  const isHeld = isGuarded && request.waitForApproval && request.ticket === undefined;
  // A held call needs no provider and no slot until it is approved.
  const waits = priority === PRIORITY.invoke && !isHeld;
  const { weights } = capability;
  const eligible = eligibleFits(capability, fits, request.version);
  if (eligible.length === 0) refuseIneligible(capability, policy, request);
  const fitting = eligible.map((fit) => fit.offer.key);
  const live = (): Target[] => parts.catalogue.targets(capability).filter(({ offer }) => fitting.includes(offer.key));
  let online = live();
  if (waits && online.length === 0) {
    // Its instance may have registered on another replica a moment ago.
    await parts.directory.catchUp().catch(() => {});
    online = live();
  }
  // A dispatch may join the backlog unsent, so it must not use up a breaker's one probe: the dispatcher needs that.
  let targets = waits ? health.usable(online, agent) : online.filter((target) => !health.isFailing(target, agent));
  if (waits && targets.length === 0) throw noProvider(parts.health, agent, capability.name, online);
  let sessionVersion: string | undefined;
  if (needsDraw(capability, prepared.sessionId)) {
    const drawn = { caller: agent, requestId: submission.requestId, sessionId: prepared.sessionId, terms: request };
    const chosen = await chooseVersion(ledger, capability, waits ? targets : health.usable(online, agent), drawn);
    targets = chosen.targets.filter((target) => targets.includes(target));
    sessionVersion = chosen.sessionVersion;
  }

  const { contextRef: ref } = prepared;
  const readsContext = ref !== undefined && fits.some(({ offer }) => offer.spec.contextFields.length > 0);
  const contextBytes = readsContext
    ? (await ledger.findSnapshot({ tenant: principal.tenant, ref }))?.totalBytes
    : undefined;
  const { call, row } = draft(parts, submission, prepared, { parent, trace, contextBytes, sessionVersion });
  const unapproved = isGuarded ? { principal, request, prepared, call, row } : undefined;
  if (unapproved && isHeld) {
    await holdForApproval(parts, unapproved);
    targets = [];
  } else if (unapproved) {
    const first = await attachTicket(parts, unapproved);
    if (first) return { call: first, resend: true };
  }

  for (;;) {
    const open =
      targets.length > 1 && !request.preferCost ? targets.filter(({ offer }) => limiter.isOpen(offer.key, agent)) : [];
    const target =
      targets.length > 0 ? health.choose(open.length > 0 ? open : targets, agent, request.preferCost) : undefined;
    const fit = (fits.find(({ offer }) => offer.key === target?.offer.key) ?? eligible[0]) as OfferFit;
    const { key, spec } = fit.offer;
    const leaveLimiter = waits
      ? await limiter.enter(key, spec.maxConcurrency, agent, request.waitMs ?? spec.timeoutMs)
      : undefined;
    // After a rollback during that wait, the queue chooses again.
    const place = capability.weights === weights ? target && sender.receivers.slotOf(target) : undefined;
    // The attempt may outlive its request. With no memory for it, the call waits in the queue.
    const freePayload = place && holdPayload(parts.admission, principal, row.bytes + (contextBytes ?? 0));
    const slot = freePayload && place;
    call.plan = planFor(fit, target);
    row.plan = JSON.stringify(call.plan);
    row.start = slot && { slot, deadlineMs: spec.timeoutMs + GRACE_MS };

    let answer: Acceptance;
    try {
      answer = await ledger.acceptCall(row);
    } catch (error) {
      leaveLimiter?.();
      freePayload?.();
      if (error instanceof Refusal && error.reason === "acceptance_unknown") {
        sender.release({ ...call, attempt: 1, holder: slot?.holder }, { ofAcceptance: true }).catch(() => {});
      }
      throw error;
    }
    if (answer.kind !== "running") freePayload?.();
    if (waits && answer.kind === "queued") limiter.noteQueued(key, agent, answer.invokes);
    if (answer.kind === "running" || answer.kind === "queued") {
      if (row.wording && !prepared.routing) notePick(parts, principal, request.intent as string, row.wording);
      call.acceptedAt = answer.at;
      call.expiresAt = answer.at + row.expiresInMs;
      if (answer.kind === "queued" || !target) return { call, leaveLimiter };
      // A dispatch is answered as it was accepted. Copying is costly, so an Invoke's call is changed in place.
      const running = waits ? call : { ...call };
      running.status = "running";
      running.attempt = 1;
      running.holder = slot?.holder;
      running.startedAt = answer.at;
      const started = {
        call: running,
        caller: principal,
        target,
        intent: request.intent,
        params: fit.params,
        paramsSource: request.paramsSource,
        fitting,
        freePayload,
      };
      return { call, leaveLimiter, delivered: sender.deliver(started, leaveLimiter) };
    }
    leaveLimiter?.();
    if (answer.kind === "existing") return { call: answer.call, resend: true };
    if (answer.kind === "over_budget") throw budgetExceeded(answer.use);
    if (answer.kind === "bad_ticket") {
      await reconsiderTicket(parts, unapproved as Unapproved);
      continue;
    }
    if (answer.kind === "too_many_approvals") throw tooManyApprovals(principal);
    if (answer.kind === "queue_full")
      throw answer.limit === "bytes" ? overQuota(parts.limits, agent) : queueFull(parts.limits, principal);
    targets = targets.filter(({ offer }) => offer.key !== key);
    if (targets.length === 0 && answer.kind === "paced") {
      const message = `${capability.name} takes ${spec.qps} calls a second. Try again in ${answer.waitMs} ms, or dispatch the call.`;
      throw new Refusal("rate_limited", message, {
        retryAfterMs: answer.waitMs,
        metadata: { capability: capability.name },
      });
    }
  }
}

/** The call as it will be while queued, and the row that asks the Ledger for it. */
function draft(
  parts: AcceptParts,
  { principal, request, requestId, payloadHash, priority }: Submission,
  { capability, routing, basis, fits, inferred, assistant, sessionId, contextRef }: Prepared,
  {
    parent,
    trace,
    contextBytes,
    sessionVersion,
  }: {
    parent: Call | undefined;
    trace: Pick<CallTerms, "traceparent" | "tracestate">;
    contextBytes?: number;
    sessionVersion?: string;
  },
): { call: Call; row: NewCall } {
  const { rights, limits } = parts;
  const { tenant, agent: caller, identity, tokenId } = principal;
  const { intent, params, parentCallId } = request;
  const budgets = [...rights.budgets(tenant, caller), ...rights.budgets(tenant, "")];
  // Any offer that fits may end up serving the call, so the dearest is reserved.
  const cost = fits.map(({ offer }) => offer.spec.costPerCall).reduce((a, b) => (toNanos(b) > toNanos(a) ? b : a));
  const sent = { intent, params, inferred };
  const masked = maskPayload([capability], rights.policy(tenant), sent);
  const payload = printPayload(sent, request.paramsSource);
  const { subject } = tiesOf(parts, tenant, request, parent);
  const { retentionSeconds, retentionAfterCollectionSeconds } = capability.record.spec;
  const terms = {
    subject,
    retentionSeconds,
    retentionAfterCollectionSeconds,
    traceparent: trace.traceparent,
    tracestate: trace.tracestate,
    depth: parent ? (parent.terms.depth ?? 0) + 1 : request.depth,
    contextRef,
    contextBytes,
    preferCost: request.preferCost,
    version: request.version,
    sessionVersion,
    waitForApproval: request.waitForApproval,
    maxCost: budgets.some((budget) => budget.cost !== undefined) ? cost : undefined,
    matcher: routing?.matcher,
    chosenBy: routing?.chosenBy,
    assistant,
    inferred: inferred && Object.keys(inferred),
    candidates: routing?.candidates.map((one) => ({
      capability: one.capability,
      confidence: Math.round(one.confidence * 1e4) / 1e4,
    })),
  };
  const callId = newCallId();
  const name = capability.name;
  return {
    call: {
      callId,
      tenant,
      caller,
      requestId,
      capability: name,
      sessionId,
      parentCallId,
      payloadHash,
      identity,
      priority,
      cost,
      terms,
      status: "queued",
      attempt: 0,
      runs: 0,
      mayHaveRun: false,
      cancelRequested: false,
      acceptedAt: 0,
      expiresAt: 0,
      history: [],
      erased: false,
    },
    row: {
      callId,
      tenant,
      caller,
      requestId,
      capability: name,
      sessionId,
      parentCallId,
      payloadHash,
      identity,
      priority,
      cost,
      tokenId,
      basis,
      expiresInMs: request.expiresInMs ?? DEFAULT_EXPIRY_MS,
      callbackUrl: request.callbackUrl,
      terms: JSON.stringify(terms),
      retentionSeconds,
      payload,
      maskedPayload: masked === sent ? undefined : stringifyJson(masked),
      bytes: Buffer.byteLength(payload),
      budgets: budgets.length > 0 ? budgets : undefined,
      // A wording that has just served again must not be the next to be forgotten.
      wording:
        !routing || routing.chosenBy === "learned"
          ? sentWording(parts, principal, capability, request, { subject, sessionId })
          : undefined,
      plan: "",
      queueLimits: { calls: limits.queued_calls, bytes: limits.tenant_stored_bytes },
    },
  };
}

function noProvider(health: Health, caller: string, capability: string, paused: Target[]): Refusal {
  const why =
    paused.length > 0
      ? `its endpoint keeps failing ${caller}'s calls, so the circuit breaker is open`
      : "no provider that takes these params is online";
  const retryAfterMs =
    paused.length > 0 ? Math.min(...paused.map((target) => health.pausedMs(target, caller))) : undefined;
  const message = `${capability} cannot be called now: ${why}. A dispatch would wait for it.`;
  return new Refusal("no_provider", message, { retryAfterMs, metadata: { capability } });
}

function queueFull(limits: Limits, { agent }: Principal): Refusal {
  const message = `${agent} has ${limits.queued_calls} calls in the queue, which is limits.queued_calls. Try again when some have run.`;
  return new Refusal("overloaded", message, { retryAfterMs: 1000 });
}
