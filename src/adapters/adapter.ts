import type { JsonObject, JsonSource } from "../base/json.js";
import type { StopSignal } from "../base/light-abort.js";
import type { Answer, NewQuestion } from "../base/question.js";
import type { Endpoint } from "../declarations/types.js";

/** One attempt at a call, as an adapter sees it. */
export interface Delivery {
  callId: string;
  requestId: string;
  attempt: number;
  capability: string;
  tenant: string;
  caller: string;
  roles: string[];
  /** The caller's credential without its secret, by which the server finds the caller's connections. */
  identity?: string;
  /** The agent whose offer this is; upstream credentials are bound to it. */
  provider: string;
  intent?: string;
  /** After aliases and validation. May hold ExactNumbers: print it with stringifyJson. */
  params: JsonObject;
  /** What the caller wrote, for `textOfJson`. */
  paramsSource?: JsonSource;
  /** Only the fields that the provider may read. */
  context?: JsonObject;
  sessionId?: string;
  traceparent?: string;
  tracestate?: string;
  /** Reach's signed statement of who is calling. */
  callerStatement?: string;
  /** Where, and with what token, an endpoint that answers 202 posts its result. */
  callback?: { url: string; token: string };
  /** The `hosts` patterns that this offer may have Reach contact. */
  hosts: string[];
  /**
   * Checks a result in the way that Reach would. If an adapter calls it, neither the adapter nor Reach has to parse a
   * valid result again.
   */
  isGoodResult?(json: string): boolean;
  timeoutMs: number;
  maxResultBytes: number;
  /** Present when this delivery asks what became of the attempt, and does not make the call. */
  isCheck?: true;
  /**
   * Present when this delivery continues an attempt that was `accepted` with a question, whose number it gives. It must
   * not start the work again.
   */
  resumed?: { state: string; answer: Answer; number: number };
}

/** Asks what became of an attempt. */
export interface CheckRequest extends Omit<Delivery, "params" | "intent" | "context" | "callback" | "timeoutMs"> {
  /** The protocol's own id of the work, if the attempt reported one. */
  remoteId?: string;
  cancelRequested: boolean;
}

export type CheckAnswer =
  | { kind: "ended"; ending: Exclude<Outcome, { kind: "accepted" }> }
  | { kind: "running"; progress?: { message?: string; fraction?: number } }
  /** The attempt had no effect, and never will. No other answer lets a call be delivered again. */
  | { kind: "never_ran" }
  | { kind: "none"; why: string };

export interface DeliveryControl {
  /** Aborts at the attempt's deadline, or at shutdown. The adapter must then stop waiting and return promptly. */
  readonly deadline: AbortSignal;
  /** Aborts at the same moment as `deadline`, and is cheaper for an adapter that needs no real AbortSignal. */
  readonly lightDeadline?: StopSignal;
  /** Aborts when the caller cancels. An adapter that has no way to ask for a stop ignores it. */
  readonly cancel: AbortSignal;
  /** Reports progress, which also extends the deadline. `remoteId` is kept for a later CheckRequest. */
  progress(update: { message?: string; fraction?: number; remoteId?: string }): void;
  /**
   * Asks the caller, for a protocol whose connection must stay open meanwhile. The deadline waits too. Aborting
   * `withdrawn` takes the question back. Absent where there is no caller to ask.
   */
  ask?(question: NewQuestion, withdrawn?: AbortSignal): Promise<Answer>;
}

/** A snake_case cause for programs, and a sentence for people that holds no credential. */
export interface Failure {
  reason: string;
  message: string;
}

export interface Answered {
  /** The headers of an HTTP reply that the receipt keeps, under lower-case names. */
  responseHeaders?: Record<string, string>;
}

export type Outcome =
  | ({ kind: "success"; contentJson: string; cost?: string } & Answered)
  /** The provider answered, with an error or with something unusable. `transient`: worth another try if idempotent. */
  | ({ kind: "failed"; transient?: boolean; retryAfterMs?: number; contentJson?: string } & Failure & Answered)
  /** The request provably never left, so it may be sent elsewhere. `permanent`: sending it again cannot help. */
  | ({ kind: "not_sent"; permanent?: boolean } & Failure)
  /** It may have run: the reason is `timeout` when the deadline passed. */
  | ({ kind: "unknown" } & Failure)
  /** The provider confirmed that it stopped. */
  | { kind: "cancelled" }
  /**
   * The provider will post its result to the callback or, with `asks`, go on once it has an answer. Any replica then
   * delivers the attempt again, with that answer and this state as `resumed`.
   */
  | { kind: "accepted"; asks?: { question: NewQuestion; state: string } };

/** One protocol. An adapter sends a delivery at most once, and reports every failure as an outcome. */
export interface Adapter<E extends Endpoint = Endpoint> {
  deliver(endpoint: E, delivery: Delivery, control: DeliveryControl): Promise<Outcome>;
  /** For a protocol that keeps a record of its work: reads what became of an attempt, and sends no call. */
  check?(endpoint: E, question: CheckRequest, deadline: AbortSignal): Promise<CheckAnswer>;
  close(): Promise<void>;
}
