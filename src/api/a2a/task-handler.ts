import { hash } from "node:crypto";
import type {
  AgentCard,
  CancelTaskRequest,
  GetTaskRequest,
  ListTasksRequest,
  ListTasksResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  SubscribeToTaskRequest,
  Task,
} from "@a2a-js/sdk";
import {
  A2AError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { HTTP_STATUS, Refusal } from "../../base/errors.js";
import { checkId } from "../../base/payloads.js";
import { GRACE_MS } from "../../calls/delivery/attempt.js";
import { hasEnded } from "../../calls/model/states.js";
import { answerCall } from "../../calls/receipts/answers.js";
import { noteCollected } from "../../calls/receipts/collection.js";
import { listCalls, showListed } from "../../calls/receipts/listings.js";
import { cancelCall, readCall } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { followCall, PROGRESS_POLL_MS } from "../follow-call.js";
import { closedSignal, toRefusal } from "../http.js";
import { callRequestOf } from "../json-rpc.js";
import { toPageToken, toPosition } from "../page-tokens.js";
import { nextPageToken, toPage } from "../requests.js";
import { answerIn } from "./answers.js";
import { cardOf } from "./card.js";
import type { A2aExchange } from "./exchange.js";
import { fieldsOf, rejectedTask, stateOf, taskOf } from "./tasks.js";

const PAGE_SIZE = { usual: 50, most: 100, withArtifacts: 10 };

const noPush = (): Promise<never> =>
  Promise.reject(new PushNotificationNotSupportedError("Give callback_url in the message's metadata instead."));

/** A2A's operations for one request. A task is a call, and is kept nowhere but in the Ledger. */
export class TaskHandler implements A2ARequestHandler {
  /** A failure for which A2A has no error. It is answered with its HTTP status, as REST does. */
  failure: unknown;

  constructor(private readonly exchange: A2aExchange) {}

  createTaskPushNotificationConfig = noPush;
  getTaskPushNotificationConfig = noPush;
  listTaskPushNotificationConfigs = noPush;
  deleteTaskPushNotificationConfig = noPush;

  async getAgentCard(): Promise<AgentCard> {
    return cardOf(this.exchange);
  }

  getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    return this.#guard(async () => cardOf(this.exchange, this.exchange.principal));
  }

  async sendMessage(request: SendMessageRequest): Promise<Task> {
    return (await this.#start(request, request.configuration?.returnImmediately ? "dispatch" : "invoke")).task;
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const { call, task } = await this.#start(request, "stream");
    if (call) yield* this.#events(call);
    else yield { payload: { $case: "task", value: task } };
  }

  async *resubscribe({ id }: SubscribeToTaskRequest): AsyncGenerator<StreamResponse, void, undefined> {
    const call = await this.#find(id);
    if (hasEnded(call.status)) throw new UnsupportedOperationError("The task has ended; read it with GetTask.");
    yield* this.#events(call);
  }

  async getTask({ id }: GetTaskRequest): Promise<Task> {
    const call = await this.#find(id);
    noteCollected(this.exchange.parts, this.exchange.principal, call);
    return this.#taskOf(call);
  }

  async cancelTask({ id }: CancelTaskRequest): Promise<Task> {
    const { parts, principal, place } = this.exchange;
    const { callId } = await this.#find(id);
    const { outcome, call } = await this.#guard(() => cancelCall(parts, principal, { callId }, place));
    if (outcome === "already_finished") throw new TaskNotCancelableError(`The task has ended as ${call.status}.`);
    return this.#taskOf(call);
  }

  listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    const { parts, principal } = this.exchange;
    const { contextId, pageToken, includeArtifacts, pageSize = PAGE_SIZE.usual } = request;
    return this.#guard(async () => {
      if (!(pageSize >= 1)) throw new RequestMalformedError("pageSize must be at least 1.");
      checkId("contextId", contextId);
      const most = includeArtifacts ? PAGE_SIZE.withArtifacts : PAGE_SIZE.most;
      const listing = [
        "tasks",
        principal.tenant,
        principal.agent,
        contextId || "",
        request.status || 0,
        request.statusTimestampAfter || "",
      ];
      const page = toPage({ pageSize: Math.min(pageSize, most), pageToken: toPosition(listing, pageToken ?? "") });
      const mine = { caller: principal.agent, sessionId: contextId || undefined };
      const calls = await listCalls(parts, principal, { ...mine, ...page });
      const since = Date.parse(request.statusTimestampAfter ?? "") || 0;
      const kept = calls.filter(
        (call) =>
          (!request.status || stateOf(call) === request.status) &&
          (call.endedAt ?? call.startedAt ?? call.acceptedAt) >= since,
      );
      const tasks: Task[] = [];
      for (const call of kept)
        tasks.push(
          await this.#taskOf(await (includeArtifacts ? this.#find(call.callId) : showListed(parts, principal, call))),
        );
      const next = toPageToken(listing, nextPageToken(calls, page));
      return { tasks, nextPageToken: next, pageSize: page.limit, totalSize: tasks.length };
    });
  }

  #start(
    { message, metadata, configuration }: SendMessageRequest,
    how: "invoke" | "dispatch" | "stream",
  ): Promise<{ task: Task; call?: ShownCall }> {
    const { parts, principal, place, response } = this.exchange;
    return this.#guard(async () => {
      if (configuration?.taskPushNotificationConfig) await noPush();
      if (message?.taskId) {
        const call = await this.#answer(message, how === "invoke");
        return { call, task: await this.#taskOf(call) };
      }
      try {
        const request = callRequestOf(this.exchange, fieldsOf(message, metadata));
        if (how === "stream") request.waitMs = 0;
        const call = await (how === "dispatch"
          ? parts.intake.dispatch(principal, request, place)
          : parts.intake.invoke(principal, request, () => closedSignal(response), place));
        return { call, task: await this.#taskOf(call) };
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        // What a resend may get past, or may have started after all, is no rejection.
        if (error.reason === "rate_limited" || (HTTP_STATUS[error.reason] >= 500 && error.reason !== "no_provider")) {
          throw error;
        }
        await parts.intake.recordMalformed(principal, error, { requestId: message?.messageId });
        return { task: rejectedTask(toRefusal(parts, error), message) };
      }
    });
  }

  /** A second message to a task answers its question. */
  async #answer(message: Message, waits: boolean): Promise<ShownCall> {
    const { parts, principal, response } = this.exchange;
    const { taskId: callId, messageId, metadata } = message;
    if (!messageId) throw new RequestMalformedError("Send a message with a messageId.");
    let call = await this.#find(callId);
    // Nothing else in a message says which question it is for, so a resend would be taken for an answer to the next.
    const answerId = hash("sha256", messageId, "base64url").slice(0, 16);
    if (!call.history.some((entry) => entry.answerId === answerId)) {
      if (!call.question) {
        const why = "The task needs no input. Send the next message with no taskId, in the same context.";
        throw new UnsupportedOperationError(why);
      }
      const questionId = String(metadata?.question_id ?? call.question.id);
      const answer = { ...answerIn(message, call.question), questionId, answerId };
      call = (await answerCall(parts, principal, { callId }, answer)).call;
    }
    const waitMs = waits ? (call.plan?.timeoutMs ?? 0) + 2 * GRACE_MS : 0;
    for await (call of followCall(this.exchange, call, { waitMs, pollMs: waitMs, signal: closedSignal(response) }));
    return call;
  }

  async *#events(first: ShownCall): AsyncGenerator<StreamResponse, void, undefined> {
    const { parts, response } = this.exchange;
    yield { payload: { $case: "task", value: await this.#taskOf(first) } };
    const signal = closedSignal(response);
    const wait = { waitMs: Number.POSITIVE_INFINITY, pollMs: PROGRESS_POLL_MS, signal };
    for await (const call of followCall(this.exchange, first, wait)) {
      const { id: taskId, contextId, status, artifacts, metadata } = await this.#taskOf(call);
      for (const artifact of artifacts) {
        const value = { taskId, contextId, artifact, append: false, lastChunk: true, metadata: undefined };
        yield { payload: { $case: "artifactUpdate", value } };
      }
      yield { payload: { $case: "statusUpdate", value: { taskId, contextId, status, metadata } } };
      if (parts.draining.aborted) return;
    }
  }

  async #taskOf(call: ShownCall): Promise<Task> {
    return taskOf(await this.exchange.place.beforeParse(call));
  }

  #find(callId: string): Promise<ShownCall> {
    const { parts, principal } = this.exchange;
    return this.#guard(async () => {
      checkId("id", callId);
      return readCall(parts, principal, { callId });
    });
  }

  /** The SDK would send any error's own message to the client. */
  async #guard<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof Refusal && error.reason === "not_found") throw new TaskNotFoundError(error.message);
      if (error instanceof Refusal && (error.reason === "invalid_request" || error.reason === "masked_param"))
        throw new RequestMalformedError(error.message);
      if (!(error instanceof A2AError)) this.failure = error;
      throw error;
    }
  }
}
