import { type Message, Part, type Task, TaskState } from "@a2a-js/sdk";
import { stringifyJson } from "../../base/json.js";
import type { Outcome } from "../adapter.js";
import { succeeded } from "../outcomes.js";
import { unbox } from "../sdk-json.js";

const FAILURES: Partial<Record<TaskState, [reason: string, fallback: string]>> = {
  [TaskState.TASK_STATE_FAILED]: ["provider_error", "The agent's task failed."],
  [TaskState.TASK_STATE_REJECTED]: ["provider_error", "The agent rejected the task."],
  [TaskState.TASK_STATE_INPUT_REQUIRED]: ["input_required", "The agent needs more input."],
  [TaskState.TASK_STATE_AUTH_REQUIRED]: ["auth_required", "The agent needs further authorisation."],
};

/** Absent while the task is still under way. */
export function outcomeOfTask({ status, artifacts }: Task, maxBytes: number): Outcome | undefined {
  if (!status) return undefined;
  if (status.state === TaskState.TASK_STATE_CANCELED) return { kind: "cancelled" };
  if (status.state === TaskState.TASK_STATE_COMPLETED) {
    const parts = (artifacts ?? []).flatMap((artifact) => joined(artifact.parts));
    return outcomeOfParts(parts.length > 0 ? parts : (status.message?.parts ?? []), maxBytes);
  }
  const failure = FAILURES[status.state];
  return failure && { kind: "failed", reason: failure[0], message: textOf(status.message) ?? failure[1] };
}

/** A lone text is a string and lone data is itself; anything else is `{parts}` in A2A's own JSON. */
export function outcomeOfParts(boxed: Part[], maxBytes: number): Outcome {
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

function textsIn(parts: Part[]): string[] {
  return parts.flatMap(({ content }) => (content?.$case === "text" ? [content.value] : []));
}

/** A text that was streamed into an artifact is stored as its chunks. */
function joined(parts: Part[]): Part[] {
  const texts = textsIn(parts);
  return parts.length > 1 && texts.length === parts.length ? [Part.fromJSON({ text: texts.join("") })] : parts;
}
