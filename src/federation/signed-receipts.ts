import { decodeJwt } from "jose";
import { FederationService, type SignCallRequest } from "../../gen/reach/v1/federation_pb.js";
import type { Keys } from "../access/keys.js";
import type { Principal } from "../access/principal.js";
import type { HttpClient } from "../adapters/http/client.js";
import { HASH_CLAIMS, type UnsignedReceipt } from "../base/signed-receipt.js";
import { type ClaimParts, type FetchPeerReceipt, readClaims } from "../calls/receipts/signed.js";
import type { Directory } from "../stores/directory.js";
import { askPeer } from "./peer-client.js";
import { networkId, PEER_KEY, type PeerRecord, peerOfImporter, readRecord } from "./records.js";

const MAX_SIGNED_BYTES = 8 * 1024;
/** Shorter than a client's own wait, so that a silent peer costs the reader only the peer's receipt. */
const PEER_WAIT_MS = 5000;

/** The receipt of a peer's call, with no more of this network than the peer has been told already. */
export async function signForPeer(
  parts: ClaimParts & { keys: Keys },
  peer: Principal,
  { requestId, paramsSha256, resultSha256 }: SignCallRequest,
): Promise<string> {
  const claims = await readClaims(parts, peer, { requestId });
  const { reader, request_id, call_id, tool_id, caller, status, may_have_run, cost } = claims;
  const { accepted_at, ended_at, payload_erased } = claims;
  return parts.keys.signReceipt({
    network: networkId(parts.keys, peer.tenant),
    ...{ reader, request_id, call_id, tool_id, caller, status, may_have_run, cost },
    ...{ accepted_at, ended_at, payload_erased },
    params_sha256: claims.params_sha256 === paramsSha256 ? paramsSha256 : undefined,
    // The content of a failure does not cross.
    result_sha256: status === "success" && claims.result_sha256 === resultSha256 ? resultSha256 : undefined,
  });
}

export function createPeerReceiptFetcher(directory: Directory, http: HttpClient): FetchPeerReceipt {
  return async (tenant, ours) => {
    const name = peerOfImporter(ours.provider ?? "");
    if (name === undefined) return {};
    const peer = readRecord<PeerRecord>(directory, PEER_KEY.peer(tenant, name));
    if (!peer) return { peer: name, peer_receipt_missing: "peer_removed" };
    const request = { requestId: ours.call_id, paramsSha256: ours.params_sha256, resultSha256: ours.result_sha256 };
    const options = { signal: AbortSignal.timeout(PEER_WAIT_MS), maxBytes: MAX_SIGNED_BYTES };
    const answer = await askPeer(http, peer, FederationService.method.signCall, request, options);
    if (answer.kind !== "answer") {
      // A peer refuses a well-formed request only while its own call goes on.
      return { peer: name, peer_receipt_missing: answer.reason === "invalid_request" ? "not_ended" : answer.reason };
    }
    const { signedReceipt } = answer.message;
    return mayCarry(ours, signedReceipt)
      ? { peer: name, peer_receipt: signedReceipt }
      : { peer: name, peer_receipt_missing: "invalid_receipt" };
  };
}

/** Its signature is for the reader to verify, with keys that it has from the peer. */
function mayCarry(ours: UnsignedReceipt, signed: string): boolean {
  try {
    const theirs = decodeJwt(signed);
    const addsNoHash = HASH_CLAIMS.every((claim) => theirs[claim] === undefined || theirs[claim] === ours[claim]);
    return theirs.request_id === ours.call_id && addsNoHash;
  } catch {
    return false;
  }
}
