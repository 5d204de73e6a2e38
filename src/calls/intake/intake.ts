import { randomUUID } from "node:crypto";
import type { Keys } from "../../access/keys.js";
import { showInTelemetry, showText } from "../../access/masks/masks.js";
import type { Principal } from "../../access/principal.js";
import { Buckets, type RateLimit } from "../../access/rate-limit.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import type { StopSignal } from "../../base/light-abort.js";
import type { Limits } from "../../base/limits.js";
import { MAX_TIMER_MS, pause } from "../../base/time.js";
import { toolAttributes } from "../../base/trace-context.js";
import { TransientMap } from "../../base/transient-map.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { CallHistory, CallStore, LearningStore } from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { type Span, type Tracing, traceIdOf } from "../../telemetry/tracing.js";
import { GRACE_MS } from "../delivery/attempt.js";
import type { AttemptSender } from "../delivery/attempt-sender.js";
import { type Call, PRIORITY } from "../model/call.js";
import { hasEnded } from "../model/states.js";
import type { CallEnds } from "../receipts/call-ends.js";
import { awaitEnd, type CallLookupParts, handOver, markBeforeShowing, withContent } from "../receipts/receipts.js";
import { storedIntent } from "../receipts/secrets.js";
import { type ShownCall, showRefusal } from "../receipts/shown.js";
import { type Accepted, type AcceptParts, acceptCall, type Submission } from "./accept.js";
import type { Waiter } from "./admission.js";
import { type ConnectedOfferParts, keepConnected } from "./connected-offers.js";
import { sentWording } from "./feedback.js";
import type { Learning } from "./learning.js";
import { findParent, type PrepareParts, prepareCall } from "./prepare.js";
import { type CallRequest, checkAgentId, checkIds, checkWanted, hashRequest } from "./request.js";
import { type ResendParts, repeatsCall } from "./resend.js";
import { SlotLimiter } from "./slot-limiter.js";
import { tiesOf } from "./ties.js";

/** How many refusals of one agent are stored; the rest of a flood is only counted. */
const STORED_REFUSALS = { rate: 20, burst: 200 };
const STORED_FLOOD_REFUSALS = { rate: 1, burst: 5 };
/** Even a few a second would fill a disk in time, so their bytes are bounded too: 32 MiB a day. */
const STORED_REFUSAL_BYTES = { rate: 2 ** 25 / 86_400, burst: 2 ** 25 };
/** A refusal's row and its audit row, without the body. */
const REFUSAL_ROW_BYTES = 512;
const MALFORMED: Refusal["reason"][] = ["invalid_request", "too_large"];
const MAX_MALFORMED_MESSAGE = 2000;
const MAX_NAME = 256;

/** What a malformed request is found by. Nothing in it has been checked. */
export interface NamedRequest {
  requestId?: unknown;
  capability?: unknown;
}

type RefusalBody = Parameters<CallHistory["recordRefusal"]>[0]["body"];

/** How far a send has come, for its span and for the record of its refusal. */
interface Progress {
  kind: "invoke" | "dispatch";
  span?: Span;
  capability?: string;
  parent?: Call;
}

/** Gives the signal that aborts when the client has gone. It is made only for a call that has to wait in the Ledger. */
export type ClientGone = () => StopSignal;

export type IntakeParts = CallLookupParts &
  PrepareParts &
  AcceptParts &
  ConnectedOfferParts &
  ResendParts & {
    ledger: CallStore & CallHistory & LearningStore;
    catalogue: Catalogue;
    rights: Rights;
    limits: Limits;
    rateLimit: RateLimit;
    keys: Keys;
    learning: Learning;
    ends: CallEnds;
    metrics: Metrics;
    tracing: Tracing;
    log: Logger;
    /** Throws a Refusal while the server takes no new work, as when its disk is nearly full. */
    checkIntake: () => void;
    /** Aborts when shutdown has waited long enough for running calls. */
    halted: AbortSignal;
  };

/** The one way in for calls, whichever protocol they came by. */
export class Intake {
  readonly #limiter = new SlotLimiter();
  /** The sends that are on their way to a commit, by `tenant/caller/request id`. */
  readonly #underway = new TransientMap<string, Promise<unknown>>();
  readonly #refusals = new Buckets();
  /** The refusals that have been considered for storing, so that none is stored twice. */
  readonly #considered = new WeakSet<Refusal>();
  #submitting = 0;

  constructor(
    private readonly parts: IntakeParts,
    private readonly sender: AttemptSender,
  ) {}

  /** Resolves with the call once it has ended or the wait has; rejects only with a call that was not accepted. */
  async invoke(principal: Principal, request: CallRequest, gone: ClientGone, waiter?: Waiter): Promise<ShownCall> {
    const begun = performance.now();
    const knownAt = this.parts.ends.mark();
    const { call, delivered, leaveLimiter, span } = await this.#submit(principal, request, PRIORITY.invoke);
    let answer = call;
    try {
      if (hasEnded(call.status))
        return handOver(this.parts, principal, await withContent(this.parts, call, waiter), waiter);
      const waitMs = Math.min(MAX_TIMER_MS, request.waitMs ?? defaultWaitMs(call));
      const left = (): number => waitMs - (performance.now() - begun);
      const ended = delivered && (await within(delivered, left()));
      answer =
        ended ??
        (await awaitEnd(this.parts, delivered ? { ...call, mayHaveRun: true } : call, {
          waitMs: left(),
          stops: [gone()],
          waiter,
          knownAt,
        }));
      return handOver(this.parts, principal, answer, waiter);
    } finally {
      leaveLimiter?.();
      span.end(hasEnded(answer.status) ? showInTelemetry(this.parts.rights, answer, answer.error?.reason) : undefined);
    }
  }

  /** Resolves with the call as it was accepted or, for a resend, as it is now. */
  async dispatch(principal: Principal, request: CallRequest, waiter?: Waiter): Promise<ShownCall> {
    const { call, resend, span } = await this.#submit(principal, request, PRIORITY.dispatch);
    span.end();
    const now = resend ? await markBeforeShowing(this.parts, await withContent(this.parts, call, waiter)) : call;
    return handOver(this.parts, principal, now, waiter);
  }

  /**
   * Stores the refusal of a request that could not be read as a call, and ignores any other error. Its intent is not
   * kept, since without its params nothing says what in it is secret.
   */
  async recordMalformed(principal: Principal, error: unknown, sent: NamedRequest = {}): Promise<void> {
    if (!(error instanceof Refusal) || !MALFORMED.includes(error.reason) || this.#considered.has(error)) return;
    this.#considered.add(error);
    const refusal = new Refusal(error.reason, error.message.slice(0, MAX_MALFORMED_MESSAGE));
    const requestId = storableName(sent.requestId);
    await this.#record(
      { principal, request: {}, requestId },
      this.#storedName(principal.tenant, sent.capability),
      refusal,
      "",
    );
  }

  /** Resolves once no send is between its checks and its commit. */
  async settled(): Promise<void> {
    while (this.#submitting > 0 && (await pause(5, this.parts.halted)));
  }

  async #submit(principal: Principal, request: CallRequest, priority: number): Promise<Accepted & { span: Span }> {
    const requestId = request.requestId ?? randomUUID();
    this.#submitting++;
    try {
      checkIds(request);
      const submission = {
        principal,
        request,
        requestId,
        priority,
        payloadHash: this.parts.keys.hash(hashRequest(request)),
      };
      if (request.requestId === undefined) return await this.#decide(submission, false);
      const key = `${principal.tenant}/${principal.agent}/${requestId}`;
      let raced = false;
      for (let other = this.#underway.get(key); other; other = this.#underway.get(key)) {
        raced = true;
        const accepted = await other.then(Boolean, () => false);
        if (accepted) return await this.#decide(submission, true);
      }
      const deciding = this.#decide(submission, raced);
      this.#underway.set(key, deciding);
      try {
        return await deciding;
      } finally {
        this.#underway.delete(key);
      }
    } catch (error) {
      if (error instanceof Refusal) error.requestId = requestId;
      await this.recordMalformed(principal, error, request);
      throw error;
    } finally {
      this.#submitting--;
    }
  }

  /**
   * A resend gets its receipt whatever else would refuse it. Looking it up first would cost every call a read, so the
   * commit finds it; only a send that is refused before the commit, or is likely to be a resend, looks it up.
   */
  async #decide(submission: Submission, lookFirst: boolean): Promise<Accepted & { span: Span }> {
    const { parts } = this;
    const { principal, request, requestId, priority } = submission;
    const progress: Progress = { kind: priority === PRIORITY.invoke ? "invoke" : "dispatch" };
    try {
      checkAgentId(principal, request.agentId);
      let accepted = lookFirst ? await this.#lookUp(submission) : undefined;
      try {
        accepted ??= await this.#admit(submission, progress);
      } catch (error) {
        const isFinal = request.requestId === undefined || reasonOf(error) === "acceptance_unknown";
        accepted = isFinal ? undefined : await this.#lookUp(submission);
        if (!accepted) throw error;
      }
      const { call, resend } = accepted;
      if (resend && !(await repeatsCall(parts, submission, call))) {
        throw new Refusal(
          "request_id_reused",
          `The request_id ${requestId} was already used for another payload. Give each call its own.`,
        );
      }
      parts.metrics.messages[resend ? "resend" : progress.kind].inc();
      const root = this.#spanOf(submission, progress);
      if (root.recording) {
        root.set({
          ...toolAttributes(call.capability, call.callId),
          "reach.tenant": call.tenant,
          "reach.caller": call.caller,
          "reach.capability": call.capability,
          "reach.call_id": call.callId,
          "reach.resend": !!resend,
        });
      }
      return { call, resend, delivered: accepted.delivered, leaveLimiter: accepted.leaveLimiter, span: root };
    } catch (error) {
      const span = this.#spanOf(submission, progress);
      span.end(reasonOf(error));
      if (!(error instanceof Refusal)) throw error;
      const capability = progress.capability ?? this.#storedName(principal.tenant, request.capability);
      await this.#record(submission, capability, error, traceIdOf(span.traceparent), progress.parent);
      const shown = showRefusal(parts.rights, principal, error, progress.capability);
      this.#considered.add(shown);
      throw shown;
    }
  }

  /** A name that no capability has may be any text. It goes to the log, and lists are filtered by it. */
  #storedName(tenant: string, sent: unknown): string {
    const name = storableName(sent);
    const { catalogue, rights } = this.parts;
    return catalogue.get(tenant, name) ? name : showText(rights, { tenant, roles: [] }, undefined, name);
  }

  async #admit(submission: Submission, progress: Progress): Promise<Accepted> {
    const { parts } = this;
    const { principal, request } = submission;
    parts.rateLimit(principal);
    parts.checkIntake();
    checkWanted(request, parts.limits);
    const parent =
      request.parentCallId === undefined ? undefined : await findParent(parts, principal, request.parentCallId);
    progress.parent = parent;
    const root = this.#spanOf(submission, progress, parent);
    const prepared = await prepareCall(parts, principal, request, {
      parent,
      span: root,
      onFound: ({ name }) => {
        progress.capability = name;
      },
    });
    if (parts.credentials.personal.size > 0) {
      const waits = submission.priority === PRIORITY.invoke;
      prepared.fits = await keepConnected(parts, principal, { ...prepared, waits });
    }
    const commit = root.child("commit");
    const delivery = { sender: this.sender, limiter: this.#limiter };
    try {
      const accepted = await acceptCall(parts, delivery, submission, prepared, { parent, trace: root });
      commit.end();
      return accepted;
    } catch (error) {
      commit.end(reasonOf(error));
      throw error;
    }
  }

  async #lookUp({ principal: { tenant, agent }, requestId }: Submission): Promise<Accepted | undefined> {
    const call = await this.parts.ledger.getCall({ tenant, caller: agent, requestId, content: "small" });
    return call && { call, resend: true };
  }

  /** The span starts at its first use, since a call without a trace of its own joins its parent's. */
  #spanOf({ request, requestId }: Submission, progress: Progress, parent?: Call): Span {
    if (progress.span) return progress.span;
    const trace = request.trace ?? parent?.terms;
    progress.span = this.parts.tracing.start(`reach.${progress.kind}`, "server", trace, requestId);
    if (request.mcpMethod) progress.span.set({ "mcp.method.name": request.mcpMethod });
    return progress.span;
  }

  async #record(
    { principal, request, requestId }: Pick<Submission, "principal" | "request" | "requestId">,
    capability: string,
    refusal: Refusal,
    traceId: string,
    parent?: Call,
  ): Promise<void> {
    const { tenant, agent: caller, tokenId } = principal;
    const { reason, cause } = refusal;
    this.#considered.add(refusal);
    const flood = reason === "rate_limited" || reason === "overloaded" || cause !== undefined;
    const { rate, burst } = flood ? STORED_FLOOD_REFUSALS : STORED_REFUSALS;
    if (this.#refusals.take(`${tenant}/${caller}/${flood}`, rate, burst) > 0) return;
    this.parts.log.info(
      { tenant, caller, capability, request_id: requestId, trace_id: traceId, reason, err: cause },
      "call refused",
    );
    if (reason === "store_unavailable" || reason === "acceptance_unknown") return;
    const [bytesKey, daily] = [`${tenant}/${caller}/bytes`, STORED_REFUSAL_BYTES];
    const hasRoom = this.#refusals.waitMs(bytesKey, daily.rate, daily.burst) === 0;
    const ties = tiesOf(this.parts, tenant, request, parent);
    const body = hasRoom && { ...this.#bodyOf(tenant, request, capability, refusal, traceId), ties };
    if (body) {
      const bytes = REFUSAL_ROW_BYTES + Buffer.byteLength(capability + JSON.stringify(body));
      this.#refusals.spend(bytesKey, bytes, daily.rate, daily.burst);
    }
    const { catalogue, ledger } = this.parts;
    // Even a refused send shows that the caller means this capability by these words.
    const named = !flood && request.capability !== undefined && catalogue.get(tenant, request.capability);
    const wording = named && sentWording(this.parts, principal, named, request, ties);
    await Promise.allSettled([
      body && ledger.recordRefusal({ tenant, caller, tokenId, requestId, capability, reason, body }),
      wording && ledger.noteWording(wording),
    ]);
  }

  #bodyOf(
    tenant: string,
    request: CallRequest,
    capability: string,
    { reason, message, details }: Refusal,
    traceId: string,
  ): RefusalBody {
    const candidates = details.candidates?.map((candidate) => ({
      ...candidate,
      description: "",
      inputSchema: undefined,
    }));
    const meant = reason === "ambiguous" ? (candidates ?? []).map((one) => one.capability) : [capability];
    return {
      intent: storedIntent(this.parts, tenant, request, meant),
      message,
      traceId,
      details: { ...details, candidates },
    };
  }
}

function storableName(sent: unknown): string {
  if (typeof sent !== "string") return "";
  const characters = [...sent.slice(0, 2 * MAX_NAME)].slice(0, MAX_NAME);
  return characters.join("").replace(/[\p{Cc}\p{Cs}]/gu, "\uFFFD");
}

function reasonOf(error: unknown): Refusal["reason"] {
  return error instanceof Refusal ? error.reason : "internal";
}

/** As long as the offer may take, so that a caller who names no wait sees a timeout as the receipt that it is. */
function defaultWaitMs({ plan }: Call): number {
  return (plan?.timeoutMs ?? 0) * (plan?.idempotent ? plan.maxAttempts : 1) + GRACE_MS + 1500;
}

function within<Value>(promise: Promise<Value>, ms: number): Promise<Value | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.max(0, Math.ceil(ms)), undefined);
    void promise.then((value) => {
      clearTimeout(timer);
      resolve(value);
    });
  });
}
