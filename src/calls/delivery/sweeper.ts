import type { Rights } from "../../access/rights.js";
import { type Loop, startLoop } from "../../base/loop.js";
import { type Catalogue, mayCall } from "../../registry/catalogue.js";
import type { Directory } from "../../stores/directory.js";
import type { QueuedGroup, QueueStore } from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { CallError } from "../model/states.js";
import type { AttemptSender } from "./attempt-sender.js";
import { type Dispatcher, REVOKED } from "./dispatcher.js";
import { countTransition } from "./results.js";

const SWEEP_MS = 500;
const SAMPLE_MS = 5000;
const REVIEW_MS = 30_000;
/** A large apply changes many capabilities in a row; one review serves all that came during the last. */
const REVIEW_GAP_MS = 100;
const DELETED: CallError = { reason: "deleted", message: "The capability was deleted while the call was queued." };

export interface QueueReviewParts {
  ledger: QueueStore;
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  metrics: Metrics;
  log: Logger;
}

export interface SweeperParts {
  ledger: QueueStore;
  metrics: Metrics;
  log: Logger;
}

/** Ends what is past its deadline or expiry, and makes up for signals that were lost. */
export function startSweeper(parts: SweeperParts, dispatcher: Dispatcher, sender: AttemptSender): Loop {
  const { ledger, metrics } = parts;
  let sampleAt = 0;
  return startLoop("sweeping calls", SWEEP_MS, parts.log, async () => {
    const swept = (await ledger.isSweepDue()) ? await ledger.sweepCalls() : [];
    for (const applied of swept) countTransition(parts.metrics, applied);
    if (swept.length > 0 && (await ledger.isSweepDue())) return 0;
    const { queues, oldestMs } = await ledger.summarizeQueues();
    metrics.queued.set(queues.reduce((sum, { queued }) => sum + queued, 0));
    metrics.queueAge.set(oldestMs / 1000);
    dispatcher.reconcile(queues);
    if (queues.length > 0 && performance.now() >= sampleAt) {
      sampleAt = performance.now() + SAMPLE_MS;
      await ledger.sampleQueueDepths();
    }
    await sender.endpoints.passOnCancels();
    return undefined;
  });
}

/** Fails queued calls whose right or capability has gone, without waiting for a provider to come for them. */
export function startQueueReview(parts: QueueReviewParts): Loop {
  const { catalogue, directory, ledger, rights } = parts;

  function objection({ tenant, capability: name, identity }: QueuedGroup): CallError | undefined {
    const capability = catalogue.get(tenant, name);
    const caller = rights.resolve(identity);
    if (!capability) return DELETED;
    return caller && mayCall(caller, capability) ? undefined : REVOKED;
  }

  const loop = startLoop("reviewing the queue", REVIEW_MS, parts.log, async (stopped) => {
    const doubtful = (await ledger.listQueuedGroups()).filter(objection);
    if (doubtful.length > 0) await directory.catchUp();
    for (const group of doubtful) {
      for (let error = objection(group); error && !stopped.aborted; error = objection(group)) {
        const dropped = await ledger.dropQueued({ group, error });
        for (const applied of dropped) countTransition(parts.metrics, applied);
        if (dropped.length === 0) break;
      }
    }
    return undefined;
  });
  let soon: NodeJS.Timeout | undefined;
  function reviewSoon(): void {
    if (soon) return;
    soon = setTimeout(() => {
      soon = undefined;
      loop.wake();
    }, REVIEW_GAP_MS).unref();
  }
  rights.onChange(reviewSoon);
  catalogue.onChange((_tenant, _name, declared) => declared && reviewSoon());
  return loop;
}
