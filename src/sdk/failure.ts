import { Code, ConnectError } from "@connectrpc/connect";
import { RefusalSchema } from "../../gen/reach/v1/errors_pb.js";
import type { Reason } from "../base/errors.js";
import { backoffMs } from "../base/time.js";
import { toRefusedError } from "./decode.js";
import { ReachError, RefusedError, UnreachableError } from "./errors.js";
import { connectErrorOf } from "./transport.js";

/** What one failed send means. */
export interface Failure {
  error: ReachError;
  /** Sending again may help. */
  passing: boolean;
  /** The server may have acted on the request. */
  doubtful: boolean;
}

const PASSING: Reason[] = ["overloaded", "store_unavailable", "acceptance_unknown"];
const DOUBTFUL: Reason[] = ["acceptance_unknown", "internal"];

/** Refusals that come with no detail, from a proxy or from Connect itself. */
const BARE_REFUSALS: Partial<Record<Code, Reason>> = {
  [Code.Unauthenticated]: "unauthenticated",
  [Code.PermissionDenied]: "permission_denied",
  [Code.ResourceExhausted]: "too_large",
};

export function classify(thrown: unknown, url: string): Failure {
  const final = (error: ReachError): Failure => ({ error, passing: false, doubtful: false });
  const cause = ConnectError.from(thrown);
  if (cause.cause instanceof ReachError) return final(cause.cause);

  const [detail] = cause.findDetails(RefusalSchema);
  if (detail) {
    const error = toRefusedError(cause.rawMessage, detail);
    return { error, passing: PASSING.includes(error.reason), doubtful: DOUBTFUL.includes(error.reason) };
  }
  // Another kind of server may send JSON that holds no message.
  const why = cause.rawMessage.trim() || `the answer gives no reason beyond its status (${Code[cause.code]})`;
  const reason = cause.rawMessage.startsWith("serialize binary") ? "invalid_request" : BARE_REFUSALS[cause.code];
  if (reason) return final(new RefusedError(reason, why));
  if (cause.code === Code.Unimplemented) {
    return final(new UnreachableError(`${url} does not answer as a Reach server: ${why}`, { cause }));
  }

  const unsent = connectErrorOf(cause);
  if (!unsent) {
    const error = new UnreachableError(`No answer from Reach at ${url}: ${why}`, { cause });
    return { error, passing: true, doubtful: true };
  }
  const untrusted = /CERT|SIGNATURE/.test(unsent.code ?? "");
  const advice = untrusted ? "; for a private CA, set REACH_CA_FILE" : "";
  const what = unsent.message.trim() || unsent.code;
  const error = new UnreachableError(`Cannot connect to Reach at ${url}: ${what}${advice}`, { cause });
  return { error, passing: !untrusted, doubtful: false };
}

/** The pause before the next try, after `failures` earlier ones; never less than the server asked for. */
export function retryDelayMs(failures: number, error?: unknown): number {
  const asked = error instanceof RefusedError ? (error.retryAfterMs ?? 0) : 0;
  return asked + backoffMs(failures + 1, 100, 4_000);
}
