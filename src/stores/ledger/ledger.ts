import { LRUCache } from "lru-cache";
import { messageOf, Refusal, UserError } from "../../base/errors.js";
import { Signals } from "../../base/signals.js";
import { pause } from "../../base/time.js";
import type { Logger } from "../../telemetry/log.js";
import { type Driver, DriverError } from "./driver.js";
import { LOOKUPS, type ReadName, SEARCHES, WRITES, type WriteJob, type WriteName } from "./operations.js";
import type { Batched, Tx } from "./sql.js";
import { WriteQueue } from "./write-queue.js";

// Modules outside the stores import the Ledger through this file and signals.ts alone.
export type { Acceptance, NewCall } from "./accept.js";
export type { Approval, TicketScope } from "./approvals.js";
export type { AuditEntry } from "./audit.js";
export type { BudgetUse, OwnedBudget } from "./budgets.js";
export type { Slot } from "./capacity.js";
export type { Change, StoredEvent } from "./change-log.js";
export type { LearnedWording, SentWording } from "./learned.js";
export type { NewProposal, Proposal } from "./proposals.js";
export type { Place, QueuedCall, QueuedGroup } from "./queue.js";
export {
  DETAILED_CAPABILITIES,
  mostFailing,
  type Scope,
  type TrafficRow,
  type Unmatched,
  type UsageRow,
} from "./reports.js";
export { type Layer, MAX_LAYERS } from "./snapshots.js";
export { type AgentStorage, shareOf } from "./stored-bytes.js";
export type { Subscription } from "./subscriptions.js";
export { nanosOf } from "./totals.js";
export type { Applied } from "./transitions.js";
export type { Webhook } from "./webhooks.js";

type Writes = {
  [Name in WriteName]: (typeof WRITES)[Name] extends Batched<infer Input, infer Output>
    ? (input: Input) => Promise<Output>
    : never;
};
type Reads = {
  [Name in ReadName]: (typeof LOOKUPS & typeof SEARCHES)[Name] extends (tx: Tx, ...input: infer Input) => infer Output
    ? (...input: Input) => Output
    : never;
};

/**
 * Calls, the queue, budgets, audit, context and the change log: one method for each operation in operations.ts.
 * A write resolves once it is on disk. Conflicts and things not found are answers, not errors. Every method rejects
 * with the refusal `store_unavailable` when nothing was written, and a write with `acceptance_unknown` when its
 * commit is in doubt.
 */
export interface Ledger extends Writes, Reads {
  signals: Signals;
  now: Driver["now"];
  close(): Promise<void>;
}

export type CallStore = Pick<
  Ledger,
  | "acceptCall"
  | "changeCall"
  | "extendAttempt"
  | "markMayHaveRun"
  | "resolveCall"
  | "getCall"
  | "listHeld"
  | "abandonAttempts"
  | "signals"
  | "now"
>;
export type QueueStore = Pick<
  Ledger,
  | "claimCall"
  | "readQueueHead"
  | "readQueuedPayloads"
  | "summarizeQueues"
  | "listQueuedGroups"
  | "dropQueued"
  | "cancelQueuedOf"
  | "isSweepDue"
  | "sweepCalls"
  | "sampleQueueDepths"
  | "signals"
>;
export type CallHistory = Pick<Ledger, "listCalls" | "listChildren" | "recordRefusal" | "listRefusals">;
export type ChangeLog = Pick<Ledger, "publishEvent" | "deleteEventsOf" | "readChanges" | "readChange" | "signals">;
export type WebhookStore = Pick<
  Ledger,
  | "createSubscription"
  | "listSubscriptions"
  | "deleteSubscription"
  | "listWebhookOwners"
  | "listDueWebhooks"
  | "claimWebhook"
  | "recordWebhookTry"
  | "replayWebhook"
  | "listWebhooks"
  | "signals"
>;
export type ContextStore = Pick<
  Ledger,
  "putSnapshot" | "findSnapshot" | "readSnapshot" | "endSnapshot" | "deleteSnapshotsOf"
>;
export type AccessStore = Pick<
  Ledger,
  | "appendAudit"
  | "listAudit"
  | "readBudgetUse"
  | "requestApproval"
  | "createTicket"
  | "decideApproval"
  | "listApprovals"
  | "listIdentitiesInUse"
  | "readCertainTime"
  | "now"
>;
export type LearningStore = Pick<
  Ledger,
  | "noteWording"
  | "readWordingUse"
  | "readLearned"
  | "listLearned"
  | "forgetLearned"
  | "noteQuestion"
  | "answerQuestion"
  | "proposeExample"
  | "listProposals"
  | "closeProposals"
  | "signals"
>;
export type ReportStore = Pick<
  Ledger,
  "readTraffic" | "readUsage" | "countOpenMatters" | "listUnmatched" | "recentCallers" | "listStorage"
>;

interface Pending extends WriteJob {
  resolve(output: unknown): void;
  reject(error: Error): void;
}

/** Migrates the database, and commits the writes that arrive during one transaction together in the next. */
export async function openLedger(driver: Driver, startTimeoutMs = 0, log?: Logger): Promise<Ledger> {
  const signals = new Signals();
  const queue = new WriteQueue<Pending>();
  const outageLogged = new LRUCache<string, true>({ max: 20, ttl: 10_000 });
  let draining: Promise<void> | undefined;

  async function commit(group: Pending[]): Promise<void> {
    try {
      const committed = await driver.commit(group.map(({ name, input }) => ({ name, input })));
      for (const [index, job] of group.entries()) job.resolve(committed.outputs[index]);
      signals.emitAll(committed.signals);
    } catch (error) {
      const kind = error instanceof DriverError ? error.kind : "fault";
      if (group.length > 1 && (kind === "fault" || kind === "bad_text")) {
        // One bad job must not fail its neighbours.
        for (const job of group) await commit([job]);
        return;
      }
      if (kind !== "fault" && kind !== "bad_text" && !outageLogged.has(messageOf(error))) {
        outageLogged.set(messageOf(error), true);
        log?.warn(`the Ledger cannot commit: ${messageOf(error)}`);
      }
      // Those waiting would only meet the same outage, one timeout after another.
      if (kind === "unavailable") group.push(...queue.takeOthers());
      for (const job of group) job.reject(translate(error));
    }
  }

  async function drain(): Promise<void> {
    do {
      await new Promise((resolve) => setImmediate(resolve));
      await commit(queue.nextGroup());
    } while (!queue.isEmpty);
    draining = undefined;
  }

  const methods: Record<string, (input: unknown) => Promise<unknown>> = {};
  for (const name of Object.keys(WRITES) as WriteName[]) {
    methods[name] = (input) =>
      new Promise((resolve, reject) => {
        queue.add({ name, input, resolve, reject });
        draining ??= drain();
      });
  }
  for (const name of Object.keys({ ...LOOKUPS, ...SEARCHES }) as ReadName[]) {
    methods[name] = (input) => driver.read(name, input).catch((error) => Promise.reject(translate(error)));
  }

  try {
    await migrateWhenUp(driver, performance.now() + startTimeoutMs);
  } catch (cause) {
    await driver.close();
    if (!(cause instanceof DriverError)) throw cause;
    throw new UserError(`Cannot open the Ledger: ${cause.message}`, {
      cause,
    });
  }
  driver.listen((keys) => signals.emitAll(keys));
  return {
    ...(methods as unknown as Writes & Reads),
    signals,
    now: driver.now,
    async close() {
      await draining;
      await driver.close();
    },
  };
}

/** A database that starts together with the server may not be taking connections yet. */
async function migrateWhenUp(driver: Driver, until: number): Promise<void> {
  try {
    await driver.commit([{ name: "migrate", input: undefined }]);
  } catch (error) {
    if (!(error instanceof DriverError) || error.kind !== "unavailable" || performance.now() >= until) throw error;
    await pause(500);
    await migrateWhenUp(driver, until);
  }
}

function translate(cause: unknown): Error {
  const retry = { retryAfterMs: 1000 };
  switch (cause instanceof DriverError ? cause.kind : "fault") {
    case "unavailable":
    case "refused":
      return new Refusal("store_unavailable", "The Ledger cannot be reached or has no space. Try again.", retry, {
        cause,
      });
    case "in_doubt": {
      const message = "The Ledger did not confirm the commit. Send the request again with the same request_id.";
      return new Refusal("acceptance_unknown", message, retry, { cause });
    }
    case "bad_text":
      return new Refusal("invalid_request", "A name or id holds a character that cannot be stored, such as NUL.");
    default:
      return new Error("A Ledger operation failed", { cause });
  }
}
