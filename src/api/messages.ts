import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs, timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type CandidateSchema, Reason, type RefusalSchema } from "../../gen/reach/v1/errors_pb.js";
import { CallStatus, type QuestionSchema, type ReceiptSchema } from "../../gen/reach/v1/invoke_pb.js";
import type { Candidate, Refusal } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import type { OpenQuestion } from "../base/question.js";
import { receiptFields } from "../calls/receipts/receipt-json.js";
import type { ShownCall } from "../calls/receipts/shown.js";

/** The domain spells an enum's values in lower case. */
export function enumValue<Enum extends Record<string, number | string>>(
  values: Enum,
  name: string,
): Enum[keyof Enum] & number {
  return values[name.toUpperCase()] as Enum[keyof Enum] & number;
}

export function jsonText(value: unknown): string {
  return value === undefined ? "" : stringifyJson(value);
}

export function receiptMessage(call: ShownCall): MessageInitShape<typeof ReceiptSchema> {
  const fields = receiptFields(call);
  return {
    requestId: fields.request_id,
    callId: fields.call_id,
    toolId: fields.tool_id,
    status: enumValue(CallStatus, fields.status),
    elapsedMs: Math.min(fields.elapsed_ms, 2 ** 32 - 1),
    contentJson: call.content,
    unusedParams: fields.unused_params,
    inferredParams: fields.inferred_params,
    chosenBy: fields.chosen_by,
    assistant: fields.assistant,
    mayHaveRun: fields.may_have_run,
    error: fields.error,
    caller: fields.caller,
    provider: fields.provider,
    version: fields.version,
    attempts: fields.attempts,
    traceId: fields.trace_id,
    sessionId: fields.session_id,
    parentCallId: fields.parent_call_id,
    approvalId: fields.approval_id,
    cost: fields.cost,
    progress: fields.progress,
    question: call.question && questionMessage(call.question),
    acceptedAt: timestampFromMs(call.acceptedAt),
    masked: fields.masked,
    responseHeaders: fields.response_headers,
    payloadErased: fields.payload_erased,
  };
}

function questionMessage({ schema, expiresAt, ...question }: OpenQuestion): MessageInitShape<typeof QuestionSchema> {
  return { ...question, schemaJson: jsonText(schema), expiresAt: timestampFromMs(expiresAt) };
}

export function candidateMessage({ inputSchema, ...candidate }: Candidate): MessageInitShape<typeof CandidateSchema> {
  return { ...candidate, inputSchemaJson: jsonText(inputSchema) };
}

export function refusalMessage({
  reason,
  requestId,
  details: { candidates, fields, retryAfterMs, metadata },
}: Pick<Refusal, "reason" | "requestId" | "details">): MessageInitShape<typeof RefusalSchema> {
  return {
    reason: enumValue(Reason, reason),
    requestId,
    candidates: candidates?.map(candidateMessage),
    fields,
    retryDelay: retryAfterMs === undefined ? undefined : durationFromMs(retryAfterMs),
    metadata,
  };
}
