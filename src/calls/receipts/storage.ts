import type { Audit } from "../../access/audit.js";
import { type Principal, requireAdmin, visibleAgent } from "../../access/principal.js";
import { isUsable, type Rights } from "../../access/rights.js";
import { checkName } from "../../access/tokens.js";
import type { Limits } from "../../base/limits.js";
import { pause } from "../../base/time.js";
import type { Contexts } from "../../context/context.js";
import {
  type AgentStorage,
  type ChangeLog,
  type ContextStore,
  type QueueStore,
  type ReportStore,
  shareOf,
} from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { countTransition, retryUntilStored } from "../delivery/results.js";

const REVOKE_WAIT_MS = 1000;

export interface StorageUse {
  agents: AgentStorage[];
  tenantBytes: number;
  limitBytes: number;
  shareBytes: number;
}

export interface Freed {
  deletedSnapshots: number;
  deletedEvents: number;
  cancelledCalls: number;
}

export interface StorageParts {
  ledger: QueueStore & ChangeLog & ContextStore & ReportStore;
  rights: Rights;
  audit: Audit;
  limits: Limits;
  contexts: Contexts;
  metrics: Metrics;
  log: Logger;
  /** Aborts when shutdown has waited long enough for running calls. */
  halted: AbortSignal;
}

export async function listStorage({ ledger, limits }: StorageParts, principal: Principal): Promise<StorageUse> {
  const use = await ledger.listStorage({ tenant: principal.tenant, agent: visibleAgent(principal) });
  const limitBytes = limits.tenant_stored_bytes;
  return { ...use, limitBytes, shareBytes: shareOf(use.tenantBytes, limitBytes) };
}

/** Works in small batches, each in its turn among the live writes. */
export async function freeStorage(parts: StorageParts, principal: Principal, agent: string): Promise<Freed> {
  const { audit, contexts, ledger } = parts;
  const { tenant } = principal;
  requireAdmin(principal, "free an agent's storage");
  checkName("The agent", agent);
  await audit(principal, { action: "storage.free", subject: agent });
  // The calls go first, or they would fail for lack of their context.
  const cancelledCalls = await untilNone(async () => {
    const cancelled = await ledger.cancelQueuedOf({ tenant, caller: agent });
    for (const applied of cancelled) countTransition(parts.metrics, applied);
    return cancelled.length;
  });
  const deletedSnapshots = await contexts.deleteAll({ tenant, agent });
  const deletedEvents = await untilNone(() => ledger.deleteEventsOf({ tenant, agent }));
  return { deletedSnapshots, deletedEvents, cancelledCalls };
}

/**
 * After a revocation, deletes the context of an agent that has no working token left. Its queued calls fail by
 * themselves, and its events stay for their subscribers. A revocation must succeed while the Ledger is away, so this
 * waits only a moment, and goes on afterwards until the agent has a token again.
 */
export async function freeRevoked(
  parts: StorageParts,
  tenant: string,
  revoked: { agent: string } | { id: string },
): Promise<void> {
  const { ledger, log, rights } = parts;
  const owner = "agent" in revoked ? revoked.agent : rights.tokens(tenant).find(({ id }) => id === revoked.id)?.agent;
  if (owner === undefined) return;
  const deleteSome = async (): Promise<number> =>
    rights.tokens(tenant).some((token) => token.agent === owner && isUsable(token))
      ? 0
      : ledger.deleteSnapshotsOf({ tenant, owner });
  const deleting = retryUntilStored(parts.halted, () => untilNone(deleteSome)).catch((err) =>
    log.warn({ err, tenant, agent: owner }, "a revoked agent's context was not deleted"),
  );
  await Promise.race([deleting, pause(REVOKE_WAIT_MS, parts.halted)]);
}

async function untilNone(batch: () => Promise<number>): Promise<number> {
  let total = 0;
  for (let count = await batch(); count > 0; count = await batch()) total += count;
  return total;
}
