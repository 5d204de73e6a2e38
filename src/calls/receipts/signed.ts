import type { Keys } from "../../access/keys.js";
import type { Tally } from "../../access/masks/masker.js";
import type { Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import { hashJson, type ReceiptClaims, type UnsignedReceipt } from "../../base/signed-receipt.js";
import { receiptFields } from "./receipt-json.js";
import { type CallLookupParts, type CallSelector, findCall } from "./receipts.js";
import { listMasked, type ShowingParts, showCall, showPayload } from "./shown.js";

export type PeerClaims = Pick<ReceiptClaims, "peer" | "peer_receipt" | "peer_receipt_missing">;

/** Gives nothing for a call that stayed in this network. */
export type FetchPeerReceipt = (tenant: string, receipt: UnsignedReceipt) => Promise<PeerClaims>;

export type ClaimParts = CallLookupParts & ShowingParts;

export type SignedReceiptParts = ClaimParts & { keys: Keys; fetchPeerReceipt: FetchPeerReceipt };

export async function signReceipt(
  parts: SignedReceiptParts,
  reader: Principal,
  selector: CallSelector,
): Promise<string> {
  const claims = await readClaims(parts, reader, selector);
  return parts.keys.signReceipt({ ...claims, ...(await parts.fetchPeerReceipt(reader.tenant, claims)) });
}

/** The hashes are of what the reader is shown. A hash of anything more would let it check guesses at what is hidden. */
export async function readClaims(
  parts: ClaimParts,
  reader: Principal,
  selector: CallSelector,
): Promise<UnsignedReceipt> {
  const stored = await findCall(parts, reader, selector, "masked");
  const { status, endedAt, erased } = stored;
  if (status === "queued" || status === "running" || endedAt === undefined)
    throw new Refusal("invalid_request", `A receipt is signed once its call has ended, and this one is ${status}.`);
  const call = showCall(parts, reader, stored);
  const tally: Tally = new Map(call.masked?.map(({ kind, count }) => [kind, count]));
  const { params = {} } = showPayload(parts, reader, stored, tally);
  const fields = receiptFields(call);
  return {
    tenant: call.tenant,
    reader: reader.agent,
    request_id: fields.request_id,
    call_id: fields.call_id,
    parent_call_id: fields.parent_call_id,
    approval_id: fields.approval_id,
    tool_id: fields.tool_id,
    caller: fields.caller,
    provider: fields.provider,
    version: fields.version,
    status,
    error_reason: fields.error?.reason,
    may_have_run: fields.may_have_run,
    cost: fields.cost,
    accepted_at: fields.accepted_at,
    ended_at: new Date(endedAt).toISOString(),
    // A result may come late, when retention has already taken the params.
    params_sha256: erased || stored.payload === undefined ? undefined : hashJson(stringifyJson(params)),
    result_sha256: erased ? undefined : hashJson(call.content ?? "null"),
    masked: tally.size > 0 ? listMasked(tally) : undefined,
    payload_erased: fields.payload_erased,
  };
}
