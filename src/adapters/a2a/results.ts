import { isDeepStrictEqual } from "node:util";
import { type Message, Part, Role, type Task, TaskState } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { stringifyJson } from "../../base/json.js";
import type { Outcome } from "../adapter.js";
import { type Failed, invalidResult, succeeded } from "../outcomes.js";
import { unbox } from "../sdk-json.js";

/** How many of a task's last messages are searched for its answer. */
export const HISTORY_LENGTH = 100;

const FAILURES: Partial<Record<TaskState, [reason: string, fallback: string]>> = {
  [TaskState.TASK_STATE_FAILED]: ["provider_error", "The agent's task failed."],
  [TaskState.TASK_STATE_REJECTED]: ["provider_error", "The agent rejected the task."],
  [TaskState.TASK_STATE_INPUT_REQUIRED]: ["input_required", "The agent needs more input."],
  [TaskState.TASK_STATE_AUTH_REQUIRED]: ["auth_required", "The agent needs further authorisation."],
};

/** The history repeats the request, so it is read only for a task that has ended with nothing else to show. */
export async function readTask(client: Client, id: string, options: { signal: AbortSignal }): Promise<Task> {
  const task = await client.getTask({ tenant: "", id, historyLength: 0 }, options);
  return needsHistory(task) ? client.getTask({ tenant: "", id, historyLength: HISTORY_LENGTH }, options) : task;
}

export function needsHistory(task: Task): boolean {
  const state = task.status?.state ?? TaskState.TASK_STATE_UNSPECIFIED;
  return (state === TaskState.TASK_STATE_COMPLETED || state in FAILURES) && isBlank(answerOf(task));
}

/** Absent while the task is still under way. */
export function outcomeOfTask(task: Task, maxBytes: number): Outcome | undefined {
  const { status } = task;
  if (!status) return undefined;
  if (status.state === TaskState.TASK_STATE_CANCELED) return { kind: "cancelled" };
  if (status.state === TaskState.TASK_STATE_COMPLETED) return outcomeOfParts(answerOf(task), maxBytes);
  const failure = FAILURES[status.state];
  if (!failure) return undefined;
  const said = textOf(status.message) ?? textOf(repliesOf(task).at(-1));
  const failed: Failed = { kind: "failed", reason: failure[0], message: said ?? failure[1] };
  // Such as the form that the agent wants filled in, or the work that it did before it failed.
  const parts = answerOf(task);
  const isSaid = isBlank(parts) || (parts.every(isText) && textsIn(parts).join("\n") === said);
  const rest = isSaid ? undefined : outcomeOfParts(parts, maxBytes);
  return rest?.kind === "success" ? { ...failed, contentJson: rest.contentJson } : failed;
}

/**
 * The result is the task's artifacts. If it has none, it is the message of its status, or else the agent's latest
 * messages.
 */
function answerOf(task: Task): Part[] {
  const made = (task.artifacts ?? []).flatMap((artifact) => joined(artifact.parts));
  const said = task.status?.message?.parts ?? [];
  if (!isBlank(made)) {
    // Text next to artifacts only comments on them, but data or a file is part of the result.
    const isNew = (part: Part): boolean => !made.some(({ content }) => isDeepStrictEqual(content, part.content));
    return said.some((part) => !isText(part) && isNew(part)) ? [...made, ...said.filter(isNew)] : made;
  }
  const places = [said, repliesOf(task).flatMap((message) => message.parts), made];
  return places.find((parts) => !isBlank(parts)) ?? (made.length > 0 ? made : said);
}

function repliesOf({ history = [] }: Task): Message[] {
  return history.slice(history.findLastIndex(({ role }) => role === Role.ROLE_USER) + 1);
}

/**
 * A single text part becomes a string, and a single data part becomes its data. Anything else becomes `{parts}` in
 * A2A's own JSON.
 */
export function outcomeOfParts(boxed: Part[], maxBytes: number): Outcome {
  if (boxed.some((part) => !part.content)) {
    return invalidResult("The agent answered with a part that holds no text, data or file. Check protocol_version.");
  }
  const parts = boxed.map(
    (part): Part =>
      part.content?.$case === "data" && part.content.value != null
        ? { ...part, content: { $case: "data", value: unbox(part.content.value) } }
        : part,
  );
  const lone = parts.length === 1 ? parts[0]?.content : undefined;
  if (lone?.$case === "text" || lone?.$case === "data") return succeeded(stringifyJson(lone.value), maxBytes);
  return succeeded(stringifyJson(parts.length === 0 ? null : { parts: parts.map((it) => Part.toJSON(it)) }), maxBytes);
}

export function textOf(message: Message | undefined): string | undefined {
  return textsIn(message?.parts ?? []).join("\n") || undefined;
}

function isText({ content }: Part): boolean {
  return content?.$case === "text";
}

function isBlank(parts: Part[]): boolean {
  return parts.every(({ content }) => content?.$case === "text" && !content.value?.trim());
}

function textsIn(parts: Part[]): string[] {
  return parts.flatMap(({ content }) => (content?.$case === "text" ? [content.value] : []));
}

/** A text that was streamed into an artifact is stored as its chunks. */
function joined(parts: Part[]): Part[] {
  return parts.length > 1 && parts.every(isText) ? [Part.fromJSON({ text: textsIn(parts).join("") })] : parts;
}
