import { hash } from "node:crypto";
import { canonicalJson, ExactNumber, isJsonObject, type Json, parseOutline } from "./json.js";

export const RECEIPT_TYPE = "reach-receipt+jwt";
export const RECEIPT_KEYS_PATH = "/.well-known/receipt-keys.json";

/** What a signed receipt says, spelt as in the JWS. Most are the fields of a receipt. */
export type ReceiptClaims = {
  iss: string;
  /** When it was signed, in seconds. A call that is `unknown` may be settled later. */
  iat: number;
  /** One server signs for all its tenants with the same keys. */
  tenant?: string;
  /** In a receipt for a peer, this id stands in place of the tenant. */
  network?: string;
  /** The agent that asked for it. The hashes are of what that agent may see. */
  reader: string;
  request_id: string;
  call_id: string;
  parent_call_id?: string;
  approval_id?: string;
  tool_id: string;
  caller: string;
  provider?: string;
  version?: string;
  status: "success" | "failed" | "cancelled" | "unknown";
  error_reason?: string;
  may_have_run: boolean;
  cost?: string;
  accepted_at: string;
  ended_at: string;
  params_sha256?: string;
  result_sha256?: string;
  /** What masks hid in the receipt and in the params. */
  masked?: { kind: string; count: number }[];
  payload_erased?: boolean;
  peer?: string;
  /** The peer's own signed receipt. Its `request_id` is this one's `call_id`. */
  peer_receipt?: string;
  /** Why the peer gave none, such as `unreachable` or `not_found`. */
  peer_receipt_missing?: string;
};

export type UnsignedReceipt = Omit<ReceiptClaims, "iss" | "iat">;

export const HASH_CLAIMS = ["params_sha256", "result_sha256"] as const;

/** SHA-256 of JSON text in the form of RFC 8785, but with no number rounded. Receipts that people keep depend on it. */
export function hashJson(text: string): string {
  // The native parser takes gigabytes for some shapes that a result may have.
  return hash("sha256", canonicalForm(parseOutline(text, { keepsText: () => false })));
}

export function canonicalForm(value: Json): string {
  if (value instanceof ExactNumber) return layOutNumber(canonicalJson(value));
  if (Array.isArray(value)) return `[${value.map(canonicalForm).join()}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonicalForm(value[key] as Json)}`).join()}}`;
}

/** Lays out digits and a power of ten, such as `-15e-1`, as JavaScript's Number::toString does. */
function layOutNumber(canonical: string): string {
  if (canonical.startsWith("-")) return `-${layOutNumber(canonical.slice(1))}`;
  const [digits = "", power = 0] = canonical.split("e");
  const point = digits.length + Number(power);
  if (point > 21 || point <= -6) {
    const fraction = digits.length > 1 ? `.${digits.slice(1)}` : "";
    return `${digits[0]}${fraction}e${point > 0 ? "+" : ""}${point - 1}`;
  }
  if (point <= 0) return `0.${"0".repeat(-point)}${digits}`;
  return point < digits.length ? `${digits.slice(0, point)}.${digits.slice(point)}` : digits.padEnd(point, "0");
}
