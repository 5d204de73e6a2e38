import type { PeerReceipt } from "../../gen/reach/v1/federation_pb.js";
import { CallStatus } from "../../gen/reach/v1/invoke_pb.js";
import type { FinalOutcome } from "../calls/delivery/results.js";

/** Room, beyond a result, for the rest of a receipt. */
export const RECEIPT_BYTES = 64 * 1024;

/** What a peer's receipt means for the call here; `undefined` while it goes on. Its content is still to be checked. */
export function outcomeOfReceipt(peer: string, callId: string, receipt: PeerReceipt): FinalOutcome | undefined {
  const { status, contentJson, mayHaveRun, errorReason, cost } = receipt;
  if (status === CallStatus.QUEUED || status === CallStatus.RUNNING) return undefined;
  if (status === CallStatus.SUCCESS) return { kind: "success", contentJson: contentJson || "null", cost };
  const reason = /^[\w.-]{1,128}$/.test(errorReason) ? errorReason : "provider_error";
  const message = `The call ended with ${reason} at the peer ${peer}, whose admins can find it by the request_id ${callId}.`;
  if (status !== CallStatus.FAILED && status !== CallStatus.CANCELLED) return { kind: "unknown", reason, message };
  if (!mayHaveRun) return { kind: "not_sent", permanent: true, reason, message };
  if (status === CallStatus.CANCELLED) return { kind: "cancelled" };
  return { kind: "failed", reason, message };
}
