import type { AuditEntry } from "../stores/ledger/audit.js";
import type { Ledger } from "../stores/ledger/ledger.js";
import type { Logger } from "../telemetry/log.js";
import type { Principal } from "./principal.js";

export interface Audited {
  action: string;
  subject: string;
  basis?: string;
  /** `done` when absent. */
  outcome?: string;
}

export function auditEntry(
  { tenant, agent, tokenId }: Principal,
  { basis = "", outcome = "done", ...what }: Audited,
): AuditEntry {
  return { tenant, agent, tokenId, requestId: "", basis, outcome, ...what };
}

/** Records what happened outside the Ledger's own transactions. It never rejects. */
export type Audit = (principal: Principal, ...changes: Audited[]) => Promise<void>;

export function createAudit(ledger: Ledger, log: Logger): Audit {
  return async (principal, ...changes) => {
    const entries = changes.map((change) => auditEntry(principal, change));
    // A revocation must work while the Ledger is away, so then the log takes its rows.
    if (entries.length > 0)
      await ledger.appendAudit(entries).catch((err) => log.error({ err, entries }, "audit rows not stored"));
  };
}
