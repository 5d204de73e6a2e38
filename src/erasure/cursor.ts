import { randomBytes } from "node:crypto";
import type { Keys } from "../access/keys.js";
import { Refusal } from "../base/errors.js";
import type { ErasureCounts, ErasurePosition } from "../stores/ledger/ledger.js";

/** How far an erasure has come. Only its client keeps it, so nothing of the target is stored. */
export interface Progress {
  id: string;
  step: number;
  after?: ErasurePosition;
  counts: ErasureCounts;
  /** The ids of some of the records that were counted, and that another step may find again. */
  seen: string[];
}

export function startProgress(): Progress {
  const counts = { calls: 0, refusals: 0, approvals: 0, snapshots: 0, events: 0, webhooks: 0, proposals: 0 };
  return {
    id: `era_${randomBytes(8).toString("hex")}`,
    step: 0,
    counts: { ...counts, examples: 0, wordings: 0, auditNotes: 0, openCalls: 0, keptIds: 0 },
    seen: [],
  };
}

/** Signed with its request, so that no step can be skipped and the audit's counts are the server's own. */
export function writeCursor(keys: Keys, request: unknown, progress: Progress): string {
  const body = Buffer.from(JSON.stringify(progress)).toString("base64url");
  return `${body}.${keys.pseudonym(`erasure/${JSON.stringify(request)}/${body}`)}`;
}

export function readCursor(keys: Keys, request: unknown, cursor: string): Progress {
  const [body = "", signature] = cursor.split(".");
  if (signature === keys.pseudonym(`erasure/${JSON.stringify(request)}/${body}`))
    return JSON.parse(Buffer.from(body, "base64url").toString());
  throw new Refusal(
    "invalid_request",
    "cursor is not from this erasure. Keep the other fields the same, or start again.",
  );
}
