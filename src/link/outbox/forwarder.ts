import { type Loop, startLoop } from "../../base/loop.js";
import { backoffMs, pause } from "../../base/time.js";
import { readTraceContext } from "../../base/trace-context.js";
import type { Logger } from "../../telemetry/log.js";
import { callPath, type Upstream } from "../upstream.js";
import type { Claimed, Ending, Outbox } from "./outbox.js";
import { judge, type Retry } from "./verdict.js";

const ANSWER_TIMEOUT_MS = 120_000;
const LONGEST_WAIT_MS = 300_000;
/** A dispatch that makes Reach itself fail this often must not hold up the rest. */
const MOST_INTERNAL_ERRORS = 8;

const EXPIRED: Ending = {
  state: "refused",
  error: { reason: "expired", message: "Its expires_in passed before Link could forward it." },
};
const TOO_OLD: Ending = {
  state: "unknown",
  error: {
    reason: "acceptance_unknown",
    message: "It may have reached Reach, too long ago for a resend to be recognised, so Link did not send it again.",
  },
};
const CLOCK_JUMPED: Retry = {
  mayHaveArrived: false,
  error: {
    reason: "acceptance_unknown",
    message: "The clock has jumped, so Link cannot tell yet whether Reach would still recognise a resend.",
  },
};

/** Forwards the outbox one dispatch at a time, which is what keeps the order. */
export function startForwarder(outbox: Outbox, upstream: Upstream, log: Logger): Loop {
  let failures = 0;
  let internalErrors = 0;

  async function forward(entry: Claimed, signal: AbortSignal): Promise<Ending | Retry> {
    const { body, traceparent, tracestate, sent_at: sentAt, expires_at: expiresAt } = entry;
    if (sentAt === null && entry.cancelling) return { state: "cancelled" };
    if (sentAt === null && expiresAt !== null && outbox.clock.now() > expiresAt) return EXPIRED;
    if (sentAt !== null && outbox.clock.now() - sentAt > outbox.windowMs) return TOO_OLD;
    if (sentAt !== null && Date.now() - sentAt > outbox.windowMs) return CLOCK_JUMPED;
    const request = entry.cancelling
      ? { path: `${callPath(entry.request_id)}/cancel` }
      : { path: "/v1/dispatch", body, trace: readTraceContext({ traceparent, tracestate }) };
    const verdict = judge(await upstream.send({ ...request, method: "POST", signal, timeoutMs: ANSWER_TIMEOUT_MS }));
    const reason = (verdict.error as Retry["error"] | undefined)?.reason;
    if (entry.cancelling && reason === "not_found") return { state: "cancelled" };
    if (reason === "internal" && ++internalErrors >= MOST_INTERNAL_ERRORS) {
      return { state: "unknown", error: verdict.error };
    }
    return verdict;
  }

  async function drain(signal: AbortSignal): Promise<undefined> {
    let entry = outbox.waiting().dispatches > 0 ? await outbox.claim() : undefined;
    while (entry) {
      const verdict = await forward(entry, signal);
      if ("state" in verdict) {
        if (verdict.error) log.warn({ request_id: entry.request_id, error: verdict.error }, "A dispatch was given up");
        failures = internalErrors = 0;
        // The two share a commit.
        [, entry] = await Promise.all([outbox.end(entry, verdict), signal.aborted ? undefined : outbox.claim()]);
        continue;
      }
      const { mayHaveArrived, error, afterMs = 0 } = verdict;
      await outbox.release(entry, mayHaveArrived, error);
      if (++failures === 2) log.warn(`Dispatches wait in the outbox. ${error.message}`);
      const waitMs = Math.min(Math.max(afterMs, backoffMs(failures, 100, 4000)), LONGEST_WAIT_MS);
      entry = (await pause(waitMs, signal)) ? await outbox.claim() : undefined;
    }
  }

  const forwarding = startLoop("Forwarding the outbox", 1000, log, drain);
  const pruning = startLoop("Pruning the outbox", 60_000, log, () => outbox.prune().then(() => undefined));
  outbox.signals.on("added", forwarding.wake);
  return { wake: forwarding.wake, stop: () => Promise.all([forwarding.stop(), pruning.stop()]).then(() => {}) };
}
