import { HTTP_STATUS, Refusal } from "../base/errors.js";
import type { AccessStore, AuditEntry } from "../stores/ledger/ledger.js";
import type { Logger } from "../telemetry/log.js";
import { type MaskRights, showText } from "./masks/masks.js";
import type { Principal } from "./principal.js";
import { Buckets } from "./rate-limit.js";

export interface Audited {
  action: string;
  subject: string;
  basis?: string;
  /** `done` when absent. */
  outcome?: string;
}

export interface AuditListParts {
  rights: MaskRights;
  ledger: AccessStore;
}

export function auditEntry(
  { tenant, agent, tokenId }: Principal,
  { basis = "", outcome = "done", ...what }: Audited,
): AuditEntry {
  return { tenant, agent, tokenId, requestId: "", basis, outcome, ...what };
}

/** Records what happened outside the Ledger's own transactions. It never rejects. */
export type Audit = (principal: Principal, ...changes: Audited[]) => Promise<void>;

export function createAudit(ledger: AccessStore, log: Logger): Audit {
  return async (principal, ...changes) => {
    const entries = changes.map((change) => auditEntry(principal, change));
    // A revocation must work while the Ledger is away, so then the log takes its rows.
    if (entries.length > 0)
      await ledger.appendAudit(entries).catch((err) => log.error({ err, entries }, "audit rows not stored"));
  };
}

const OUTCOMES = ["allowed", "done", "refused", ...Object.keys(HTTP_STATUS)];

/** The rows whose subject is a capability, and whose basis may hold a person's note about one of its calls. */
const WITH_NOTES = /^(call|approval)\./;

export async function listAudit(
  { ledger, rights }: AuditListParts,
  reader: Principal,
  filter: Omit<Parameters<AccessStore["listAudit"]>[0], "tenant">,
): ReturnType<AccessStore["listAudit"]> {
  if (filter.outcome && !OUTCOMES.includes(filter.outcome))
    throw new Refusal("invalid_request", `outcome must be one of ${OUTCOMES.join(", ")}.`);
  const rows = await ledger.listAudit({ ...filter, tenant: reader.tenant });
  return rows.map((row) =>
    WITH_NOTES.test(row.action) ? { ...row, basis: showText(rights, reader, row.subject, row.basis) } : row,
  );
}

/** How many denials of one agent are stored; the rest of a flood is only counted. */
const STORED_DENIALS = { rate: 1, burst: 100 };

/** Records that an agent was denied something other than a call, which has a row of its own. Other errors pass. */
export function createDenialAudit(
  audit: Audit,
): (principal: Principal | undefined, method: string, error: unknown) => Promise<void> {
  const buckets = new Buckets();
  return async (principal, method, error) => {
    if (!principal || !(error instanceof Refusal) || error.reason !== "permission_denied") return;
    if (buckets.take(`${principal.tenant}/${principal.agent}`, STORED_DENIALS.rate, STORED_DENIALS.burst) > 0) return;
    const missing = error.details.metadata?.missing;
    const basis = missing ? `missing ${missing}` : error.message;
    await audit(principal, { action: "request", subject: method, outcome: error.reason, basis: basis.slice(0, 500) });
  };
}
