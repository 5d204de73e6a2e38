import type { JsonObject } from "../base/json.js";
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
  /** The agent whose offer this is; upstream credentials are bound to it. */
  provider: string;
  intent?: string;
  /** After aliases and validation. May hold ExactNumbers: print it with stringifyJson. */
  params: JsonObject;
  /** Only the fields that the provider may read. */
  context?: JsonObject;
  sessionId?: string;
  traceparent?: string;
  /** Reach's signed statement of who is calling. */
  callerStatement?: string;
  /** Where, and with what token, an endpoint that answers 202 posts its result. */
  callback?: { url: string; token: string };
  /** The `hosts` patterns that this offer may have Reach contact. */
  hosts: string[];
  timeoutMs: number;
  maxResultBytes: number;
}

export interface DeliveryControl {
  /** Aborts at the attempt's deadline, or at shutdown. The adapter then lets go and returns promptly. */
  readonly deadline: AbortSignal;
  /** Aborts when the caller cancels. An adapter that has no way to ask for a stop ignores it. */
  readonly cancel: AbortSignal;
  /** Reports progress, which also extends the deadline. */
  progress(update: { message?: string; fraction?: number }): void;
}

/** A snake_case cause for programs, and a sentence for people that holds no credential. */
export interface Failure {
  reason: string;
  message: string;
}

export type Outcome =
  | { kind: "success"; contentJson: string; cost?: string }
  /** The provider answered, with an error or with something unusable. `transient`: worth another try if idempotent. */
  | ({ kind: "failed"; transient?: boolean; retryAfterMs?: number; contentJson?: string } & Failure)
  /** The request provably never left, so it may be sent elsewhere. `permanent`: sending it again cannot help. */
  | ({ kind: "not_sent"; permanent?: boolean } & Failure)
  /** It may have run: the reason is `timeout` when the deadline passed. */
  | ({ kind: "unknown" } & Failure)
  /** The provider confirmed that it stopped. */
  | { kind: "cancelled" }
  /** The provider will post its result to the callback. */
  | { kind: "accepted" };

/** One protocol. An adapter sends a delivery at most once, and reports every failure as an outcome. */
export interface Adapter<E extends Endpoint = Endpoint> {
  deliver(endpoint: E, delivery: Delivery, control: DeliveryControl): Promise<Outcome>;
  close(): Promise<void>;
}
