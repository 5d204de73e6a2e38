import { UserError } from "../../base/errors.js";
import { pause } from "../../base/time.js";
import type { Logger } from "../../telemetry/log.js";
import { acceptCall } from "./accept.js";
import { doubtOpenWork } from "./after-restore.js";
import {
  addChannelState,
  claimChannel,
  deleteChannelState,
  listChannelStates,
  listUntoldCapabilities,
  listUntoldRequests,
  readApprovalPayloads,
  recordChannelTest,
  recordNoticeTry,
  summarizePendingApprovals,
} from "./approval-notices.js";
import { createTicket, decideTicketRequest, listApprovals, requestApproval } from "./approvals.js";
import { abandonAttempts, extendAttempt, markMayHaveRun } from "./attempts.js";
import { appendAudit, listAudit } from "./audit.js";
import { readBudgetUse } from "./budgets.js";
import { getCall, listCalls, listChildren, listHeld } from "./call-reads.js";
import { deleteEventsOf, publishEvent, readChange, readChanges } from "./change-log.js";
import { claimCheck, dropCheck, listDueChecks, postponeCheck } from "./checks.js";
import { LedgerClock } from "./clock.js";
import { countLog } from "./count-log.js";
import { Database } from "./database.js";
import { type Driver, DriverError } from "./driver.js";
import { noteCollected } from "./erasure/expiries.js";
import { ERASE_PART } from "./erasure/parts.js";
import { listIdentitiesInUse } from "./identities-in-use.js";
import { forgetLearned, listLearned, noteWording, readLearned, readWordingUse } from "./learned.js";
import type { Ledger } from "./ledger.js";
import { LostReplies } from "./lost-replies.js";
import { migrate } from "./migrations.js";
import { answerQuestion, closeProposals, listProposals, noteQuestion, proposeExample } from "./proposals.js";
import { listResumable, readQuestion, storeAnswer, storeQuestion, takeContinuation } from "./questions.js";
import { claimCall, listQueuedGroups, readQueuedPayloads, readQueueHead, summarizeQueues } from "./queue.js";
import { listRecentIntents } from "./recent-intents.js";
import { listRefusals, recordRefusal } from "./refusals.js";
import { countOpenMatters, listFailing, listUnmatched, readTraffic, readUsage, recentCallers } from "./reports.js";
import { trimLedger } from "./retention.js";
import { deleteSnapshotsOf, endSnapshot, findSnapshot, putSnapshot, readSnapshot } from "./snapshots.js";
import { createStartedAttempts } from "./started-attempts.js";
import { listStorage } from "./stored-bytes.js";
import { createSubscription, deleteSubscription, listSubscriptions } from "./subscriptions.js";
import { cancelQueuedOf, dropQueued, isSweepDue, sweepCalls } from "./sweeps.js";
import { sampleQueueDepths } from "./totals.js";
import { changeCall } from "./transitions.js";
import { findSessionVersion, readVersionOutcomes } from "./versions.js";
import { decideWaitingCall, holdQueuedCall } from "./waiting-calls.js";
import {
  claimWebhook,
  listDueWebhooks,
  listWebhookOwners,
  listWebhooks,
  recordWebhookTry,
  replayWebhook,
} from "./webhooks.js";

/** Migrates the database. One that starts together with the server is given `startTimeoutMs` to take connections. */
export async function openLedger(driver: Driver, startTimeoutMs = 0, log?: Logger): Promise<Ledger> {
  const clock = new LedgerClock(driver);
  for (const until = performance.now() + startTimeoutMs; ; await pause(500)) {
    try {
      await migrate(driver, (message) => log?.info(message));
      await clock.sync();
      return bindOperations(new Database(driver, clock, log));
    } catch (cause) {
      const mayPass = cause instanceof DriverError && (cause.kind === "unavailable" || cause.kind === "in_doubt");
      if (mayPass && performance.now() < until) continue;
      await driver.close();
      if (!(cause instanceof DriverError || cause instanceof UserError)) throw cause;
      throw new UserError(`Cannot open the Ledger: ${cause.message}`, { cause });
    }
  }
}

function bindOperations(db: Database): Ledger {
  const started = createStartedAttempts();
  const lostReplies = new LostReplies(db);
  return {
    signals: db.signals,
    signal: (key) => db.signal(key),
    now: () => db.now(),
    status: () => db.status(),
    close: () => db.close(),
    async readCertainTime() {
      const unseenMs = await db.unseenMs();
      return db.now() - unseenMs;
    },
    acceptCall: (input) => acceptCall(db, started, input),
    changeCall: (input) => changeCall(db, started, input),
    extendAttempt: (input) => extendAttempt(db, started, input),
    markMayHaveRun: (input) => markMayHaveRun(db, input),
    abandonAttempts: (input) => abandonAttempts(db, input),
    storeQuestion: (input) => storeQuestion(db, input),
    readQuestion: (input) => readQuestion(db, input),
    storeAnswer: (input) => storeAnswer(db, input),
    listResumable: () => listResumable(db),
    takeContinuation: (input) => takeContinuation(db, input),
    noteLostReply: (input) => lostReplies.note(input),
    hasLostReplies: (input) => lostReplies.has(input),
    takeLostReply: (input) => lostReplies.take(input),
    getCall: (input) => getCall(db, input),
    noteCollected: (input) => noteCollected(db, input),
    listHeld: (input) => listHeld(db, input),
    listCalls: (input) => listCalls(db, input),
    listChildren: (input) => listChildren(db, input),
    readQueueHead: (input) => readQueueHead(db, input),
    readQueuedPayloads: (input) => readQueuedPayloads(db, input),
    claimCall: (input) => claimCall(db, started, input),
    summarizeQueues: () => summarizeQueues(db),
    listQueuedGroups: () => listQueuedGroups(db),
    dropQueued: (input) => dropQueued(db, input),
    cancelQueuedOf: (input) => cancelQueuedOf(db, input),
    isSweepDue: () => isSweepDue(db),
    sweepCalls: () => sweepCalls(db),
    listDueChecks: (input) => listDueChecks(db, input),
    claimCheck: (input) => claimCheck(db, input),
    postponeCheck: (input) => postponeCheck(db, input),
    dropCheck: (input) => dropCheck(db, input),
    recordRefusal: (input) => recordRefusal(db, input),
    listRefusals: (input) => listRefusals(db, input),
    publishEvent: (input) => publishEvent(db, input),
    deleteEventsOf: (input) => deleteEventsOf(db, input),
    readChanges: (input) => readChanges(db, input),
    readChange: (input) => readChange(db, input),
    createSubscription: (input) => createSubscription(db, input),
    listSubscriptions: (input) => listSubscriptions(db, input),
    deleteSubscription: (input) => deleteSubscription(db, input),
    listWebhookOwners: () => listWebhookOwners(db),
    listDueWebhooks: (input) => listDueWebhooks(db, input),
    claimWebhook: (input) => claimWebhook(db, input),
    recordWebhookTry: (input) => recordWebhookTry(db, input),
    replayWebhook: (input) => replayWebhook(db, input),
    listWebhooks: (input) => listWebhooks(db, input),
    addChannelState: (input) => addChannelState(db, input),
    claimChannel: (input) => claimChannel(db, input),
    deleteChannelState: (input) => deleteChannelState(db, input),
    listChannelStates: (input) => listChannelStates(db, input),
    listUntoldCapabilities: () => listUntoldCapabilities(db),
    listUntoldRequests: (input) => listUntoldRequests(db, input),
    readApprovalPayloads: (input) => readApprovalPayloads(db, input),
    recordChannelTest: (input) => recordChannelTest(db, input),
    recordNoticeTry: (input) => recordNoticeTry(db, input),
    summarizePendingApprovals: () => summarizePendingApprovals(db),
    putSnapshot: (input) => putSnapshot(db, input),
    findSnapshot: (input) => findSnapshot(db, input),
    readSnapshot: (input) => readSnapshot(db, input),
    endSnapshot: (input) => endSnapshot(db, input),
    deleteSnapshotsOf: (input) => deleteSnapshotsOf(db, input),
    appendAudit: (input) => appendAudit(db, input),
    listAudit: (input) => listAudit(db, input),
    readBudgetUse: (input) => readBudgetUse(db, input),
    requestApproval: (input) => requestApproval(db, input),
    createTicket: (input) => createTicket(db, input),
    decideTicketRequest: (input) => decideTicketRequest(db, input),
    decideWaitingCall: (input) => decideWaitingCall(db, input),
    holdQueuedCall: (input) => holdQueuedCall(db, input),
    listApprovals: (input) => listApprovals(db, input),
    listIdentitiesInUse: () => listIdentitiesInUse(db),
    noteWording: (input) => noteWording(db, input),
    readWordingUse: (input) => readWordingUse(db, input),
    readLearned: (input) => readLearned(db, input),
    listLearned: (input) => listLearned(db, input),
    forgetLearned: (input) => forgetLearned(db, input),
    noteQuestion: (input) => noteQuestion(db, input),
    answerQuestion: (input) => answerQuestion(db, input),
    proposeExample: (input, reopen) => proposeExample(db, input, reopen),
    listProposals: (input) => listProposals(db, input),
    closeProposals: (input) => closeProposals(db, input),
    readTraffic: (input) => readTraffic(db, input),
    readUsage: (input) => readUsage(db, input),
    readVersionOutcomes: (input) => readVersionOutcomes(db, input),
    findSessionVersion: (input) => findSessionVersion(db, input),
    countOpenMatters: (input) => countOpenMatters(db, input),
    listRecentIntents: (input) => listRecentIntents(db, input),
    listFailing: (input) => listFailing(db, input),
    listUnmatched: (input) => listUnmatched(db, input),
    recentCallers: (input) => recentCallers(db, input),
    listStorage: (input) => listStorage(db, input),
    sampleQueueDepths: () => sampleQueueDepths(db),
    eraseBatch: (erasure, part, after) => ERASE_PART[part](db, erasure, after),
    wipeFreeSpace: (after) =>
      db.wipeFreeSpace(after?.[0] as number | undefined).then((next) => (next ? [next] : undefined)),
    countLog: () => countLog(db),
    trimLedger: (input) => trimLedger(db, input),
    doubtOpenWork: () => doubtOpenWork(db),
  };
}
