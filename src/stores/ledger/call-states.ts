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
}

export interface CallState {
  status: CallStatus;
  attempt: number;
  holder: string | null;
  /** How many finished attempts may have had an effect. */
  runs: number;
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
}

export type CallEvent =
  | { type: "result"; attempt: number; holder: string; result: AttemptResult }
  | { type: "deadline" }
  | { type: "cancel" }
  /** A queued call has expired, lost its right or lost its capability. */
  | { type: "drop"; error: CallError }
  | { type: "resolve"; status: "success" | "failed"; content?: string; error?: CallError };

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
    case "result":
      if (event.attempt !== call.attempt || event.holder !== call.holder) return undefined;
      if (call.status === "running") return afterAttempt(call, event.result, now);
      if (call.status !== "unknown" || event.result.status === "unknown") return undefined;
      return end(
        call,
        { ...event.result, status: event.result.status === "success" ? "success" : "failed" },
        call.runs,
      );
    case "deadline":
      return call.status === "running" ? afterAttempt(call, SILENCE, now) : undefined;
    case "cancel":
      if (call.status === "queued") return end({ ...call, cancelRequested: true }, cancelled(call.runs), call.runs);
      if (call.status !== "running" || call.cancelRequested) return undefined;
      return { status: "running", runs: call.runs, cancelRequested: true };
    case "drop":
      return call.status === "queued" ? end(call, { status: "failed", error: event.error }, call.runs) : undefined;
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
  if (call.cancelRequested && !result.ran) return end(call, cancelled(runs), runs);
  const safe = !result.ran || (call.plan?.idempotent === true && runs < call.plan.maxAttempts);
  if (result.retry && safe && !call.cancelRequested && now + result.retry.delayMs < call.expiresAt) {
    return { status: "queued", runs, cancelRequested: false, error: result.error, retry: result.retry };
  }
  if (result.status === "cancelled") return end(call, cancelled(runs), runs);
  return end(call, result, runs);
}

function cancelled(runs: number): Ending {
  const message =
    runs > 0 ? "The call was cancelled after it had started." : "The call was cancelled before it started.";
  return { status: "cancelled", error: { reason: "cancelled", message } };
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
