// The three writes on the path of every call. Each database has its own SQL for them, behind one contract suite.

import type { Ties } from "../../calls/model/call.js";
import type { CallStatus } from "../../calls/model/states.js";
import type { Budget } from "../../declarations/types.js";

/** Where an attempt would run, and the limits that it must respect across all replicas. */
export interface Slot {
  offer: string;
  maxConcurrency: number;
  qps?: number;
  holder: string;
  /** The most attempts that an instance holds at once; a replica has no such limit. */
  holderLimit?: number;
}

/** A wording that a caller sent together with a capability's name. */
export interface SentWording {
  /** Stands for the tenant, the caller and the wording. */
  id: string;
  tenant: string;
  caller: string;
  capability: string;
  /** The intent without the call's ids, numbers, dates and addresses. */
  intent: string;
  /** Those of its first request are kept. */
  ties?: Ties;
}

/** A budget of one agent or, when `agent` is empty, of the tenant. */
export interface OwnedBudget extends Budget {
  agent: string;
}

/** A budget in one UTC period, with its limits. Two budgets of one agent and period share an account. */
export interface Account {
  account: string;
  resets: number;
  calls?: number;
  cost?: string;
}

/** An attempt that may start if there is room. */
export interface Start {
  slot: Slot;
  /** From the start until the sweeper takes the attempt for lost. */
  deadlineMs: number;
}

/** One caller's part of a capability's queue. The table `lanes` keeps its size, so that nothing counts queued rows. */
export interface Lane {
  tenant: string;
  capability: string;
  caller: string;
  priority: number;
}

/** The request that a waiting call leaves. */
export interface CallApproval {
  id: string;
  startedBy: string[];
  /** Absent when it is the call's own. */
  payload?: string;
}

export interface NewCall extends Lane {
  callId: string;
  requestId: string;
  sessionId?: string;
  parentCallId?: string;
  payloadHash: string;
  identity: string;
  tokenId: string;
  /** The right that allows the call. */
  basis: string;
  expiresInMs: number;
  callbackUrl?: string;
  /** CallTerms as JSON text. */
  terms: string;
  /** As in `terms`. */
  retentionSeconds?: number;
  payload: string;
  /** What is kept of the payload once the call has ended. */
  maskedPayload?: string;
  bytes: number;
  /** The most that the call may cost. */
  cost: string;
  budgets?: OwnedBudget[];
  /** The call is hashed with each key that an approval may have used. */
  ticket?: { id: string; paramsHashes: string[] };
  /** The request for approval that the call leaves, and waits for. Such a call has no `start`. */
  approval?: CallApproval;
  /** What the router learns for the caller if the call succeeds. */
  wording?: SentWording;
  /** The AttemptPlan, as JSON text, of the offer that is likeliest to serve the call. */
  plan: string;
  start?: Start;
  queueLimits: { calls: number; bytes: number };
}

/** Deduplicates, charges, takes the ticket and, where there is room, starts the first attempt: all or nothing. */
export interface Accept {
  type: "accept";
  call: NewCall;
  accounts?: Account[];
  /** The names of the accounts, each once, as JSON text. */
  chargedTo?: string;
}

/** Starts the next attempt of a queued call, if the call is still at `version` and the slot has room. */
export interface Claim extends Lane, Start {
  type: "claim";
  callId: string;
  version: number;
  bytes: number;
  plan: string;
}

/** Stores a transition with all that follows from it, if the open call is still as the first fields say. */
export interface Move extends Lane {
  type: "move";
  callId: string;
  version: number;
  was: CallStatus;
  holder?: string;
  offer?: string;
  /** It holds only while the attempt is past its deadline. */
  ifOverdue: boolean;
  /** When false, it holds only while the stored flag is false too. */
  mayHaveRun: boolean;

  status: CallStatus;
  runs: number;
  cancelRequested: boolean;
  /** For a queued call its backoff, and for a running one the time until its new deadline. */
  delayMs?: number;
  /** Absent when it stays as it is. */
  history?: string;
  error?: string;
  content?: string;
  responseHeaders?: string;
  cost?: string;
  bytes: number;
  contentBytes: number;
  check?: "ask" | "drop";
  /** What is added to the call's accounts, which is usually zero or less. */
  charge?: { accounts: string; calls: number; cost: string };
  webhookId?: string;
  learnedWording?: string;
}

export type CallWrite = Accept | Claim | Move;

/**
 * What came of a call's write, and a number that goes with it:
 * - `queued`: how many Invokes run at the offer or wait for the capability, on all replicas;
 * - `paced`: the milliseconds until the pace allows it;
 * - `over_budget`: which of the accounts has no room;
 * - `moved`: the sum of the `MOVED` flags.
 */
export interface CallAnswer {
  kind:
    | "running"
    | "queued"
    | "existing"
    | "paced"
    | "over_budget"
    | "bad_ticket"
    | "too_many_approvals"
    | "too_many_calls"
    | "too_many_bytes"
    | "moved"
    | "lost";
  value: number;
}

export const MOVED = { othersWait: 1, learned: 2 } as const;
export const MAX_PACED_WAIT_MS = 1000;
