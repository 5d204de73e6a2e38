import { acceptCall } from "./accept.js";
import { doubtOpenWork } from "./after-restore.js";
import { createTicket, decideApproval, listApprovals, requestApproval } from "./approvals.js";
import {
  abandonAttempts,
  cancelQueuedOf,
  dropQueued,
  extendAttempt,
  isSweepDue,
  markMayHaveRun,
  resolveCall,
  sweepCalls,
} from "./attempts.js";
import { appendAudit, listAudit } from "./audit.js";
import { readBudgetUse } from "./budgets.js";
import { getCall, listCalls, listChildren, listHeld } from "./call-reads.js";
import { deleteEventsOf, publishEvent, readChange, readChanges } from "./change-log.js";
import { readCertainTime, trimBySeenAge } from "./clock.js";
import { listIdentitiesInUse } from "./identities-in-use.js";
import { forgetLearned, listLearned, noteWordings, readLearned, readWordingUse } from "./learned.js";
import { migrate } from "./migrations.js";
import { answerQuestion, closeProposals, listProposals, noteQuestion, proposeExample } from "./proposals.js";
import { claimCall, listQueuedGroups, readQueuedPayloads, readQueueHead, summarizeQueues } from "./queue.js";
import { listRefusals, recordRefusal } from "./refusals.js";
import { countOpenMatters, listUnmatched, readTraffic, readUsage } from "./reports.js";
import { deleteSnapshotsOf, endSnapshot, findSnapshot, putSnapshot, readSnapshot } from "./snapshots.js";
import { type Batched, oneByOne, type Tx } from "./sql.js";
import { listStorage } from "./stored-bytes.js";
import { createSubscription, deleteSubscription, listSubscriptions } from "./subscriptions.js";
import { recentCallers, sampleQueueDepths } from "./totals.js";
import { changeCall } from "./transitions.js";
import {
  claimWebhook,
  listDueWebhooks,
  listWebhookOwners,
  listWebhooks,
  recordWebhookTry,
  replayWebhook,
} from "./webhooks.js";

/** A group runs in this order: results first, so that the slots which they free serve the same transaction. */
export const WRITES = {
  migrate: oneByOne<void, void>(migrate),
  extendAttempt: oneByOne(extendAttempt),
  changeCall,
  acceptCall,
  claimCall,
  markMayHaveRun: oneByOne(markMayHaveRun),
  sweepCalls: oneByOne<void, Awaited<ReturnType<typeof sweepCalls>>>(sweepCalls),
  dropQueued: oneByOne(dropQueued),
  cancelQueuedOf: oneByOne(cancelQueuedOf),
  abandonAttempts: oneByOne(abandonAttempts),
  resolveCall: oneByOne(resolveCall),
  recordRefusal,
  appendAudit: oneByOne(appendAudit),
  requestApproval: oneByOne(requestApproval),
  createTicket: oneByOne(createTicket),
  decideApproval: oneByOne(decideApproval),
  putSnapshot: oneByOne(putSnapshot),
  endSnapshot: oneByOne(endSnapshot),
  deleteSnapshotsOf: oneByOne(deleteSnapshotsOf),
  publishEvent: oneByOne(publishEvent),
  deleteEventsOf: oneByOne(deleteEventsOf),
  createSubscription: oneByOne(createSubscription),
  deleteSubscription: oneByOne(deleteSubscription),
  recordWebhookTry: oneByOne(recordWebhookTry),
  claimWebhook,
  replayWebhook: oneByOne(replayWebhook),
  noteQuestion: oneByOne(noteQuestion),
  answerQuestion,
  proposeExample: oneByOne(proposeExample),
  noteWording: noteWordings,
  forgetLearned: oneByOne(forgetLearned),
  closeProposals: oneByOne(closeProposals),
  sampleQueueDepths: oneByOne<void, void>(sampleQueueDepths),
  doubtOpenWork: oneByOne<void, boolean>(doubtOpenWork),
  trimLedger: oneByOne(trimBySeenAge),
};

/** Reads whose cost is bounded, and on which live calls depend. */
export const LOOKUPS = {
  getCall,
  listHeld,
  readQueueHead,
  readQueuedPayloads,
  summarizeQueues,
  isSweepDue,
  findSnapshot,
  readSnapshot,
  readChanges,
  readChange,
  listWebhookOwners,
  listDueWebhooks,
  readBudgetUse,
  readCertainTime,
  readWordingUse,
};

/** Reads that may take a while. They have connections of their own, so they never hold up a call. */
export const SEARCHES = {
  listCalls,
  listChildren,
  listRefusals,
  listAudit,
  listApprovals,
  listProposals,
  listLearned,
  readLearned,
  listWebhooks,
  listSubscriptions,
  listQueuedGroups,
  listStorage,
  listIdentitiesInUse,
  recentCallers,
  readTraffic,
  readUsage,
  countOpenMatters,
  listUnmatched,
};

export type WriteName = keyof typeof WRITES;
export type ReadName = keyof typeof LOOKUPS | keyof typeof SEARCHES;

export interface WriteJob {
  name: WriteName;
  input: unknown;
}

const ORDER = Object.keys(WRITES) as WriteName[];

/** Runs a group's jobs, each kind as one batch, and answers them in the order given. */
export async function runWrites(tx: Tx, jobs: WriteJob[]): Promise<unknown[]> {
  const byName = new Map<WriteName, number[]>();
  for (const [index, { name }] of jobs.entries()) {
    const indexes = byName.get(name) ?? [];
    byName.set(name, indexes);
    indexes.push(index);
  }
  const outputs: unknown[] = new Array(jobs.length).fill(undefined);
  for (const name of ORDER) {
    const indexes = byName.get(name);
    if (!indexes) continue;
    const answers = await (WRITES[name] as Batched<unknown, unknown>)(
      tx,
      indexes.map((index) => jobs[index]?.input),
    );
    for (const [at, index] of indexes.entries()) outputs[index] = answers[at];
  }
  return outputs;
}

const READS = { ...LOOKUPS, ...SEARCHES };

export function runRead(tx: Tx, name: ReadName, input: unknown): Promise<unknown> {
  return (READS[name] as (tx: Tx, input: unknown) => Promise<unknown>)(tx, input);
}
