import type { Candidate, FieldProblem, Reason, RefusalDetails } from "../base/errors.js";
import type { CallHandle, Question, Receipt } from "./types.js";

/** The base of the SDK's errors. Branch on the class or on `reason`, never on the message. */
export class ReachError extends Error {
  override name = "ReachError";
  /** Set when the error is about a call. */
  requestId: string | undefined;

  constructor(
    readonly reason: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The request was turned down, and started nothing. */
export class RefusedError extends ReachError {
  override name = "RefusedError";
  declare readonly reason: Reason;
  /** For `ambiguous`, the capabilities that the intent may mean, best first. */
  readonly candidates: Candidate[];
  /** What is wrong with each param or key. */
  readonly fields: FieldProblem[];
  /** How long to wait before sending it again, if Reach says. */
  readonly retryAfterMs: number | undefined;
  /** Further facts, such as `approval_id`, `connect_url` or `resets_at`. */
  readonly metadata: Record<string, string>;

  constructor(reason: Reason, message: string, details: RefusalDetails = {}) {
    super(reason, message);
    this.candidates = details.candidates ?? [];
    this.fields = details.fields ?? [];
    this.retryAfterMs = details.retryAfterMs;
    this.metadata = details.metadata ?? {};
  }
}

/** Reach gave no answer. From `invoke` or `dispatch`, it means that the call was never sent. */
export class UnreachableError extends ReachError {
  override name = "UnreachableError";

  constructor(message: string, options?: ErrorOptions) {
    super("unreachable", message, options);
  }
}

/** The call may have been accepted. Send it again with the same `requestId`; it will not run twice. */
export class AcceptanceUnknownError extends ReachError {
  override name = "AcceptanceUnknownError";

  constructor(requestId: string, cause: Error) {
    const advice = `The call may have been accepted; to find out, send it again with the request id ${requestId}`;
    super("acceptance_unknown", `${advice}. The last try ended with: ${cause.message}`, { cause });
    this.requestId = requestId;
  }
}

/** The caller's signal ended the wait. A call that was already sent goes on, under `requestId`. */
export class AbortError extends ReachError {
  override name = "AbortError";

  constructor(cause: unknown) {
    super("aborted", "Stopped waiting for Reach; what was already sent is not undone", { cause });
  }
}

/** The call ended as `failed`, `cancelled` or `unknown`. `receipt.mayHaveRun` says whether it can have had an effect. */
export class CallFailedError extends ReachError {
  override name = "CallFailedError";

  constructor(readonly receipt: Receipt) {
    const why = receipt.error?.message ? `: ${receipt.error.message}` : "";
    super(receipt.error?.reason || receipt.status, `The call to ${receipt.toolId} ended as ${receipt.status}${why}`);
    this.requestId = receipt.requestId;
  }
}

/** The wait is over and the call is not. Collect the result with `call.wait()`. */
export class WaitEndedError extends ReachError {
  override name = "WaitEndedError";
  readonly receipt: Receipt;

  constructor(readonly call: CallHandle) {
    const { toolId, status, requestId, approvalId, progress } = call.receipt;
    const state = status === "queued" && approvalId && progress ? `waiting for the approval ${approvalId}` : status;
    super("wait_ended", `The call to ${toolId} is still ${state}; collect it later by its request id ${requestId}`);
    this.receipt = call.receipt;
    this.requestId = requestId;
  }
}

/** The call waits for an answer to its question. Give it with `reach.answer`, and then use `call.wait()`. */
export class InputRequiredError extends WaitEndedError {
  override name = "InputRequiredError";
  override readonly reason = "input_required";

  constructor(
    call: CallHandle,
    readonly question: Question,
  ) {
    super(call);
    this.message = `The call to ${call.receipt.toolId} asks: ${question.message}`;
  }
}

/** Some of the items after the cursor are no longer kept. */
export class GapError extends ReachError {
  override name = "GapError";

  constructor(readonly cursor: string) {
    super("gap", `Some items after the cursor ${cursor} are no longer kept; pass onGap to go on from the oldest one`);
  }
}
