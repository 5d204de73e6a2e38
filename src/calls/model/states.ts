import { toNanos } from "../../base/money.js";

export type CallStatus = "queued" | "running" | "success" | "failed" | "cancelled" | "unknown";

export interface CallError {
  reason: string;
  message: string;
}

/** The terms of one attempt, fixed when it starts, so that no later change to the offer can alter them. */
export interface AttemptPlan {
  provider: string;
  version: string;
  idempotent: boolean;
  timeoutMs: number;
  maxAttempts: number;
  cost: string;
  unused?: string[];
  renamed?: Record<string, string>;
  contextFields?: string[];
  /** Set when the output schema marks a field `writeOnly`: a hash of that schema. */
  secretResult?: string;
  /** How its provider can be asked what became of it: by the offer's `check`, or by what its protocol has. */
  checkable?: "declared" | "protocol";
  /** Stands for the endpoint that it was sent to, so that no other is asked about it. */
  address?: string;
}

export interface CallState {
  status: CallStatus;
  attempt: number;
  holder?: string;
  /** Its place in the queue; 0 if its first attempt started as it was accepted. */
  turn: number;
  /** How many finished attempts may have had an effect. */
  runs: number;
  mayHaveRun: boolean;
  cancelRequested: boolean;
  expiresAt: number;
  plan?: AttemptPlan;
  /** The provider's own name for the attempt, such as an A2A task's id. */
  remoteId?: string;
  /** Why an open call may have run, as while it waits for a check. It ends with this error unless an answer comes. */
  doubt?: CallError;
}

/** What came of an attempt. */
export interface AttemptResult {
  status: "success" | "failed" | "cancelled" | "unknown";
  /** False only when the request provably never reached the provider's code. */
  ran: boolean;
  content?: string;
  responseHeaders?: Record<string, string>;
  error?: CallError;
  cost?: string;
  /** Asks for another attempt, which `nextState` grants only where that is safe. */
  retry?: { delayMs: number; avoid?: string };
  /** It is about an attempt that the acceptance may have started, and not one that a claim has started since. */
  ofAcceptance?: boolean;
  /** It holds only if the attempt has not been shown to anyone, such as another stream of its instance. */
  unlessShown?: boolean;
}

export type CallEvent =
  | { type: "result"; attempt: number; holder: string; result: AttemptResult }
  | { type: "deadline" }
  | { type: "cancel" }
  /** The provider says that the attempt never ran, and now never will. */
  | { type: "never_ran"; attempt: number; retry?: { delayMs: number } }
  /** A queued call has expired, lost its right or lost its capability. */
  | { type: "drop"; error: CallError }
  | { type: "resolve"; status: "success" | "failed"; content?: string; error?: CallError; note?: string };

export interface Transition {
  status: CallStatus;
  runs: number;
  cancelRequested: boolean;
  content?: string;
  responseHeaders?: Record<string, string>;
  error?: CallError;
  /** What the call costs; set when it ends. */
  cost?: string;
  retry?: AttemptResult["retry"];
  /** The provider is to be asked what became of the attempt. */
  check?: true;
}

/** How long an attempt in doubt stays `running` while its provider is asked about it. */
export const CHECK_WINDOW_MS = 30_000;

export function hasEnded(status: CallStatus): boolean {
  return status !== "queued" && status !== "running";
}

/** Every way in which a call leaves `running`, ends or is settled. `undefined`: the event changes nothing. */
export function nextState(call: CallState, event: CallEvent, now: number): Transition | undefined {
  switch (event.type) {
    case "result": {
      const { attempt, holder, result } = event;
      if (attempt !== call.attempt || holder !== call.holder) return undefined;
      if (
        (result.ofAcceptance && call.turn > 0) ||
        (result.unlessShown && (call.mayHaveRun || call.status !== "running"))
      )
        return undefined;
      // More doubt, as from a provider that has just restarted, must not cut the checks short.
      if (call.doubt && result.status === "unknown" && result.ran) return undefined;
      if (call.status === "running") return afterAttempt(call, result, now);
      if (call.status !== "unknown" || result.status === "unknown") return undefined;
      // That this attempt never left says nothing of an earlier one.
      if (!result.ran && !onlyLastMayHaveRun(call)) return undefined;
      return end(call, result.status === "cancelled" ? { ...STOPPED, status: "failed" } : result, call.runs);
    }
    case "deadline":
      if (call.status !== "running") return undefined;
      return afterAttempt(call, call.doubt ? { ...SILENCE, error: call.doubt } : SILENCE, now);
    case "never_ran": {
      if (event.attempt !== call.attempt) return undefined;
      if (call.status === "unknown") return onlyLastMayHaveRun(call) ? end(call, NEVER_RAN, 0) : undefined;
      if (call.status !== "running") return undefined;
      return afterAttempt(call, { ...NEVER_RAN, retry: event.retry }, now);
    }
    case "cancel":
      if (call.status === "queued") return endUnsent({ ...call, cancelRequested: true }, cancelUnsent(call.runs));
      if (call.status !== "running" || call.cancelRequested) return undefined;
      return { status: "running", runs: call.runs, cancelRequested: true };
    case "drop":
      if (call.status !== "queued") return undefined;
      return endUnsent(call, { status: "failed", error: call.doubt ?? event.error });
    case "resolve":
      return call.status === "unknown" ? end(call, event, call.runs) : undefined;
  }
}

const SILENCE: AttemptResult = {
  status: "unknown",
  ran: true,
  error: { reason: "timeout", message: "No result came by the attempt's deadline. The call may have had its effect." },
  retry: { delayMs: 0 },
};

const NEVER_RAN: AttemptResult = {
  status: "failed",
  ran: false,
  error: { reason: "never_ran", message: "The provider says that the attempt never ran, and now never will." },
};

function afterAttempt(call: CallState, result: AttemptResult, now: number): Transition {
  const runs = call.runs + (result.ran ? 1 : 0);
  if (call.cancelRequested && !result.ran) return endUnsent(call, cancelUnsent(runs));
  const safe = runs === 0 || (call.plan?.idempotent === true && (!result.ran || runs < call.plan.maxAttempts));
  if (result.retry && safe && !call.cancelRequested && now + result.retry.delayMs < call.expiresAt) {
    return { status: "queued", runs, cancelRequested: false, error: result.error, retry: result.retry };
  }
  if (!result.ran && runs > 0) return endUnsent(call, result);
  if (result.status !== "unknown" || !result.ran || !call.plan?.checkable)
    return end(call, result.status === "cancelled" ? STOPPED : result, runs);
  // A holder that reports a timeout has given the provider all its time already.
  const timedOut = result !== SILENCE && result.error?.reason === "timeout";
  const answersSoon = call.plan.checkable === "declared" || call.remoteId !== undefined;
  if (answersSoon && !timedOut && !call.doubt && !call.cancelRequested && now < call.expiresAt) {
    const error = result.error ?? SILENCE.error;
    return { status: "running", runs: call.runs, cancelRequested: false, error, check: true };
  }
  return { ...end(call, result, runs), check: true };
}

const STOPPED: Conclusion = {
  status: "cancelled",
  error: { reason: "cancelled", message: "The call was cancelled after it had started." },
};

/** A call between attempts is not known to have stopped: an earlier attempt may still be at work. */
function cancelUnsent(runs: number): Conclusion {
  if (runs === 0)
    return {
      status: "cancelled",
      error: { reason: "cancelled", message: "The call was cancelled before it started." },
    };
  const message = "The call will not be tried again, but an earlier attempt may have had its effect.";
  return { status: "unknown", error: { reason: "cancel_unconfirmed", message } };
}

/** Of an `unknown` call: whether it is settled by the news that its last attempt did not run. */
function onlyLastMayHaveRun({ runs, attempt, plan }: CallState): boolean {
  return runs === 1 && !(attempt > 1 && plan?.idempotent);
}

/**
 * Ends a call whose present attempt, if it has one, did not run. An earlier run leaves it `unknown`, and is counted
 * once more, so that a repeated "never ran" about the last attempt is not taken to cover it.
 */
function endUnsent(call: CallState, conclusion: Conclusion): Transition {
  return call.runs === 0 ? end(call, conclusion, 0) : end(call, { ...conclusion, status: "unknown" }, call.runs + 1);
}

type Conclusion = Pick<AttemptResult, "status" | "content" | "responseHeaders" | "error" | "cost">;

function end(call: CallState, { status, content, responseHeaders, error, cost }: Conclusion, runs: number): Transition {
  const declared = runs > 0 ? (call.plan?.cost ?? "0") : "0";
  return {
    status,
    runs,
    cancelRequested: call.cancelRequested,
    content,
    responseHeaders,
    error,
    cost: cost !== undefined && toNanos(cost) < toNanos(declared) ? cost : declared,
  };
}
