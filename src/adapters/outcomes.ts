import { messageOf, Refusal } from "../base/errors.js";
import type { DeliveryControl, Outcome } from "./adapter.js";

// The outcomes that every protocol shares, so that one cause has one reason and one wording.

export type NotSent = Extract<Outcome, { kind: "not_sent" }>;
export type Unknown = Extract<Outcome, { kind: "unknown" }>;
export type Failed = Extract<Outcome, { kind: "failed" }>;

/** Params that cannot be written in the endpoint's protocol. */
export class UnsendableError extends Error {}

/** An endpoint that cannot work as it is declared. */
export class EndpointError extends Error {}

/** The outcome of an error that came before anything was written. */
export function notSent(error: unknown): NotSent {
  const message = describe(error);
  if (error instanceof EndpointError) return misconfigured(message);
  if (error instanceof Refusal) return { kind: "not_sent", permanent: true, reason: error.reason, message };
  if (error instanceof UnsendableError) return { kind: "not_sent", permanent: true, reason: "invalid_params", message };
  return { kind: "not_sent", reason: "unreachable", message: `Could not connect: ${message}` };
}

/** As `notSent`, for a step that the deadline or a cancel may have ended. */
export function neverLeft(error: unknown, control: DeliveryControl): Outcome {
  if (control.cancel.aborted) return { kind: "cancelled" };
  return control.deadline.aborted ? timedOut(false) : notSent(error);
}

/** The outcome of a handshake that was answered with an HTTP error, so that the call itself was never sent. */
export function turnedAway(status: number, said = ""): NotSent {
  const message = `The provider answered ${status} when Reach connected${said ? `: ${said}` : "."}`;
  if (status === 401) return { kind: "not_sent", reason: "provider_unauthorized", message };
  return { kind: "not_sent", reason: status >= 300 && status < 400 ? "redirect" : "unreachable", message };
}

export function misconfigured(message: string): NotSent {
  return { kind: "not_sent", permanent: true, reason: "invalid_endpoint", message };
}

export function timedOut(sent: boolean): NotSent | Unknown {
  return sent
    ? { kind: "unknown", reason: "timeout", message: "The provider did not finish its answer before the deadline." }
    : { kind: "not_sent", reason: "timeout", message: "The deadline passed before the call could be sent." };
}

export function connectionLost(error: unknown): Unknown {
  const message = `The connection was reset or closed before the answer was complete: ${describe(error)}`;
  return { kind: "unknown", reason: "connection_lost", message };
}

/** For protocols that can ask for a stop, but never hear whether it came in time. */
export function cancelUnconfirmed(): Unknown {
  const message = "The provider was asked to stop, and its protocol does not say whether it did.";
  return { kind: "unknown", reason: "cancel_unconfirmed", message };
}

/**
 * The outcome of an attempt of which an earlier part has run. It is never `not_sent`, because that would let the call
 * start again.
 */
export function afterStart(outcome: Outcome): Outcome {
  if (outcome.kind !== "not_sent") return outcome;
  return {
    kind: "failed",
    reason: outcome.reason,
    message: `The call had started, and could not go on. ${outcome.message}`,
  };
}

export function cannotAsk(why: string): Failed {
  return { kind: "failed", reason: "input_required", message: `The provider's question cannot be passed on. ${why}` };
}

export function tooLarge(maxBytes: number): Failed {
  return { kind: "failed", reason: "too_large", message: `The result is larger than the limit of ${maxBytes} bytes.` };
}

export function invalidResult(message: string): Failed {
  return { kind: "failed", reason: "invalid_result", message };
}

export function providerError(message: string): Failed {
  return { kind: "failed", reason: "provider_error", message };
}

export function succeeded(contentJson: string, maxBytes: number): Outcome {
  return Buffer.byteLength(contentJson) > maxBytes ? tooLarge(maxBytes) : { kind: "success", contentJson };
}

function describe(error: unknown): string {
  // A name with several addresses fails with one error for each, and no message of its own.
  return error instanceof AggregateError ? error.errors.map(messageOf).join("; ") : messageOf(error);
}
