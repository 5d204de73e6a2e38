import type { Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import type { Domain } from "../domain.js";
import type { Exchange } from "./service.js";

/** Runs a stream only as long as its client stays, its rights hold and the server is not draining. */
export async function* guardStream<Message>(
  { authenticator, draining, rights }: Domain,
  exchange: Exchange,
  open: (exchange: Exchange) => AsyncIterable<Message>,
): AsyncGenerator<Message> {
  const { principal, signal: client } = exchange;
  const close = exchange.place.openStream();
  const checks: ((current: Principal) => void)[] = [];
  const standing = authenticator.uphold(principal, (current) => {
    for (const check of checks) check(current);
  });
  const ended = new AbortController();
  const sources = [client, standing.signal, draining];
  // A generator that is stuck writing to a dead client never reaches its `finally`, so ending also cleans up.
  function end(): void {
    if (ended.signal.aborted) return;
    ended.abort();
    for (const source of sources) source.removeEventListener("abort", end);
    standing.release();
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
      for await (const message of open({ ...exchange, signal: ended.signal, require })) {
        if (standing.signal.aborted) break;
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
  standing.signal.throwIfAborted();
  if (draining.aborted)
    throw new Refusal("overloaded", "This replica is shutting down. Connect again.", { retryAfterMs: 100 });
}
