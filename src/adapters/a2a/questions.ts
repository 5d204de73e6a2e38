import { type Task, TaskState } from "@a2a-js/sdk";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import type { Outcome } from "../adapter.js";
import type { Failed } from "../outcomes.js";
import { box } from "../sdk-json.js";

const MOST_FORM_CHARACTERS = 8192;

/** A task that waits for input. `status` distinguishes this question from a later one. */
export interface Paused {
  taskId: string;
  contextId: string;
  status: string;
}

/** An agent asks in words and gives no schema. */
const REPLY = {
  type: "object",
  properties: { text: { type: "string", title: "Answer" } },
  additionalProperties: true,
  minProperties: 1,
};

export function needsInput({ status }: Task): boolean {
  return status?.state === TaskState.TASK_STATE_INPUT_REQUIRED;
}

export function pausedAt({ id: taskId, contextId, status }: Task): Paused {
  return { taskId, contextId, status: JSON.stringify([status?.timestamp, status?.message?.messageId]) };
}

/** `said` is what the task holds, as for a task that failed. It may include a form for the caller to fill in. */
export function askCaller(task: Task, said: Failed): Outcome {
  const form = (said.contentJson?.length ?? 0) <= MOST_FORM_CHARACTERS ? said.contentJson : undefined;
  const question = { message: form ? `${said.message}\n${form}` : said.message, schema: REPLY };
  return { kind: "accepted", asks: { question, state: JSON.stringify(pausedAt(task)) } };
}

/** `text` is the message's text, and any other fields are its data. Many agents read only text, so there always is some. */
export function partsOf({ text, ...data }: JsonObject = {}): object[] {
  const parts = [{ text: typeof text === "string" ? text : stringifyJson(data) }];
  return Object.keys(data).length > 0 ? [...parts, { data: box(data) }] : parts;
}
