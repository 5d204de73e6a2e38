import { type Client, ProtocolError, ProtocolErrorCode, RELATED_TASK_META_KEY } from "@modelcontextprotocol/client";
import { messageOf } from "../../base/errors.js";
import { isJsonObject } from "../../base/json.js";
import type { DeliveryControl } from "../adapter.js";
import { onAbort } from "../signals.js";
import { ELICIT, questionOf } from "./elicitation.js";

/** A request that the server has not answered yet. */
export interface OpenCall {
  readonly ask: DeliveryControl["ask"];
  /** The ids of the server's own requests that came on this call's stream. */
  readonly requestIds?: Set<unknown>;
  /** Set once the server has made a task of it. */
  taskId?: string;
}

/** A question, and the calls that it may belong to. */
interface Unplaced {
  candidates: Set<OpenCall>;
  settle(call: OpenCall | undefined): void;
}

/**
 * Takes each question that a server of the older revision asks to the call that it is about. Over stdio a question does
 * not name its call, and the calls may be different people's. It then waits until all but one of those that were open
 * have been answered, since the call that asked cannot end before its question does. It is never placed by a guess.
 */
export class OpenCalls {
  readonly #calls = new Set<OpenCall>();
  readonly #unplaced = new Set<Unplaced>();

  constructor(client: Client) {
    // A handler that is set by its method would have the SDK check the answer, which it cannot do with exact numbers.
    client.fallbackRequestHandler = async ({ id, method, params }, { mcpReq: { signal } }) => {
      if (method !== ELICIT) throw new ProtocolError(ProtocolErrorCode.MethodNotFound, "Method not found");
      const task = params?._meta?.[RELATED_TASK_META_KEY];
      const call = await this.#find(id, isJsonObject(task) ? task.taskId : undefined, signal);
      if (!call?.ask) throw refused("Reach cannot tell which call of a tool this question is about.");
      const question = questionOf(params);
      const { action, content } = await call.ask(question, signal).catch((error) => {
        throw refused(messageOf(error));
      });
      return action === "accept" && !question.url ? { action, content: content ?? {} } : { action };
    };
  }

  add(call: OpenCall): void {
    this.#calls.add(call);
  }

  /** A call that ends without the server's answer may have been the one that asked. */
  remove(call: OpenCall, isAnswered: boolean): void {
    this.#calls.delete(call);
    for (const question of this.#unplaced) {
      if (question.candidates.delete(call) && !isAnswered) question.settle(undefined);
    }
    this.#place();
  }

  #find(requestId: unknown, taskId: unknown, withdrawn: AbortSignal): OpenCall | Promise<OpenCall | undefined> {
    const calls = [...this.#calls];
    const named = calls.find((call) => call.requestIds?.has(requestId) || (taskId && call.taskId === taskId));
    if (named) return named;
    return new Promise((resolve) => {
      const question: Unplaced = {
        // The reply that names a call's task may still be on its way through the SDK.
        candidates: new Set(calls.filter((call) => !taskId || call.taskId === undefined)),
        settle: (call) => {
          this.#unplaced.delete(question);
          resolve(call);
        },
      };
      this.#unplaced.add(question);
      onAbort(withdrawn, () => question.settle(undefined));
      this.#place();
    });
  }

  #place(): void {
    for (const { candidates, settle } of this.#unplaced) if (candidates.size <= 1) settle([...candidates][0]);
    const waiting = new Set([...this.#unplaced].flatMap(({ candidates }) => [...candidates]));
    // With as many questions as calls, every call may be waiting, and none would ever end.
    if (this.#unplaced.size >= waiting.size) for (const { settle } of this.#unplaced) settle(undefined);
  }
}

function refused(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InternalError, message);
}
