import { durationMs, timestampDate } from "@bufbuild/protobuf/wkt";
import * as errors from "../../gen/reach/v1/errors_pb.js";
import type { Event } from "../../gen/reach/v1/event_pb.js";
import * as invoke from "../../gen/reach/v1/invoke_pb.js";
import type { Candidate, Reason } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import { EFFECTS, type Effect } from "../declarations/types.js";
import { ReachError, RefusedError } from "./errors.js";
import type { CallStatus, Question, ReachEvent, Receipt } from "./types.js";
import { decodeValue } from "./values.js";

/** An enum's value as REST and the SDKs spell it. */
export function spell<Name extends string>(values: Record<number, string>, value: number): Name {
  return (values[value] ?? "unspecified").toLowerCase() as Name;
}

export function toReceipt(receipt: invoke.Receipt | undefined): Receipt {
  if (!receipt) throw new ReachError("internal", "The server answered without a receipt");
  const { $typeName, $unknown, status, error, progress, question, acceptedAt, masked, ...plain } = receipt;
  return {
    ...plain,
    status: spell<CallStatus>(invoke.CallStatus, status),
    content: decodeValue(receipt.contentJson),
    masked: masked.map(({ kind, count }) => ({ kind, count })),
    ...(error && { error: { reason: error.reason, message: error.message } }),
    ...(progress && { progress: { message: progress.message, fraction: progress.fraction } }),
    ...(question && { question: toQuestion(question) }),
    ...(acceptedAt && { acceptedAt: timestampDate(acceptedAt) }),
  };
}

function toQuestion({ id, message, schemaJson, url, name, expiresAt }: invoke.Question): Question {
  return {
    ...{ id, message },
    ...(schemaJson && { schema: decodeValue(schemaJson) as JsonObject }),
    ...(url && { url }),
    ...(name && { name }),
    expiresAt: expiresAt && timestampDate(expiresAt),
  };
}

/** A server that names no effect, or one that this release does not know, promises no read. */
export function toEffect(effect: string): Effect {
  return EFFECTS.find((known) => known === effect) ?? "write";
}

export function toCandidate(candidate: errors.Candidate): Candidate {
  const { $typeName, $unknown, inputSchemaJson, effect, ...plain } = candidate;
  const inputSchema = decodeValue(inputSchemaJson) as JsonObject | undefined;
  return { ...plain, effect: toEffect(effect), inputSchema };
}

export function toEvent(event: Event): ReachEvent {
  const { $typeName, $unknown, publishedAt, ...plain } = event;
  return { ...plain, data: decodeValue(event.dataJson), publishedAt: publishedAt && timestampDate(publishedAt) };
}

export function toRefusedError(message: string, refusal: errors.Refusal): RefusedError {
  return new RefusedError(spell<Reason>(errors.Reason, refusal.reason), message, {
    candidates: refusal.candidates.map(toCandidate),
    fields: refusal.fields.map(({ field, message, suggestion, file, line }) => ({
      field,
      message,
      ...(suggestion && { suggestion }),
      ...(file && { file }),
      ...(line > 0 && { line }),
    })),
    retryAfterMs: refusal.retryDelay && durationMs(refusal.retryDelay),
    metadata: refusal.metadata,
  });
}
