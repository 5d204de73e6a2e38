import type { Check } from "../../../gen/reach/v1/callback_pb.js";
import { messageOf } from "../../base/errors.js";
import type { Connection } from "../connection.js";
import { withinLimit } from "./attempt.js";
import type { AttemptResult } from "./inbox.js";
import { report } from "./reporter.js";

const CHECK_TIMEOUT_MS = 10_000;

/** Finds out what became of an attempt. `undefined`, or a throw, is no answer. */
export type AnswerCheck = (check: Check, signal: AbortSignal) => Promise<AttemptResult | "running" | undefined>;

/** Asks the provider's own code, and sends what it finds. Never rejects. */
export async function answerCheck(
  connection: Connection,
  find: AnswerCheck,
  check: Check,
  stopped: AbortSignal,
): Promise<void> {
  const key = { callId: check.callId, attempt: check.attempt };
  const limit = new AbortController();
  const { signal } = limit;
  const end = (): void => limit.abort(new Error(`It took more than ${CHECK_TIMEOUT_MS / 1000} s`));
  const timer = setTimeout(end, CHECK_TIMEOUT_MS);
  stopped.addEventListener("abort", end);
  try {
    const ended = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    const answer = await Promise.race([ended, find(check, signal)]);
    clearTimeout(timer);
    if (answer === "running") await connection.send((rpc, call) => rpc.callback.progress(key, call), { signal });
    else if (answer) await report(connection, key, withinLimit(answer, check.maxResultBytes), signal);
  } catch (error) {
    if (!stopped.aborted) connection.logger.warn(`The check of call ${key.callId} failed: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
    stopped.removeEventListener("abort", end);
  }
}
