import { Outcome } from "../../../gen/reach/v1/callback_pb.js";
import { pause } from "../../base/time.js";
import type { Connection } from "../connection.js";
import type { ReachError } from "../errors.js";
import { retryDelayMs } from "../failure.js";
import type { AttemptKey, AttemptResult } from "./inbox.js";
import { sendWithOthers } from "./result-batches.js";

/** Sends a result until Reach has it, or has no use for it. False when the signal ended the tries first. */
export async function report(
  connection: Connection,
  key: AttemptKey,
  ended: AttemptResult,
  signal: AbortSignal,
): Promise<boolean> {
  const warn = (message: string): void => connection.logger.warn(`The result of call ${key.callId} ${message}`);
  let result = ended;
  for (let failures = 0; !signal.aborted; failures++) {
    const { outcome, error, ...plain } = result;
    const message = {
      callId: key.callId,
      attempt: key.attempt,
      ...plain,
      outcome: Outcome[outcome.toUpperCase() as keyof typeof Outcome],
      error: error && { reason: error.reason.slice(0, 128), message: error.message.slice(0, 16_384) },
    };
    try {
      const options = { signal, retryForMs: 0, timeoutMs: 60_000 };
      const { rejection } =
        (failures === 0 && (await sendWithOthers(connection, message, options))) ||
        (await connection.send((rpc, call) => rpc.callback.complete(message, call), options));
      if (rejection) warn(`was stored as a failure: ${rejection.message}`);
      return true;
    } catch (thrown) {
      const { reason, message } = thrown as ReachError;
      const malformed = reason === "too_large" || reason === "invalid_request";
      if (reason === "not_found" || (malformed && result !== ended)) {
        warn(`was dropped: ${message}`);
        return true;
      }
      if (malformed) result = { outcome: "failed", error: { reason: "invalid_result", message } };
      else await pause(retryDelayMs(failures, thrown), signal);
    }
  }
  return false;
}
