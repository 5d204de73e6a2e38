import type { CallStore } from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Call } from "../model/call.js";
import { hasEnded } from "../model/states.js";

/** Some clients read a result twice in a row, first to find the call and then to show it. */
const LEAST_KEEP_MS = 2000;

export interface CollectionParts {
  ledger: Pick<CallStore, "noteCollected">;
  log: Logger;
}

/**
 * Call it when a receipt is handed, with its result, to an agent that is still there to take it. If that is the caller,
 * and the receipt can no longer change, it starts the capability's `retention_after_collection_seconds`.
 */
export function noteCollected({ ledger, log }: CollectionParts, { agent }: { agent: string }, call: Call): void {
  const seconds = call.terms.retentionAfterCollectionSeconds;
  if (seconds === undefined) return;
  const { callId, tenant, caller, status } = call;
  if (agent !== caller || !hasEnded(status) || status === "unknown" || call.erased || call.contentLeftOut) return;
  ledger
    .noteCollected({ callId, tenant, caller, keepMs: Math.max(LEAST_KEEP_MS, seconds * 1000) })
    .catch((err) =>
      log.warn({ err, call_id: callId }, "a collection was not noted, so the call's payloads stay longer"),
    );
}
