import type { OpenQuestion } from "../../base/question.js";
import type { AttemptPlan, CallError, CallStatus } from "./states.js";

/** What leads an erasure to a record that has no call of its own. */
export interface Ties {
  /** From `subjectKey`. */
  subject?: string;
  sessionId?: string;
}

/** What is fixed when a call is accepted, beyond its columns. */
export interface CallTerms {
  /** From `subjectKey`. It must be the first key of the stored JSON, where the Ledger's index reads it. */
  subject?: string;
  /** An admin has erased the call, so a late result is not stored either. */
  erased?: true;
  /** The capability's own retention when the call was accepted. */
  retentionSeconds?: number;
  retentionAfterCollectionSeconds?: number;
  traceparent: string;
  tracestate?: string;
  /** How many calls lie between this one and the first caller. */
  depth?: number;
  contextRef?: string;
  /** The size of that snapshot, if an offer that fits the call reads context. */
  contextBytes?: number;
  preferCost?: boolean;
  /** The version that the request pinned. */
  version?: string;
  /** The version that its session was on. */
  sessionVersion?: string;
  /** The id of its approval: the ticket that it took, or the request for which it waited. */
  ticket?: string;
  /** If it turns out to need an approval, here or at a peer, it waits for one. */
  waitForApproval?: boolean;
  /** For a call with an approval: the ways in which its params could be renamed or dropped when it came to need one. */
  mappings?: string[];
  /** For a call with an approval and a context: the fields that its offers read when it came to need one. */
  contextFields?: string[];
  /** Its ticket does not cover its intent, since no offer would have been sent that. */
  unapprovedIntent?: true;
  /** The most that the call may cost, when a budget holds that much for it. */
  maxCost?: string;
  matcher?: string;
  /** What let the intent run this capability; absent for a call by name. */
  chosenBy?: string;
  /** The model that was asked. */
  assistant?: string;
  /** The names of the params that were taken from the intent. */
  inferred?: string[];
  candidates?: { capability: string; confidence: number }[];
}

export interface HistoryEntry {
  at: number;
  event: string;
  detail: string;
  /** The target that the next attempt should avoid. */
  avoid?: string;
  /** The attempt that was given up, so that it counts against its version. */
  failed?: { attempt: number; version: string; elapsedMs: number };
  /** The start of the attempt that was requeued, which the next one overwrites in the call. */
  started?: HistoryEntry;
  /** Recognises the resend of an answer that does not name its question. */
  answerId?: string;
}

/** The start of a call's latest attempt, if it has had one. */
export function startOf({
  startedAt,
  attempt,
  plan,
}: Pick<Call, "startedAt" | "attempt" | "plan">): HistoryEntry | undefined {
  if (startedAt === undefined) return undefined;
  return { at: startedAt, event: "started", detail: `attempt ${attempt}, by ${plan?.provider}@${plan?.version}` };
}

export interface Progress {
  message?: string;
  fraction?: number;
}

/** The holder of what an embedded server sends to endpoints; each replica of a cluster has a name of its own. */
export const EMBEDDED_REPLICA = "replica:embedded";

/** Waiting Invokes leave the queue before dispatches. A call that awaits approval gets its own priority back at the grant. */
export const PRIORITY = { invoke: 0, dispatch: 1, awaitingApproval: 2 } as const;

export const WAITING_PROGRESS: Progress = { message: "Waiting for approval." };

export function waitingEntry(approvalId: string, at: number): HistoryEntry {
  return { at, event: "awaiting_approval", detail: approvalId };
}

export function awaitsApproval({ status, history }: Pick<Call, "status" | "history">): boolean {
  return status === "queued" && history.at(-1)?.event === "awaiting_approval";
}

/** A payload up to this size costs less memory than the attempt that carries it, so nothing accounts for it. */
export const SMALL_PAYLOAD_BYTES = 8 * 1024;

export interface Call {
  callId: string;
  tenant: string;
  caller: string;
  requestId: string;
  capability: string;
  sessionId?: string;
  parentCallId?: string;
  payloadHash: string;
  /** The caller's credential, from which its rights are worked out again when the call leaves the queue. */
  identity: string;
  terms: CallTerms;
  status: CallStatus;
  priority: number;
  attempt: number;
  runs: number;
  mayHaveRun: boolean;
  cancelRequested: boolean;
  holder?: string;
  plan?: AttemptPlan;
  /** The provider's own name for the latest attempt, such as an A2A task's id. */
  remoteId?: string;
  /** Why an open call may have run, as while it waits for a check. It ends with this error unless an answer comes. */
  doubt?: CallError;
  acceptedAt: number;
  startedAt?: number;
  deadline?: number;
  expiresAt: number;
  endedAt?: number;
  cost: string;
  history: HistoryEntry[];
  progress?: Progress;
  question?: OpenQuestion;
  error?: CallError;
  erased: boolean;
  /** JSON text of `{intent, params}`. It and `content` are present only where the read asked for them. */
  payload?: string;
  content?: string;
  responseHeaders?: Record<string, string>;
  /** Set in place of a large `content` by a read that asked only for a small one. */
  contentLeftOut?: 1;
}
