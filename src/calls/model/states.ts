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
}

export interface CallState {
  status: CallStatus;
  attempt: number;
  holder: string | null;
  /** Its place in the queue; 0 if its first attempt started as it was accepted. */
  turn: number;
  /** How many finished attempts may have had an effect. */
  runs: number;
  mayHaveRun: boolean;
  cancelRequested: boolean;
  expiresAt: number;
  plan: AttemptPlan | undefined;
}

/** What came of an attempt. */
export interface AttemptResult {
  status: "success" | "failed" | "cancelled" | "unknown";
  /** False only when the request provably never reached the provider's code. */
  ran: boolean;
  content?: string;
  error?: CallError;
  cost?: string;
  /** Asks for another attempt, which `nextState` grants only where that is safe. */
  retry?: { delayMs: number; avoid?: string };
  /** It is about an attempt that the acceptance may have started, and not one that a claim has started since. */
  ofAcceptance?: boolean;
  /** It holds only if the attempt has not been shown to anyone, such as another stream of its instance. */
  unlessRevealed?: boolean;
}

export type CallEvent =
  | { type: "result"; attempt: number; holder: string; result: AttemptResult }
  | { type: "deadline" }
  | { type: "cancel" }
  /** A queued call has expired, lost its right or lost its capability. */
  | { type: "drop"; error: CallError }
  | { type: "resolve"; status: "success" | "failed"; content?: string; error?: CallError; note?: string };

export interface Transition {
  status: CallStatus;
  runs: number;
  cancelRequested: boolean;
  content?: string;
  error?: CallError;
  /** What the call costs; set when it ends. */
  cost?: string;
  retry?: AttemptResult["retry"];
}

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
        (result.unlessRevealed && (call.mayHaveRun || call.status !== "running"))
      )
        return undefined;
      if (call.status === "running") return afterAttempt(call, result, now);
      if (call.status !== "unknown" || result.status === "unknown") return undefined;
      // That this attempt never left says nothing of an earlier one.
      if (!result.ran && attempt > 1) return undefined;
      return end(call, result.status === "cancelled" ? { ...STOPPED, status: "failed" } : result, call.runs);
    }
    case "deadline":
      return call.status === "running" ? afterAttempt(call, SILENCE, now) : undefined;
    case "cancel":
      if (call.status === "queued") return end({ ...call, cancelRequested: true }, cancelUnsent(call.runs), call.runs);
      if (call.status !== "running" || call.cancelRequested) return undefined;
      return { status: "running", runs: call.runs, cancelRequested: true };
    case "drop":
      if (call.status !== "queued") return undefined;
      return end(call, { status: call.runs > 0 ? "unknown" : "failed", error: event.error }, call.runs);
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

function afterAttempt(call: CallState, result: AttemptResult, now: number): Transition {
  const runs = call.runs + (result.ran ? 1 : 0);
  if (call.cancelRequested && !result.ran) return end(call, cancelUnsent(runs), runs);
  const safe = !result.ran || (call.plan?.idempotent === true && runs < call.plan.maxAttempts);
  if (result.retry && safe && !call.cancelRequested && now + result.retry.delayMs < call.expiresAt) {
    return { status: "queued", runs, cancelRequested: false, error: result.error, retry: result.retry };
  }
  if (!result.ran && runs > 0) return end(call, { ...result, status: "unknown" }, runs);
  return end(call, result.status === "cancelled" ? STOPPED : result, runs);
}

const STOPPED: Ending = {
  status: "cancelled",
  error: { reason: "cancelled", message: "The call was cancelled after it had started." },
};

/** A call between attempts is not known to have stopped: an earlier attempt may still be at work. */
function cancelUnsent(runs: number): Ending {
  if (runs === 0)
    return {
      status: "cancelled",
      error: { reason: "cancelled", message: "The call was cancelled before it started." },
    };
  const message = "The call will not be tried again, but an earlier attempt may have had its effect.";
  return { status: "unknown", error: { reason: "cancel_unconfirmed", message } };
}

type Ending = Pick<AttemptResult, "status" | "content" | "error" | "cost">;

function end(call: CallState, { status, content, error, cost }: Ending, runs: number): Transition {
  const declared = runs > 0 ? (call.plan?.cost ?? "0") : "0";
  return {
    status,
    runs,
    cancelRequested: call.cancelRequested,
    content,
    error,
    cost: cost !== undefined && toNanos(cost) < toNanos(declared) ? cost : declared,
  };
}
