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
 * Finds the call to which a question from a server of the older revision belongs. Over stdio a question does not name
 * its call, and the open calls may be different people's. The question then waits until only one of the calls that were
 * open is left, since the call that asked cannot end before its question is answered. Reach never guesses.
 */
export class OpenCalls {
  readonly #calls = new Set<OpenCall>();
  readonly #unplaced = new Set<Unplaced>();

  constructor(client: Client) {
    // The SDK checks the answer of a handler that is registered for a method, and that check fails on exact numbers.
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
    // If there are as many questions as calls, every call may be waiting for an answer, and then none would ever end.
    if (this.#unplaced.size >= waiting.size) for (const { settle } of this.#unplaced) settle(undefined);
  }
}

function refused(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InternalError, message);
}
