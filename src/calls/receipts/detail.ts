import { auditEntry } from "../../access/audit.js";
import type { Tally } from "../../access/masks/masker.js";
import { type Principal, requireAdmin } from "../../access/principal.js";
import type { AccessStore } from "../../stores/ledger/ledger.js";
import { payloadOf } from "../delivery/attempt.js";
import type { Payload } from "../intake/request.js";
import type { HistoryEntry } from "../model/call.js";
import { type ListingParts, listChildren, showListed } from "./listings.js";
import { findCall, markBeforeShowing, type ReceiptParts } from "./receipts.js";
import { listMasked, type MaskedValues, type ShownCall, showCall, showPayload, showUnmasked } from "./shown.js";
import { readTimeline, type TimelineParts } from "./timeline.js";

export type DetailParts = ReceiptParts & ListingParts & TimelineParts & { ledger: AccessStore };

/** What was asked in a call, and what happened to it. */
export interface CallDetail {
  call: ShownCall;
  payload: Payload;
  /** What was hidden in the payload. */
  masked: MaskedValues[];
  timeline: HistoryEntry[];
  children: ShownCall[];
  totalChildren: number;
}

/** The detail's `call` has no result. */
export async function readDetail(parts: DetailParts, principal: Principal, callId: string): Promise<CallDetail> {
  const stored = await findCall(parts, principal, { callId }, "masked");
  const tally: Tally = new Map();
  const payload = showPayload(parts, principal, stored, tally);
  const call = showCall(parts, principal, { ...stored, content: undefined });
  return { call, payload, masked: listMasked(tally), ...(await historyOf(parts, principal, call)) };
}

/** A call with the values that the policy masks. The calls made from inside it stay masked. */
export async function revealCall(parts: DetailParts, principal: Principal, callId: string): Promise<CallDetail> {
  requireAdmin(principal, "reveal masked values");
  const stored = await markBeforeShowing(parts, await findCall(parts, principal, { callId }));
  const entry = auditEntry(principal, { action: "call.reveal", subject: stored.capability, basis: callId });
  // Not through `audit`, which goes on when the row cannot be stored.
  await parts.ledger.appendAudit([{ ...entry, requestId: stored.requestId }]);
  const payload = payloadOf(await findCall(parts, principal, { callId }, "masked"));
  const call = showUnmasked(parts, principal, stored);
  return { call, payload, masked: [], ...(await historyOf(parts, principal, call)) };
}

async function historyOf(
  parts: DetailParts,
  principal: Principal,
  call: ShownCall,
): Promise<Pick<CallDetail, "timeline" | "children" | "totalChildren">> {
  const [timeline, { calls, total }] = await Promise.all([
    readTimeline(parts, call),
    listChildren(parts, principal, call.callId),
  ]);
  const children = await Promise.all(calls.map((child) => showListed(parts, principal, child)));
  return { timeline, children, totalChildren: total };
}
