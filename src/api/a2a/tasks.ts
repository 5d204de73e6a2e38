import { randomUUID } from "node:crypto";
import { type Message, Task, TaskState } from "@a2a-js/sdk";
import { ContentTypeNotSupportedError, RequestMalformedError } from "@a2a-js/sdk/errors";
import type { Refusal } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseToRelay, stringifyJson } from "../../base/json.js";
import type { OpenQuestion } from "../../base/question.js";
import { questionFields, receiptFields } from "../../calls/receipts/receipt-json.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { refusalJson } from "../rest/errors.js";
import { ROUTING_SKILL } from "./card.js";
import { roundOutsideData } from "./payloads.js";

const TASK_STATES: Record<ShownCall["status"], TaskState> = {
  queued: TaskState.TASK_STATE_SUBMITTED,
  running: TaskState.TASK_STATE_WORKING,
  success: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
  unknown: TaskState.TASK_STATE_FAILED,
};

export function stateOf({ status, question }: Pick<ShownCall, "status" | "question">): TaskState {
  return question ? TaskState.TASK_STATE_INPUT_REQUIRED : TASK_STATES[status];
}

/** Starts the ids of a rejected task. Its context is no session, or an approval would not fit the resend. */
const REFUSED = "refused-";
const HOW_TO_CONFIRM =
  " In A2A, send the same message again, with the same messageId, and name the candidate as `capability` in its metadata.";
const METADATA_KEYS = [
  "domain",
  "tags",
  "prefer",
  "version",
  "subject",
  "context_ref",
  "ticket",
  "wait_for_approval",
  "expires_in",
  "callback_url",
];

/** A message as the fields of a request to /v1/invoke. */
export function fieldsOf(message: Message | undefined, requestMetadata: object | undefined): JsonObject {
  if (!message?.messageId) throw new RequestMalformedError("Send a message with a messageId.");
  const contents = message.parts.map((part) => part.content);
  const texts = contents.flatMap((content) => (content?.$case === "text" ? [content.value] : []));
  const data = contents.flatMap((content) => (content?.$case === "data" ? [content.value] : []));
  if (texts.length + data.length < contents.length || data.length > 1) {
    throw new ContentTypeNotSupportedError("Send the intent as text, and the params as one data part.");
  }
  const metadata: JsonObject = { ...requestMetadata, ...message.metadata };
  const capability = metadata.capability ?? metadata.skill;
  return {
    ...Object.fromEntries(METADATA_KEYS.map((key) => [key, metadata[key] ?? null])),
    intent: texts.join("\n"),
    params: isJsonObject(data[0]) ? data[0] : data.length > 0 ? stringifyJson(data[0]) : null,
    capability: capability === ROUTING_SKILL ? null : (capability ?? null),
    request_id: message.messageId,
    session_id: message.contextId.startsWith(REFUSED) ? null : message.contextId,
  };
}

export function taskOf(call: ShownCall): Task {
  const ids = { taskId: call.callId, contextId: call.sessionId ?? call.callId };
  const doubt = call.status === "unknown" ? "The outcome is unknown, and the call may have had its effect. " : "";
  const text = call.error ? doubt + call.error.message : call.progress?.message;
  const content = call.content === undefined ? null : parseToRelay(call.content);
  const said = call.question
    ? askingMessage(call.callId, call.question)
    : text
      ? { messageId: randomUUID(), parts: [{ text }] }
      : undefined;
  return Task.fromJSON({
    id: ids.taskId,
    contextId: ids.contextId,
    status: {
      state: stateOf(call),
      timestamp: new Date(call.endedAt ?? call.startedAt ?? call.acceptedAt).toISOString(),
      message: said && { ...ids, role: "ROLE_AGENT", ...said },
    },
    artifacts: content === null ? [] : [{ artifactId: "result", parts: partsOf(content) }],
    metadata: receiptFields(call),
  });
}

/** Its id is the same at each reading, by which a client tells one question from the next. */
function askingMessage(callId: string, question: OpenQuestion): object {
  const { id, message, url, schema } = question;
  const text = [message, url, !schema && 'Answer "yes" or "no".'].filter(Boolean).join("\n");
  return { messageId: `${callId}/${id}`, parts: [{ text }, { data: questionFields(question) }] };
}

/** A refusal started nothing, so this task is stored nowhere. */
export function rejectedTask(refusal: Refusal, message: Message | undefined): Task {
  const taskId = REFUSED + randomUUID();
  const contextId = message?.contextId || taskId;
  const parts = [
    { text: refusal.message + (refusal.reason === "ambiguous" ? HOW_TO_CONFIRM : "") },
    { data: refusalJson(refusal) },
  ];
  return Task.fromJSON({
    id: taskId,
    contextId,
    status: {
      state: TaskState.TASK_STATE_REJECTED,
      timestamp: new Date().toISOString(),
      message: { taskId, contextId, messageId: randomUUID(), role: "ROLE_AGENT", parts },
    },
  });
}

function partsOf(content: Json): unknown[] {
  if (typeof content === "string") return [{ text: content }];
  // What the A2A adapter stores for an upstream agent's several parts, or its file.
  const parts = isJsonObject(content) && Object.keys(content).length === 1 ? content.parts : undefined;
  return Array.isArray(parts) && parts.length > 0 && parts.every(isPart)
    ? parts.map(roundOutsideData)
    : [{ data: content }];
}

function isPart(part: unknown): boolean {
  if (!isJsonObject(part)) return false;
  const { mediaType: _, filename: __, metadata: ___, ...content } = part;
  const [only, ...more] = Object.entries(content);
  if (!only || more.length > 0) return false;
  return only[0] === "data" || (["text", "raw", "url"].includes(only[0]) && typeof only[1] === "string");
}
