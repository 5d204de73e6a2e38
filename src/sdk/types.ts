import type { Candidate } from "../base/errors.js";

export type CallStatus = "queued" | "running" | "success" | "failed" | "cancelled" | "unknown";

/** A call's stored status and result. */
export interface Receipt<Content = unknown> {
  /** The caller's name for the call. */
  requestId: string;
  /** Reach's name for the call, which stays the same in every attempt. */
  callId: string;
  /** The capability that was chosen. */
  toolId: string;
  /** `unknown` means that the call may or may not have had its effect. */
  status: CallStatus;
  elapsedMs: number;
  /** The result. An integer past 2^53 is a `bigint`, and a very long decimal an `ExactNumber`. */
  content: Content;
  /** The content exactly as the provider wrote it; empty when there is none. */
  contentJson: string;
  /** Of an HTTP tool's reply: those for paging and rate limits, and those that its declaration names. In lower case. */
  responseHeaders: Record<string, string>;
  /** What the policy's masks replaced with placeholders for this reader: a detector, a pattern or `field`, and how often. */
  masked: { kind: string; count: number }[];
  /** Params that the schema does not list, and that were not delivered. */
  unusedParams: string[];
  /** Required params of a read that the caller left out, and that were taken from the intent. */
  inferredParams: string[];
  /** What let the intent run this capability: `confidence`, `example`, `learned`, `auto_route` or `assistant`. Empty for a call by name. */
  chosenBy: string;
  /** The assistant's model, when it chose the capability or filled in params. */
  assistant: string;
  /** False on a call that has ended proves that no provider got it. A `failed` call with true may have done a part. */
  mayHaveRun: boolean;
  /** Why it did not succeed. Branch on `reason`. */
  error?: { reason: string; message: string };
  /** The provider's last report. */
  progress?: { message: string; fraction?: number };
  /** Set while the call waits for its caller's answer. */
  question?: Question;
  caller: string;
  provider: string;
  /** The version of the offer that got the last attempt. */
  version: string;
  attempts: number;
  traceId: string;
  sessionId: string;
  parentCallId: string;
  /** The approval that the call waits for, or had. Empty if it needed none. */
  approvalId: string;
  /** What the call was charged, as a decimal. */
  cost: string;
  acceptedAt?: Date;
  /** True once the content has been erased, by an admin or by retention. */
  payloadErased: boolean;
}

/** A call with the values that the policy masks. `writeOnly` fields stay hidden. */
export interface RevealedCall {
  receipt: Receipt;
  intent: string;
  params: Record<string, unknown>;
}

/** What a provider asks its caller. With neither `schema` nor `url`, the answer is a yes or a no. */
export interface Question {
  id: string;
  message: string;
  /** JSON Schema of the answer's content. */
  schema?: Record<string, unknown>;
  /** A page for a person to visit. Show them the address, and never open it unasked. */
  url?: string;
  /** What the provider calls it. */
  name?: string;
  /** If there is no answer by then, the provider gets `cancel`. */
  expiresAt?: Date;
}

export interface Answer<Content = Record<string, unknown>> {
  /** `cancel` means that no choice was made, which is also what a provider gets when nobody answers in time. */
  action: "accept" | "decline" | "cancel";
  /** Set when a question with a schema is accepted. */
  content?: Content;
  /** The content exactly as the caller wrote it; empty when there is none. */
  contentJson: string;
}

/** Content alone accepts the question. */
export interface NewAnswer {
  /** `accept`, `decline`, or `cancel` when no choice was made. */
  action?: Answer["action"];
  /** It must fit the question's schema. */
  content?: object;
}

/** Returns the answer, or nothing to leave the question open. */
export type OnQuestion = (question: Question) => NewAnswer | undefined | Promise<NewAnswer | undefined>;

export interface AnswerResult {
  /** False when that question was not open, as after an earlier answer. */
  applied: boolean;
  receipt: Receipt;
}

export interface RouteRequest {
  /** What is needed, in Chinese or English. Give this, `capability` or both. */
  intent?: string;
  /** The name of the capability. With it, nothing is searched for. */
  capability?: string;
  /** The input, as the capability's schema describes it. */
  params?: object;
  /** Searches only this domain. */
  domain?: string;
  /** Searches only the capabilities that have all of these tags. */
  tags?: string[];
  /** The most candidates to return; 5 by default. */
  limit?: number;
  /** For admins: answer with the rights of this agent. */
  asAgent?: string;
  /** Ends the wait. It never ends a call. */
  signal?: AbortSignal;
}

type Choice = Candidate | string | null | undefined;

/** Gets the candidates, best first, and returns one of them or its name, or nothing to run none. */
export type Choose = (candidates: Candidate[]) => Choice | Promise<Choice>;

export interface CallRequest extends Omit<RouteRequest, "limit" | "asAgent"> {
  /**
   * Asked when Reach is unsure, or when the best candidate changes things. What it returns runs, and Reach learns the
   * wording for this agent. If it returns nothing, the `ambiguous` refusal is thrown.
   *
   * @example choose: (candidates) => askTheUser(candidates)
   */
  choose?: Choose;
  /**
   * Asked when the call has a question, after which the wait starts anew. Without it, an InputRequiredError is thrown.
   *
   * @example onQuestion: async ({ message }) => ({ action: (await confirm(message)) ? "accept" : "decline" })
   */
  onQuestion?: OnQuestion;
  /** Sending the same id again gets the first call's receipt and runs nothing. One is made up by default. */
  requestId?: string;
  /** How long to wait. The end of the wait, like `signal`, never ends the call. */
  timeoutMs?: number;
  /** How long the whole call may take, its time in the queue included, such as "10m". */
  expiresIn?: string;
  /** How to choose among offers: by latency and success, which is the default, or by the lowest cost. */
  prefer?: "latency" | "cost";
  /** Only an offer of this version may serve the call. */
  version?: string;
  /** The agent that you expect to be. Reach refuses the call if the token is another's. */
  agentId?: string;
  /** A name of your own for a conversation. Its calls stay on one version during a rollout. */
  sessionId?: string;
  /** The person or customer whom the call is about, by an id of your own, for `erase`. Child calls inherit it. */
  subject?: string;
  /** A snapshot from `context.put`. The provider gets the fields that are both shared and declared. */
  contextRef?: string;
  /** A ticket, or the id of a granted approval. It works once. */
  ticket?: string;
  /**
   * If the call needs an approval, it stays `queued` until a person decides, and is not refused.
   *
   * @example await (await reach.dispatch({ capability: "refund.create", params, waitForApproval: true })).wait()
   */
  waitForApproval?: boolean;
  /** Gets the receipt as a signed webhook when the call ends. The agent must be allowed its host. */
  callbackUrl?: string;
  /** Set for you inside a handler. */
  parentCallId?: string;
}

export interface RouteResult {
  decision: "matched" | "ambiguous" | "no_match";
  matcher: string;
  /** Best first. */
  candidates: Candidate[];
  /** For `matched` by intent, what lets it run, as in a receipt. */
  chosenBy: string;
  /** For `ambiguous`, why nothing would run. */
  reason: string;
}

/** One of the agent's own calls by its request id, or any call that it may see by its call id. */
export type CallRef = string | { callId: string };

export interface WaitOptions {
  /** How long to wait. The end of the wait never ends the call. */
  timeoutMs?: number;
  /** Ends the wait. It never ends a call. */
  signal?: AbortSignal;
}

export interface ResultOptions extends WaitOptions {
  /** As in a request. */
  onQuestion?: OnQuestion;
}

export interface CancelResult {
  /** `acknowledged`: it will not be tried again, but could not be interrupted. */
  outcome: "stopped" | "acknowledged" | "already_finished";
  receipt: Receipt;
}

/** An accepted call. */
export interface CallHandle<Content = unknown> {
  requestId: string;
  callId: string;
  /** The receipt as it was when the handle was made. */
  receipt: Receipt;
  /** Waits for the call's end, through any outage, and returns only a success. */
  wait(options?: ResultOptions): Promise<Receipt<Content>>;
  /** Ends a queued call, or asks a running one to stop. It undoes nothing, and is safe to repeat. */
  cancel(): Promise<CancelResult>;
}

export interface ReachEvent<Data = unknown> {
  eventId: string;
  capability: string;
  type: string;
  data: Data;
  /** The data exactly as it was published. */
  dataJson: string;
  publisher: string;
  publishedAt?: Date;
}

/** Takes what a long-running part of the SDK has to say. `console` fits. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}
