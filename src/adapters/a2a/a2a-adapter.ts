import { setTimeout as sleep } from "node:timers/promises";
import { type Message, SendMessageRequest, type Task } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { messageOf } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import type { A2aEndpoint } from "../../declarations/types.js";
import type { Delivery, DeliveryControl, Outcome } from "../adapter.js";
import { messageIdOf } from "../call-headers.js";
import type { HttpClient } from "../http/client.js";
import type { Watch } from "../http/sdk-fetch.js";
import { neverLeft, providerError, timedOut } from "../outcomes.js";
import type { RemoteAdapter } from "../remote-adapter.js";
import { box } from "../sdk-json.js";
import { withStop } from "../signals.js";
import { createClient } from "./client.js";
import { Contexts, isContextRefused } from "./contexts.js";
import { askCaller, needsInput, type Paused, partsOf, pausedAt } from "./questions.js";
import { HISTORY_LENGTH, needsHistory, outcomeOfParts, outcomeOfTask, readTask, textOf } from "./results.js";

const FIRST_POLL_MS = 20;
const LAST_POLL_MS = 1000;
const MOST_ECHOED_CHARACTERS = 32 * 1024;

/** Sends one message and then polls its task. Every agent supports polling, and a broken connection does not end it. */
export function createA2aAdapter(http: HttpClient): RemoteAdapter<A2aEndpoint> {
  const contexts = new Contexts();
  return {
    async deliver(endpoint, delivery, control, secret) {
      const maxBytes = delivery.maxResultBytes;
      let latest: Watch = {};
      const watchOf = (): Watch => {
        latest = {};
        return latest;
      };
      let client: Client;
      let task: Task;
      const paused: Paused | undefined = delivery.resumed && JSON.parse(delivery.resumed.state);
      try {
        client = await createClient(endpoint, delivery, { http, secret, watchOf });
        if (paused && (delivery.resumed?.answer.action !== "accept" || control.cancel.aborted))
          return await giveUp(client, paused, control);
        control.cancel.throwIfAborted();
        const request = paused ? replyOf(paused, delivery) : requestOf(endpoint, delivery);
        const send = (contextId = ""): Promise<Message | Task> =>
          client.sendMessage(
            { ...request, message: { ...(request.message as Message), contextId } },
            { signal: control.deadline },
          );
        const contextId = paused?.contextId ?? contexts.idOf(endpoint, delivery);
        const answer = await send(contextId).catch((error) =>
          contextId && !paused && isContextRefused(error) ? send() : Promise.reject(error),
        );
        contexts.remember(endpoint, delivery, answer.contextId);
        if ("messageId" in answer) return outcomeOfParts(answer.parts, maxBytes);
        // With no status it is read again, history included.
        task =
          request.configuration?.historyLength === 0 && needsHistory(answer)
            ? { ...answer, status: undefined }
            : answer;
      } catch (error) {
        if (latest.failure) return latest.failure;
        if (!latest.sent) return neverLeft(error, control);
        return control.deadline.aborted ? timedOut(true) : providerError(`The agent answered: ${messageOf(error)}`);
      }
      return follow(client, task, control, maxBytes, () => latest, paused);
    },
    close: async () => {},
  };
}

function requestOf({ skill }: A2aEndpoint, delivery: Delivery): SendMessageRequest {
  const { callId, intent, params, context, sessionId } = delivery;
  // The message always has a text part, because many agents read nothing else.
  const parts: object[] = [{ text: intent ?? stringifyJson(params) }];
  if (Object.keys(params).length > 0) parts.push({ data: box(params) });
  const metadata = { skill, session_id: sessionId, context: context && box(context) };
  const message = { messageId: callId, role: "ROLE_USER", parts, metadata };
  // An agent that keeps no tasks can return its history only in this answer. The history repeats the message, though,
  // which may be large.
  const isSmall = JSON.stringify(message).length <= MOST_ECHOED_CHARACTERS;
  const configuration = { returnImmediately: true, historyLength: isSmall ? HISTORY_LENGTH : 0 };
  return SendMessageRequest.fromJSON({ message, configuration });
}

function replyOf({ taskId }: Paused, delivery: Delivery): SendMessageRequest {
  const parts = partsOf(delivery.resumed?.answer.content);
  const message = { messageId: messageIdOf(delivery), taskId, role: "ROLE_USER", parts };
  return SendMessageRequest.fromJSON({ message, configuration: { returnImmediately: true, historyLength: 0 } });
}

/**
 * A2A has no way to decline a question, so the task is cancelled. If the cancel fails, the task still does no more
 * work.
 */
async function giveUp(client: Client, { taskId: id }: Paused, control: DeliveryControl): Promise<Outcome> {
  await client.cancelTask({ tenant: "", id, metadata: undefined }, { signal: control.deadline }).catch(() => {});
  if (control.cancel.aborted) return { kind: "cancelled" };
  return { kind: "failed", reason: "input_required", message: "The agent's question was declined or not answered." };
}

async function follow(
  client: Client,
  first: Task,
  control: DeliveryControl,
  maxBytes: number,
  latest: () => Watch,
  paused: Paused | undefined,
): Promise<Outcome> {
  const { id } = first;
  const options = { signal: control.deadline };
  let task = first;
  let reported = "";
  let isCancelAnswered = false;
  let answered = paused?.status;
  for (let waitMs = FIRST_POLL_MS; ; waitMs = Math.min(waitMs * 1.5, LAST_POLL_MS)) {
    // For a moment after an answer, the task may still show the question.
    const isAnswered = needsInput(task) && pausedAt(task).status === answered;
    if (task.status && !isAnswered) answered = undefined;
    const outcome = isAnswered ? undefined : outcomeOfTask(task, maxBytes);
    if (outcome?.kind === "failed" && needsInput(task)) {
      control.progress({ remoteId: id });
      return askCaller(task, outcome);
    }
    if (outcome) return outcome;
    // Only a change counts as progress, so that a task that is stuck still times out.
    const news = JSON.stringify([task.status, task.artifacts?.map((it) => it.parts.length)]);
    if (news !== reported) control.progress({ message: textOf(task.status?.message), remoteId: id });
    reported = news;

    const pause = (signal: AbortSignal): Promise<void> => sleep(waitMs, undefined, { signal }).catch(() => {});
    await (control.cancel.aborted ? pause(control.deadline) : withStop(control, pause));
    const isCancelling: boolean = control.cancel.aborted && !isCancelAnswered;
    try {
      task = isCancelling
        ? await client.cancelTask({ tenant: "", id, metadata: undefined }, options)
        : await readTask(client, id, options);
      isCancelAnswered ||= isCancelling;
    } catch (error) {
      if (control.deadline.aborted) return timedOut(true);
      const { failure } = latest();
      if (failure?.reason === "too_large") return failure;
      if (failure && (failure.kind !== "failed" || failure.transient)) continue;
      // If the task cannot be cancelled, it runs until it ends by itself.
      if (!isCancelling) {
        return {
          kind: "unknown",
          reason: "task_lost",
          message: `The agent's task ${id} cannot be read: ${messageOf(error)}`,
        };
      }
      isCancelAnswered = true;
    }
  }
}
