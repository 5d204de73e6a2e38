import type { JSONWebKeySet } from "jose";
import { messageOf } from "../base/errors.js";
import { hashJson, RECEIPT_KEYS_PATH, RECEIPT_TYPE, type ReceiptClaims } from "../base/signed-receipt.js";
import { encodeArgument, readArguments } from "./arguments.js";
import { ReachError } from "./errors.js";

export interface ReceiptCheck {
  /** The content of /.well-known/receipt-keys.json. */
  keys: JSONWebKeySet;
  /** If this key is there, the receipt must be of these params. */
  params?: object;
  /** If this key is there, the receipt must be of this result. `undefined` stands for a call that had none. */
  result?: unknown;
  /** A peer's keys. If this key is there, the receipt must carry that peer's own receipt of the call. */
  peerKeys?: JSONWebKeySet;
}

export interface VerifiedReceipt {
  claims: ReceiptClaims;
  /** Only if `peerKeys` was given. */
  peerClaims?: ReceiptClaims;
}

/**
 * Checks a signed receipt without contacting anything. Throws a ReachError with the reason `invalid_receipt`. That it
 * is of the tenant, capability and status that you expect is for you to read in its claims.
 *
 * @example const { claims } = await verifyReceipt(signed, { keys, result: receipt.content });
 */
export async function verifyReceipt(signed: string, check: ReceiptCheck): Promise<VerifiedReceipt> {
  const { keys, params, result, peerKeys } = readArguments(check, {
    keys: "object",
    params: "object",
    result: "any",
    peerKeys: "object",
  });
  const claims = await verifySignature("the receipt", signed, keys);
  // A value that is missing by mistake must not skip its check.
  if ("params" in check) compareHash(claims, "params", params ?? {});
  if ("result" in check) compareHash(claims, "result", result ?? null);
  if (!("peerKeys" in check || "peer_keys" in check)) return { claims };
  if (!claims.peer_receipt)
    throw invalid(
      `The receipt does not include a peer's receipt: ${claims.peer_receipt_missing ?? "the call went to no peer"}`,
    );
  const peerClaims = await verifySignature("the peer's receipt", claims.peer_receipt, peerKeys);
  if (peerClaims.request_id !== claims.call_id) throw invalid("The peer's receipt is for another call");
  return { claims, peerClaims };
}

async function verifySignature(what: string, signed: string, keys: JSONWebKeySet | undefined): Promise<ReceiptClaims> {
  if (!Array.isArray(keys?.keys))
    throw new ReachError("invalid_settings", `The keys for ${what} must be the content of ${RECEIPT_KEYS_PATH}`);
  const jose = await import("jose");
  try {
    const options = { algorithms: ["EdDSA"], typ: RECEIPT_TYPE };
    return (await jose.jwtVerify<ReceiptClaims>(String(signed).trim(), jose.createLocalJWKSet(keys), options)).payload;
  } catch (cause) {
    const why =
      cause instanceof jose.errors.JWKSNoMatchingKey
        ? `its key is not among these. The key is newer than this copy of ${RECEIPT_KEYS_PATH}, or was withdrawn, or belongs to another network`
        : messageOf(cause);
    throw invalid(`Cannot trust ${what}: ${why}`, { cause });
  }
}

function compareHash(claims: ReceiptClaims, part: "params" | "result", value: unknown): void {
  const signed = claims[`${part}_sha256`];
  if (!signed)
    throw invalid(`The receipt has no hash of the ${part}${claims.payload_erased ? ", since it was erased" : ""}`);
  if (signed !== hashJson(encodeArgument(part, value)))
    throw invalid(`The receipt is not of the given ${part}. Its hash covers what ${claims.reader} sees, after masking`);
}

function invalid(message: string, options?: ErrorOptions): ReachError {
  return new ReachError("invalid_receipt", message, options);
}
