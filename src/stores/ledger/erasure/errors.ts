import { HTTP_STATUS } from "../../../base/errors.js";
import type { CallError } from "../../../calls/model/states.js";
import { ERASED } from "./erasure.js";

/** The reasons that Reach, Link and the SDKs give. Any other is a provider's own text, which may be personal. */
const OWN_REASONS = new Set([
  ...Object.keys(HTTP_STATUS),
  "adapter_error",
  "approval_denied",
  "approval_expired",
  "auth_required",
  "cancel_unconfirmed",
  "cancelled",
  "connection_lost",
  "context_expired",
  "credential_unavailable",
  "deleted",
  "expired",
  "gateway_error",
  "handler_error",
  "input_required",
  "interrupted",
  "invalid_endpoint",
  "invalid_result",
  "killed",
  "never_ran",
  "no_result",
  "not_resumed",
  "offer_changed",
  "provider_error",
  "provider_gone",
  "provider_unauthorized",
  "redirect",
  "resolved",
  "restored",
  "revoked",
  "session_lost",
  "shutdown",
  "task_lost",
  "timeout",
  "too_many_rows",
  "unreachable",
]);

/** What is kept of a call's error once its payloads are erased. */
export function erasedError({ reason }: CallError): CallError {
  return { reason: OWN_REASONS.has(reason) ? reason : "erased", message: ERASED };
}
