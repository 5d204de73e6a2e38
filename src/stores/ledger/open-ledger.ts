import { UserError } from "../../base/errors.js";
import { pause } from "../../base/time.js";
import type { Logger } from "../../telemetry/log.js";
import { LedgerClock } from "./clock.js";
import { Database } from "./database.js";
import { type Driver, DriverError } from "./driver.js";
import type { Ledger } from "./ledger.js";
import { migrate } from "./migrations.js";
import { createStartedAttempts } from "./started-attempts.js";
import { acceptCall } from "./accept.js";
import { changeCall } from "./transitions.js";
import { extendAttempt, markMayHaveRun, abandonAttempts } from "./attempts.js";
import { getCall, listHeld, listCalls, listChildren } from "./call-reads.js";
import { readQueueHead, readQueuedPayloads, claimCall, summarizeQueues, listQueuedGroups } from "./queue.js";
import { dropQueued, cancelQueuedOf, isSweepDue, sweepCalls } from "./sweeps.js";
import { listDueChecks, claimCheck, postponeCheck, dropCheck } from "./checks.js";
import { recordRefusal, listRefusals } from "./refusals.js";
import { publishEvent, deleteEventsOf, readChanges, readChange } from "./change-log.js";
import { createSubscription, listSubscriptions, deleteSubscription } from "./subscriptions.js";
import { listWebhookOwners, listDueWebhooks, claimWebhook, recordWebhookTry, replayWebhook, listWebhooks } from "./webhooks.js";
import { putSnapshot, findSnapshot, readSnapshot, endSnapshot, deleteSnapshotsOf } from "./snapshots.js";
import { appendAudit, listAudit } from "./audit.js";
import { readBudgetUse } from "./budgets.js";
import { requestApproval, createTicket, decideApproval, listApprovals } from "./approvals.js";
import { listIdentitiesInUse } from "./identities-in-use.js";
import { noteWording, readWordingUse, readLearned, listLearned, forgetLearned } from "./learned.js";
import { noteQuestion, answerQuestion, proposeExample, listProposals, closeProposals } from "./proposals.js";
import { readTraffic, readUsage, countOpenMatters, listUnmatched, recentCallers } from "./reports.js";
import { listStorage } from "./stored-bytes.js";
import { sampleQueueDepths } from "./totals.js";
import { countLog } from "./count-log.js";
import { trimLedger } from "./retention.js";
import { doubtOpenWork } from "./after-restore.js";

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
  return {
    signals: db.signals,
    now: () => db.now(),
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
    getCall: (input) => getCall(db, input),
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
    decideApproval: (input) => decideApproval(db, input),
    listApprovals: (input) => listApprovals(db, input),
    listIdentitiesInUse: () => listIdentitiesInUse(db),
    noteWording: (input) => noteWording(db, input),
    readWordingUse: (input) => readWordingUse(db, input),
    readLearned: (input) => readLearned(db, input),
    listLearned: (input) => listLearned(db, input),
    forgetLearned: (input) => forgetLearned(db, input),
    noteQuestion: (input) => noteQuestion(db, input),
    answerQuestion: (input) => answerQuestion(db, input),
    proposeExample: (input) => proposeExample(db, input),
    listProposals: (input) => listProposals(db, input),
    closeProposals: (input) => closeProposals(db, input),
    readTraffic: (input) => readTraffic(db, input),
    readUsage: (input) => readUsage(db, input),
    countOpenMatters: (input) => countOpenMatters(db, input),
    listUnmatched: (input) => listUnmatched(db, input),
    recentCallers: (input) => recentCallers(db, input),
    listStorage: (input) => listStorage(db, input),
    sampleQueueDepths: () => sampleQueueDepths(db),
    countLog: () => countLog(db),
    trimLedger: (input) => trimLedger(db, input),
    doubtOpenWork: () => doubtOpenWork(db),
  };
}
