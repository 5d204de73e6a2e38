import type { Authenticator } from "../../access/authenticator.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import type { StopSignal } from "../../base/light-abort.js";
import type { RpcExchange } from "./service.js";

export interface StreamParts {
  rights: Rights;
  authenticator: Authenticator;
  /** Aborts when shutdown starts, so that streams end and their clients move to another replica. */
  draining: AbortSignal;
}

/** Runs a stream only as long as its client stays, its rights hold and the server is not draining. */
export async function* guardStream<Message>(
  { authenticator, draining, rights }: StreamParts,
  exchange: RpcExchange,
  open: (exchange: RpcExchange) => AsyncIterable<Message>,
): AsyncGenerator<Message> {
  const { principal, place, trace, signal: client } = exchange;
  const close = place.openStream();
  const checks: ((current: Principal) => void)[] = [];
  const watch = authenticator.watchRights(principal, (current) => {
    for (const check of checks) check(current);
  });
  const ended = new AbortController();
  const sources: StopSignal[] = [client, watch.signal, draining];
  // A generator that is stuck writing to a dead client never reaches its `finally`, so ending also cleans up.
  function end(): void {
    if (ended.signal.aborted) return;
    ended.abort();
    for (const source of sources) source.removeEventListener("abort", end);
    watch.release();
    close();
  }
  for (const source of sources) source.addEventListener("abort", end);
  if (sources.some((source) => source.aborted)) end();

  function require(check: (current: Principal) => void): void {
    check(principal);
    checks.push(check);
  }
  try {
    if (!ended.signal.aborted) {
      for await (const message of open({ principal, place, trace, signal: ended.signal, require })) {
        if (watch.signal.aborted) break;
        // A capability's own rule changes with no change to anyone's rights.
        for (const check of checks) check(rights.resolve(principal.identity) ?? principal);
        yield message;
      }
    }
  } catch (error) {
    if (error !== ended.signal.reason) throw error;
  } finally {
    end();
  }
  watch.signal.throwIfAborted();
  if (draining.aborted)
    throw new Refusal("overloaded", "This replica is shutting down. Connect again.", { retryAfterMs: 100 });
}
