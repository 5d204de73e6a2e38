import type { Adapter } from "../../adapters/adapter.js";
import type { Tracing } from "../../telemetry/tracing.js";
import type { Call } from "../model/call.js";
import type { StartedAttempt } from "./attempt.js";
import { EndpointRunner, type EndpointRunnerParts } from "./endpoint-runner.js";
import { Receivers, type ReceiversParts } from "./receivers.js";
import { retryUntilStored, storeResult } from "./results.js";

export type AttemptSenderParts = EndpointRunnerParts &
  ReceiversParts & {
    tracing: Tracing;
    /** The holder of the attempts that this process sends to endpoints. */
    replica: string;
    /** Aborts when shutdown has waited long enough for running calls. */
    halted: AbortSignal;
  };

/** Gets started attempts to their targets, whether those are endpoints or instances that dial in. */
export class AttemptSender {
  readonly endpoints: EndpointRunner;
  readonly receivers: Receivers;

  constructor(
    private readonly parts: AttemptSenderParts,
    adapter: Adapter,
  ) {
    this.endpoints = new EndpointRunner(parts, adapter);
    this.receivers = new Receivers(parts);
  }

  /** Never rejects. Gives the ended call where this replica saw the end itself. */
  deliver(started: StartedAttempt, onAnswer?: () => void): Promise<Call | undefined> {
    const { call } = started;
    if (call.startedAt !== call.acceptedAt) {
      this.parts.tracing.start("queue", "internal", call.terms, call.requestId, call.acceptedAt).end();
    }
    if (started.target.endpoint) return this.endpoints.run(started, onAnswer);
    this.receivers.push(started);
    return Promise.resolve(undefined);
  }

  /**
   * After a commit in doubt: if the attempt did start, it goes back to the queue, since it was never sent. An
   * instance's attempt needs nothing, because its stream finds it in the Ledger.
   */
  async release(call: Call, { ofAcceptance = false } = {}): Promise<void> {
    if (call.holder !== this.parts.replica) return;
    const error = {
      reason: "store_unavailable",
      message: "The Ledger did not confirm the start, so the call was not sent.",
    };
    await retryUntilStored(this.parts.halted, () =>
      storeResult(this.parts, call, { status: "failed", ran: false, error, retry: { delayMs: 0 }, ofAcceptance }),
    );
  }
}
