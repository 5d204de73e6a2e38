import { eraseApprovals } from "./approvals.js";
import { eraseAuditNotes } from "./audit-notes.js";
import { eraseCalls } from "./calls.js";
import type { ErasePart } from "./erasure.js";
import { eraseEvents } from "./events.js";
import { eraseProposals, eraseWordings } from "./learning.js";
import { eraseRefusals } from "./refusals.js";
import { eraseSnapshots } from "./snapshots.js";

/** Calls come last, since they lead to much of the rest. So an erasure that starts again finds all that is left. */
export const ERASE_PART = {
  proposals: eraseProposals,
  wordings: eraseWordings,
  snapshots: eraseSnapshots,
  approvals: eraseApprovals,
  events: eraseEvents,
  auditNotes: eraseAuditNotes,
  refusals: eraseRefusals,
  calls: eraseCalls,
} satisfies Record<string, ErasePart>;

export type ErasurePart = keyof typeof ERASE_PART;

export const ERASURE_PARTS = Object.keys(ERASE_PART) as ErasurePart[];
