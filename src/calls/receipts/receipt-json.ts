import type { OpenQuestion } from "../../base/question.js";
import type { ShownEvent } from "../../events/events.js";
import { traceIdOf } from "../../telemetry/tracing.js";
import { latencyMs } from "../model/latency.js";
import type { ShownCall } from "./shown.js";

/** A receipt's fields but its content, as REST and webhooks spell them. */
export function receiptFields(call: ShownCall) {
  const ended = call.endedAt !== undefined;
  return {
    request_id: call.requestId,
    call_id: call.callId,
    tool_id: call.capability,
    status: call.status,
    elapsed_ms: latencyMs(call) ?? 0,
    unused_params: call.plan?.unused ?? [],
    inferred_params: call.terms.inferred ?? [],
    chosen_by: call.terms.chosenBy,
    assistant: call.terms.assistant,
    may_have_run: call.mayHaveRun || call.status === "running",
    error: call.error,
    caller: call.caller,
    provider: call.attempt > 0 ? call.plan?.provider : undefined,
    version: call.attempt > 0 ? call.plan?.version : undefined,
    attempts: call.attempt,
    trace_id: traceIdOf(call.terms.traceparent),
    session_id: call.sessionId,
    parent_call_id: call.parentCallId,
    approval_id: call.terms.ticket,
    cost: ended ? call.cost : undefined,
    progress: call.progress,
    question: call.question && questionFields(call.question),
    accepted_at: new Date(call.acceptedAt).toISOString(),
    masked: call.masked,
    response_headers: call.responseHeaders,
    payload_erased: call.erased || undefined,
  };
}

export function questionFields({ expiresAt, ...question }: OpenQuestion) {
  return { ...question, expires_at: new Date(expiresAt).toISOString() };
}

/** The stored content goes in as the text that it is, so that no number is rounded and nothing is parsed again. */
export function receiptJson(call: ShownCall, extra?: object): string {
  const fields = receiptFields(call);
  return `${JSON.stringify(extra ? { ...fields, ...extra } : fields).slice(0, -1)},"content":${call.content ?? "null"}}`;
}

export function eventJson({ eventId, capability, type, publisher, dataJson }: ShownEvent, cursor: number): string {
  const fields = { event_id: eventId, capability, type, publisher, cursor: String(cursor) };
  return `${JSON.stringify(fields).slice(0, -1)},"data":${dataJson}}`;
}
