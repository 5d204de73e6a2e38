import { LRUCache } from "lru-cache";
import { type MaskRights, showInTelemetry } from "../../access/masks/masks.js";
import type { Outcome } from "../../adapters/adapter.js";
import { structuredPart } from "../../adapters/mcp/stored-result.js";
import { Refusal } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { DECIMAL } from "../../base/money.js";
import { checkPayload, parsePayload } from "../../base/payloads.js";
import { backoffMs, pause } from "../../base/time.js";
import { createValidator } from "../../declarations/schema.js";
import type { Offer } from "../../registry/catalogue.js";
import type { Applied, CallStore } from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { traceIdOf } from "../../telemetry/tracing.js";
import { type Call, PRIORITY } from "../model/call.js";
import { type AttemptResult, type CallError, hasEnded } from "../model/states.js";

export type FinalOutcome = Exclude<Outcome, { kind: "accepted" }>;

const MAX_RETRY_AFTER_MS = 60_000;
/** More than params get, since refusing a result loses work that has been done. */
const RESULT_CHECK_MS = 750;
const validators = new LRUCache<Offer, ReturnType<typeof createValidator>>({ max: 5000 });

export interface ResultParts {
  ledger: CallStore;
  rights: MaskRights;
  metrics: Metrics;
  log: Logger;
}

/** Why content cannot be a result. */
function checkContent(limits: Limits, offer: Offer | undefined, json: string): CallError | undefined {
  const schema = offer?.spec.outputSchema;
  let content: Json;
  try {
    if (!offer || !schema) return void checkPayload("the result", json, limits);
    // A result is neither hashed nor printed again, so it costs half of what params do.
    content = parsePayload("the result", json, { ...limits, json_values: 2 * limits.json_values });
  } catch (error) {
    const { reason, message } = error as Refusal;
    return { reason: reason === "too_large" ? reason : "invalid_result", message };
  }
  const validate = validators.get(offer) ?? createValidator(schema, RESULT_CHECK_MS);
  validators.set(offer, validate);
  const problems = validate(structuredPart(content)).slice(0, 5);
  const listed = problems.map(({ field, message }) => `${field || "the result"} ${message}`).join("; ");
  return listed ? { reason: "invalid_result", message: `The result breaks the output schema: ${listed}.` } : undefined;
}

/** `checkContent` for one attempt's result, which is read once however often it is asked about. */
export function createResultCheck(limits: Limits, offer: Offer | undefined): (json: string) => CallError | undefined {
  let checked: string | undefined;
  let rejection: CallError | undefined;
  return (json) => {
    if (json !== checked) rejection = checkContent(limits, offer, json);
    checked = json;
    return rejection;
  };
}

/** The outcome with content that may be stored. A success that has none fails, and a failure only loses its content. */
export function checkOutcome(
  limits: Limits,
  offer: Offer | undefined,
  outcome: FinalOutcome,
  checkResult = createResultCheck(limits, offer),
): { checked: FinalOutcome; rejection?: CallError } {
  const content = "contentJson" in outcome ? outcome.contentJson : undefined;
  if (content === undefined) return { checked: outcome };
  const rejection = outcome.kind === "success" ? checkResult(content) : checkContent(limits, undefined, content);
  if (!rejection) return { checked: outcome };
  return {
    checked: outcome.kind === "failed" ? { ...outcome, contentJson: undefined } : { kind: "failed", ...rejection },
    rejection,
  };
}

/** `elsewhere` names the target that was tried, and says whether an untried one could take the call now. */
export function toResult(
  call: Call,
  outcome: FinalOutcome,
  elsewhere: { avoid: string; available: boolean },
): AttemptResult {
  if (outcome.kind === "success") {
    const cost = outcome.cost !== undefined && DECIMAL.test(outcome.cost) ? outcome.cost : undefined;
    return {
      status: "success",
      ran: true,
      content: outcome.contentJson,
      responseHeaders: outcome.responseHeaders,
      cost,
    };
  }
  if (outcome.kind === "cancelled") return { status: "cancelled", ran: true };
  const error = { reason: outcome.reason, message: outcome.message };
  const delayMs = backoffMs(call.attempt, 100, 5000);
  if (outcome.kind === "failed") {
    const { transient, retryAfterMs = 0, contentJson: content, responseHeaders } = outcome;
    const retry =
      transient && retryAfterMs <= MAX_RETRY_AFTER_MS ? { delayMs: Math.max(delayMs, retryAfterMs) } : undefined;
    return { status: "failed", ran: true, error, content, responseHeaders, retry };
  }
  // A call that timed out may still be at work, and must not be sent again on top of itself.
  if (outcome.kind === "unknown")
    return { status: "unknown", ran: true, error, retry: outcome.reason === "timeout" ? undefined : { delayMs } };

  const { avoid, available } = elsewhere;
  const patient =
    call.priority === PRIORITY.dispatch || (call.plan?.idempotent && call.attempt < call.plan.maxAttempts);
  const retry = available ? { delayMs: 0, avoid } : patient && !outcome.permanent ? { delayMs, avoid } : undefined;
  // An earlier attempt's effect is still in doubt if this one could not even be sent.
  return { status: call.runs > 0 ? "unknown" : "failed", ran: false, error, retry };
}

/** Stores an attempt's result. `undefined`: it was a repeat, or the call has moved on. */
export async function storeResult(parts: ResultParts, call: Call, result: AttemptResult): Promise<Applied | undefined> {
  const { callId, attempt, holder = "" } = call;
  const applied = await parts.ledger.changeCall({
    callId,
    event: { type: "result", attempt, holder, result },
  });
  if (applied) countTransition(parts.metrics, applied);
  if (applied && applied.status !== "success") {
    parts.log.info(
      {
        ...idsOf(call),
        attempt,
        status: applied.status,
        reason: showInTelemetry(parts.rights, call, applied.error?.reason),
      },
      "attempt did not succeed",
    );
  } else if (applied && parts.log.isLevelEnabled("debug"))
    parts.log.debug({ ...idsOf(call), attempt }, "call succeeded");
  return applied;
}

/** Repeats a write through an outage of the Ledger, for what only this process knows. `undefined` if it shuts down first. */
export async function retryUntilStored<Output>(
  halted: AbortSignal,
  write: () => Promise<Output>,
): Promise<Output | undefined> {
  for (let failures = 1; ; failures++) {
    try {
      return await write();
    } catch (error) {
      if (!(error instanceof Refusal) || error.details.retryAfterMs === undefined) throw error;
      if (!(await pause(backoffMs(failures, 50, 1000), halted))) return undefined;
    }
  }
}

export function countTransition(metrics: Metrics, { from, status, error, elapsedMs }: Applied): void {
  if (status === "queued") metrics.retries.inc();
  if (from === "running" && error?.reason === "timeout") metrics.callbackTimeouts.inc();
  if (!hasEnded(status)) return;
  metrics.ended[status as keyof typeof metrics.ended].inc();
  if (from !== "unknown") metrics.roundtrip.observe(elapsedMs / 1000);
}

export function idsOf({ tenant, caller, capability, requestId, callId, terms }: Call): Record<string, string> {
  return { tenant, caller, capability, request_id: requestId, call_id: callId, trace_id: traceIdOf(terms.traceparent) };
}
