// The Ledger, as the rest of the server sees it.
//
// A write resolves once it is on disk. Conflicts and things not found are answers, not errors. Every method rejects with
// the refusal `store_unavailable` when the database cannot be used and nothing was written, and with `invalid_request`
// for a text that it cannot store. A write rejects with `acceptance_unknown` when it was sent but not confirmed.

import type { Signals } from "../../base/signals.js";
import type { Call } from "../../calls/model/call.js";
import type { CallError } from "../../calls/model/states.js";
import type { Acceptance } from "./accept.js";
import type { ChannelClaim, ChannelKey, ChannelState, NoticeTry, UntoldRequest } from "./approval-notices.js";
import type { Approval, ApprovalFilter, Decision, NewApproval } from "./approvals.js";
import type { CallAddress, Extended, Extension } from "./attempts.js";
import type { AuditEntry, AuditFilter, AuditRow } from "./audit.js";
import type { BudgetUse } from "./budgets.js";
import type { CallFilter, CallQuery, Children, HeldAttempt } from "./call-reads.js";
import type { NewCall, OwnedBudget, SentWording } from "./call-writes.js";
import type { Change, ChangePage, NewEvent, TopicCursor } from "./change-log.js";
import type { DueCheck } from "./checks.js";
import type { Erasure, ErasurePosition } from "./erasure/erasure.js";
import type { ErasurePart } from "./erasure/parts.js";
import type { LearnedFilter, LearnedWording } from "./learned.js";
import type { LostRequest } from "./lost-replies.js";
import type { NewProposal, Proposal, ProposalStatus } from "./proposals.js";
import type { Answering, Asking, QuestionState, Resumed } from "./questions.js";
import type { HeadRequest, QueuedGroup, QueueHead, QueueSummary, WantedStart } from "./queue.js";
import type { RecentIntent } from "./recent-intents.js";
import type { RefusalFilter, RefusalRow, RefusedCall } from "./refusals.js";
import type { OpenMatters, RankBy, Scope, Traffic, UnmatchedRows, UsageRows } from "./reports.js";
import type { Retention } from "./retention.js";
import type { Layer, NewSnapshot, SnapshotHead, SnapshotKey, SnapshotRefusal } from "./snapshots.js";
import type { AgentStorage } from "./stored-bytes.js";
import type { Subscription } from "./subscriptions.js";
import type { Applied, CallChange } from "./transitions.js";
import type { SessionCalls, VersionOutcomes } from "./versions.js";
import type { Hold } from "./waiting-calls.js";
import type { Webhook, WebhookFilter, WebhookTry } from "./webhooks.js";

// Modules outside the stores import the Ledger through this file and signals.ts alone.
export type { Acceptance } from "./accept.js";
export type { ChannelClaim, ChannelState, NoticeTry, UntoldRequest } from "./approval-notices.js";
export type { Approval, ApprovalExtras, NewApproval, TicketScope } from "./approvals.js";
export type { AuditEntry } from "./audit.js";
export type { BudgetUse } from "./budgets.js";
export type { NewCall, OwnedBudget, SentWording, Slot } from "./call-writes.js";
export type { Change, StoredEvent } from "./change-log.js";
export type { DueCheck } from "./checks.js";
export type {
  Erasure,
  ErasureCall,
  ErasureCounts,
  ErasurePosition,
  ErasureTarget,
  TextSearch,
} from "./erasure/erasure.js";
export { ERASURE_PARTS } from "./erasure/parts.js";
export type { LearnedWording } from "./learned.js";
export type { NewProposal, Proposal, ProposalStatus } from "./proposals.js";
export { asExample } from "./proposals.js";
export type { QuestionState } from "./questions.js";
export type { QueuedCall, QueuedGroup, QueuePosition, WantedStart } from "./queue.js";
export {
  DETAILED,
  mostFailing,
  type RankBy,
  type Scope,
  type TrafficRow,
  type Unmatched,
  type UsageRow,
} from "./reports.js";
export { type Layer, MAX_LAYERS } from "./snapshots.js";
export { type AgentStorage, shareOf } from "./stored-bytes.js";
export type { Subscription } from "./subscriptions.js";
export { NO_LATENCY, nanosOf } from "./totals.js";
export type { Applied } from "./transitions.js";
export type { VersionOutcomes } from "./versions.js";
export type { Webhook } from "./webhooks.js";

interface Signalling {
  /** Carries the keys of SIGNAL, from every replica. */
  readonly signals: Signals;
  /** Sends a key that no write stands behind to every replica. */
  signal(key: string): void;
}

interface Timed {
  /** The Ledger's time, in milliseconds since the epoch. It does not follow a jump of the wall clock. */
  now(): number;
}

/** Single calls, from their acceptance to their end. */
export interface CallStore extends Signalling, Timed {
  /** Deduplicates, charges, takes the ticket and, where there is room, starts the first attempt: all or nothing. */
  acceptCall(call: NewCall): Promise<Acceptance>;
  /** Applies an event by `nextState`, with all that follows from it. `undefined`: the event changes nothing. */
  changeCall(change: CallChange): Promise<Applied | undefined>;
  /** `undefined`: the attempt is no longer running. */
  extendAttempt(extension: Extension): Promise<Extended | undefined>;
  /** Call it before showing anyone a running call, and show what it gives. The flag never goes back to false. */
  markMayHaveRun(call: CallAddress): Promise<Call | undefined>;
  /** `undefined`: there is no such call, or it is past retention. */
  getCall(query: CallQuery): Promise<Call | undefined>;
  /** Has the call's payloads erased after `keepMs`. Only its first collection counts. */
  noteCollected(collected: { callId: string; tenant: string; caller: string; keepMs: number }): Promise<void>;
  listHeld(holder: string): Promise<HeldAttempt[]>;
  /** Brings forward the deadlines of a holder that is known to be gone. Calls that await a callback go on. */
  abandonAttempts(holder: string): Promise<void>;
  findSessionVersion(of: SessionCalls): Promise<string | undefined>;
  /** `undefined`: the attempt is no longer running, or has asked a later question. */
  storeQuestion(asking: Asking): Promise<QuestionState | undefined>;
  /** The latest question of the call's running attempt. */
  readQuestion(callId: string): Promise<QuestionState | undefined>;
  /** False: that question is not open. */
  storeAnswer(answering: Answering): Promise<boolean>;
  /** Some of the attempts that no process holds, and whose questions are answered, expired or cancelled. */
  listResumable(): Promise<(CallAddress & { caller: string; bytes: number })[]>;
  /** Makes a replica the holder of such an attempt. `undefined`: another has taken it, or it is not due. */
  takeContinuation(taking: CallAddress & { holder: string; holdMs: number }): Promise<Resumed | undefined>;
}

/** The requests whose connections closed unanswered in the last minute. */
export interface LostReplyStore {
  noteLostReply(lost: LostRequest & { requestId: string }): Promise<void>;
  /** Whether an agent may have any. It is cheap enough for the path of a call. */
  hasLostReplies(owner: string): Promise<boolean>;
  /** Gives the request_id of the oldest such request, to one taker only. */
  takeLostReply(request: LostRequest): Promise<string | undefined>;
}

/** The calls that wait. A method that changes many does one batch, and gives what it changed. */
export interface QueueStore extends Signalling {
  /** Passes over the calls of callers that have no room in any slot, however many of them stand at the head. */
  readQueueHead(request: HeadRequest): Promise<QueueHead>;
  /** The payloads, by call id, of those of the calls that are still queued. */
  readQueuedPayloads(callIds: string[]): Promise<Map<string, string>>;
  /** Starts an attempt, and gives the time. `undefined`: the call or its slot has gone. */
  claimCall(start: WantedStart): Promise<number | undefined>;
  /** Makes a queued call wait for approval, unless it has changed. False: its caller has too many requests pending. */
  holdQueuedCall(hold: Hold): Promise<boolean>;
  summarizeQueues(): Promise<QueueSummary>;
  listQueuedGroups(): Promise<QueuedGroup[]>;
  dropQueued(drop: { group: QueuedGroup; error: CallError }): Promise<Applied[]>;
  cancelQueuedOf(agent: { tenant: string; caller: string }): Promise<Applied[]>;
  isSweepDue(): Promise<boolean>;
  /** Ends or requeues attempts past their deadline, and fails queued calls past their expiry. */
  sweepCalls(): Promise<Applied[]>;
  /** Notes how deep each caller's and each tenant's queue is, keeping the deepest of the minute. */
  sampleQueueDepths(): Promise<void>;
}

/** The attempts whose providers are to be asked what became of them. */
export interface CheckStore extends Signalling {
  /** Capabilities take turns, each with its oldest first. */
  listDueChecks(page: { limit: number }): Promise<DueCheck[]>;
  /** Takes a check for `holdMs`, and counts a try. False: another replica has taken it, or it has gone. */
  claimCheck(claim: { callId: string; tries: number; holdMs: number }): Promise<boolean>;
  postponeCheck(check: { callId: string; delayMs: number }): Promise<void>;
  dropCheck(callId: string): Promise<void>;
}

/** Lists of calls and refusals, newest first. */
export interface CallHistory {
  listCalls(filter: CallFilter): Promise<(Call & { seq: number })[]>;
  /** At most 200, oldest first. Of more, those that have not succeeded are kept. */
  listChildren(of: { parentCallId: string; caller?: string }): Promise<Children>;
  recordRefusal(refusal: RefusedCall): Promise<void>;
  listRefusals(filter: RefusalFilter): Promise<RefusalRow[]>;
}

/** Receipts and events in one order. A cursor never passes a change that is still to be committed. */
export interface ChangeLog extends Signalling {
  /** Gives the event's cursor, which for a repeated id is that of the first. */
  publishEvent(event: NewEvent): Promise<number | "over_quota">;
  /** Deletes a batch of the events that an agent has published, and says how many. */
  deleteEventsOf(publisher: { tenant: string; agent: string }): Promise<number>;
  /** One page of a topic, bounded in rows and bytes. With no cursor it is empty, and gives the present one. */
  readChanges(from: TopicCursor): Promise<ChangePage>;
  /** `undefined`: it is past retention. */
  readChange(seq: number): Promise<Change | undefined>;
}

export interface WebhookStore extends Signalling {
  /** Gives the id, which is the earlier one if the agent has this subscription. `undefined`: it has too many. */
  createSubscription(subscription: Subscription & { identity: string }): Promise<string | undefined>;
  listSubscriptions(filter: { tenant: string; agent?: string }): Promise<Subscription[]>;
  /** Its pending webhooks go with it. False when the agent has no such subscription. */
  deleteSubscription(key: { tenant: string; agent?: string; id: string }): Promise<boolean>;
  /** Each agent that has webhooks pending, as `tenant/agent`, with the time until its first is due. */
  listWebhookOwners(): Promise<{ owner: string; dueInMs: number }[]>;
  /** An agent's next webhooks that are due, each with the size of its event, or of its call's params and result. */
  listDueWebhooks(page: { owner: string; limit: number }): Promise<{ id: string; bytes: number }[]>;
  /** Takes a due webhook for `holdMs`, after which another replica may. `undefined`: another has taken it. */
  claimWebhook(claim: { id: string; holdMs: number }): Promise<Webhook | undefined>;
  /** Does nothing if the webhook has been claimed again since. */
  recordWebhookTry(tried: WebhookTry): Promise<void>;
  /** False when the agent has no such webhook. */
  replayWebhook(key: { tenant: string; agent?: string; id: string }): Promise<boolean>;
  listWebhooks(filter: WebhookFilter): Promise<Webhook[]>;
}

/** Which channels have been told of which approval requests. */
export interface NoticeStore extends Signalling, Timed {
  summarizePendingApprovals(): Promise<{ count: number; oldestMs: number }>;
  /** Does nothing if the channel has a state already. */
  addChannelState(key: ChannelKey): Promise<void>;
  deleteChannelState(key: ChannelKey): Promise<void>;
  listChannelStates(filter: { tenant?: string }): Promise<ChannelState[]>;
  /** For each channel that has a state, the capabilities of the pending requests that it has not been told of. */
  listUntoldCapabilities(): Promise<{ id: string; capability: string }[]>;
  /** Oldest first. */
  listUntoldRequests(filter: ChannelKey & { capabilities: string[]; limit: number }): Promise<UntoldRequest[]>;
  /** Leaves out the payloads that are larger than `maxBytes`, or erased. */
  readApprovalPayloads(filter: { ids: string[]; maxBytes: number }): Promise<{ id: string; payload: string }[]>;
  /** Takes a channel for `holdMs`, after which another replica may. `undefined`: it is taken, or must still wait. */
  claimChannel(claim: ChannelKey & { holdMs: number }): Promise<ChannelClaim | undefined>;
  /** Ends the claim, and forgets the channel's notices of requests that are no longer pending. */
  recordNoticeTry(tried: NoticeTry): Promise<void>;
  /** A test that arrived also ends the wait for a retry. */
  recordChannelTest(test: ChannelKey & { error?: string }): Promise<void>;
}

/** Snapshots of context. One that has expired is not found. */
export interface ContextStore {
  /** Gives the time of expiry. */
  putSnapshot(snapshot: NewSnapshot): Promise<number | SnapshotRefusal>;
  findSnapshot(key: SnapshotKey): Promise<SnapshotHead | undefined>;
  /** With its layers, oldest first. */
  readSnapshot(key: SnapshotKey): Promise<(SnapshotHead & { layers: Layer[] }) | undefined>;
  /** Makes it expire now, and deletes what nothing else builds on. False when the agent has no such snapshot. */
  endSnapshot(key: SnapshotKey & { owner: string }): Promise<boolean>;
  /** Deletes a batch of an agent's snapshots, of one session or of all, and says how many. */
  deleteSnapshotsOf(owner: { tenant: string; owner: string; sessionId?: string }): Promise<number>;
}

/** The audit, budgets and approvals. */
export interface AccessStore extends Timed {
  appendAudit(entries: AuditEntry[]): Promise<void>;
  listAudit(filter: AuditFilter): Promise<AuditRow[]>;
  readBudgetUse(of: { tenant: string; budgets: OwnedBudget[] }): Promise<BudgetUse[]>;
  /** Leaves a request, unless the same call has one that is unused. `undefined`: the caller has too many pending. */
  requestApproval(request: NewApproval): Promise<Pick<Approval, "id" | "status" | "note"> | undefined>;
  /** Gives the time of expiry. */
  createTicket(grant: { ticket: NewApproval; audit: AuditEntry }): Promise<number>;
  /** False: the request is no longer pending. */
  decideTicketRequest(decision: Decision): Promise<boolean>;
  /** Queues the call or ends it, in the commit of the decision. `undefined`: it no longer waits. */
  decideWaitingCall(decision: Decision & { callId: string }): Promise<{ ended?: Applied } | undefined>;
  listApprovals(filter: ApprovalFilter): Promise<Approval[]>;
  /** The identities under which work may still be delivered. */
  listIdentitiesInUse(): Promise<string[]>;
  /** A time that has certainly passed, for deleting what is kept outside the Ledger. */
  readCertainTime(): Promise<number>;
}

/** What the router learns from callers. */
export interface LearningStore extends Signalling {
  /** Notes what a wording was sent with. Nothing is learned until a call succeeds. */
  noteWording(wording: SentWording): Promise<void>;
  readWordingUse(id: string): Promise<{ learned?: string; only?: string } | undefined>;
  /** What one caller has learned since a time, and how much in all, by which a reader sees that something was deleted. */
  readLearned(of: {
    tenant: string;
    caller: string;
    since: number;
  }): Promise<{ total: number; wordings: LearnedWording[] }>;
  /** Newest first. */
  listLearned(
    filter: LearnedFilter & { limit: number; after?: Pick<LearnedWording, "learnedAt" | "id"> },
  ): Promise<LearnedWording[]>;
  /** Deletes what matches every filter that is set, and says how many learned wordings that was. */
  forgetLearned(filter: LearnedFilter & { ids: string[] }): Promise<number>;
  /** Notes that a caller was asked to pick among candidates, so that any replica knows its answer for one. */
  noteQuestion(question: { id: string; candidates: string[] }): Promise<void>;
  /** Makes a proposal of a pick, if it answers an open question. */
  answerQuestion(answer: { questionId: string; proposal: NewProposal }): Promise<void>;
  /** False when the agent has too many open proposals. One that was decided stays so, unless `reopen` has its status. */
  proposeExample(proposal: NewProposal, reopen?: ProposalStatus[]): Promise<boolean>;
  listProposals(filter: { tenant: string; ids?: string[]; capability?: string }): Promise<Proposal[]>;
  closeProposals(decision: { ids: string[]; accepted: boolean }): Promise<void>;
}

/** Each report covers every call that had ended when it was asked for. */
export interface ReportStore {
  readTraffic(scope: Scope & { hours: number }): Promise<Traffic>;
  readUsage(scope: Scope & { days: number; rankBy?: RankBy }): Promise<UsageRows>;
  /**
   * The capabilities that failed today or yesterday, with no success among their last five calls since that day began.
   * Only calls that reached an attempt count.
   */
  listFailing(tenant: string): Promise<string[]>;
  readVersionOutcomes(of: { tenant: string; capability: string; windowMs: number }): Promise<VersionOutcomes>;
  countOpenMatters(scope: Scope): Promise<OpenMatters>;
  listUnmatched(scope: Scope): Promise<UnmatchedRows>;
  /** The latest requests that the router decided, whether they ran or not. */
  listRecentIntents(scope: Scope): Promise<RecentIntent[]>;
  /** The agents that called a capability in the last seven days. */
  recentCallers(of: { tenant: string; capability: string }): Promise<string[]>;
  /** The agents that store the most, or the one that is named, and the tenant's total. */
  listStorage(of: { tenant: string; agent?: string }): Promise<{ agents: AgentStorage[]; tenantBytes: number }>;
}

/** Each method does one small batch, and gives the position of the next, or `undefined` after the last. */
export interface ErasureStore {
  /** The parts must be done in the order of ERASURE_PARTS. */
  eraseBatch(erasure: Erasure, part: ErasurePart, after?: ErasurePosition): Promise<ErasurePosition | undefined>;
  /** Overwrites what is left of erased rows in the database's files. Only SQLite can. */
  wipeFreeSpace(after?: ErasurePosition): Promise<ErasurePosition | undefined>;
}

export interface LedgerUpkeep {
  /** Brings the totals and the audit of allowed calls up to date. */
  countLog(): Promise<void>;
  /** Deletes one small batch of everything that is due, and says whether more is. */
  trimLedger(retention: Retention): Promise<boolean>;
  /** After a restore, stops the work that may have been done since. Sweeps then end its calls as `unknown`. */
  doubtOpenWork(): Promise<void>;
  /** Whether the last write was stored, and whether commits would outlast a failover of the database. */
  status(): { isWritable: boolean; isSafeFromFailover: boolean };
  /** Waits for the writes that are under way. */
  close(): Promise<void>;
}

export interface Ledger
  extends CallStore,
    QueueStore,
    CheckStore,
    LostReplyStore,
    CallHistory,
    ChangeLog,
    WebhookStore,
    NoticeStore,
    ContextStore,
    AccessStore,
    LearningStore,
    ReportStore,
    ErasureStore,
    LedgerUpkeep {}
