import { setMaxListeners } from "node:events";
import { showInTelemetry } from "../../../access/masks/masks.js";
import type { Rights } from "../../../access/rights.js";
import type { Adapter, CheckAnswer, CheckRequest } from "../../../adapters/adapter.js";
import { askCheckEndpoint, CHECK_TIMEOUT_MS } from "../../../adapters/check-endpoint.js";
import { Refusal } from "../../../base/errors.js";
import { type Loop, startLoop } from "../../../base/loop.js";
import type { CheckStore, DueCheck } from "../../../stores/ledger/ledger.js";
import { SIGNAL } from "../../../stores/ledger/signals.js";
import type { Call } from "../../model/call.js";
import { type CallbackParts, reportNeverRan, reportProgress, reportResult } from "../callbacks.js";
import type { Receivers } from "../receivers.js";
import { idsOf } from "../results.js";
import { gapMs, isDetached, isGivenUp } from "./schedule.js";
import { isAskable, type Source, sourcesOf } from "./sources.js";

export type CheckerParts = CallbackParts & {
  ledger: CheckStore;
  rights: Rights;
  authenticator: { isFresh(): boolean };
};

const POLL_MS = 500;
const BATCH = 256;
/** Checks that one replica has under way at endpoints. No capability or tenant can take them all by hanging. */
const MOST_AT_ONCE = { capability: 8, tenant: 64, replica: 256 };
/** How long a check is left to the replica that has an instance's stream, before any other postpones it. */
const LEFT_TO_OTHERS_MS = 2000;

/** Asks providers what became of attempts in doubt. Every replica runs one; the Ledger gives each check to one. */
export function startChecker(
  parts: CheckerParts,
  adapter: Required<Adapter>,
  receivers: Receivers,
): Pick<Loop, "stop"> {
  const { catalogue, ledger, log, metrics } = parts;
  const asking = new Map<Promise<void>, Call>();

  function hasRoom({ tenant, capability }: Pick<Call, "tenant" | "capability">): boolean {
    const ofTenant = [...asking.values()].filter((call) => call.tenant === tenant);
    return (
      asking.size < MOST_AT_ONCE.replica &&
      ofTenant.length < MOST_AT_ONCE.tenant &&
      ofTenant.filter((call) => call.capability === capability).length < MOST_AT_ONCE.capability
    );
  }

  /** Whether the check has left the list of those that are due. */
  async function take({ callId, attempt, tries, dueAt }: DueCheck, stopped: AbortSignal): Promise<boolean> {
    const call = await ledger.getCall({ callId, content: "small" });
    // The Ledger drops the check of an attempt that is over, and may have scheduled the next one's since the list.
    if (!call || call.attempt !== attempt || !isAskable(call) || stopped.aborted) return false;
    const now = ledger.now();
    if (isGivenUp(call, now)) return ledger.dropCheck(callId).then(() => true);
    const sources = sourcesOf(catalogue, call);
    const reachable = sources.filter((one) => one.kind !== "instance" || receivers.has(one.holder));
    // Each in turn, since the first may be there in name only.
    const source = reachable[tries % reachable.length];
    const postpone = (): Promise<boolean> => ledger.claimCheck({ callId, tries, holdMs: gapMs(call, tries, now) });
    if (!source) return (sources.length === 0 || now - dueAt > LEFT_TO_OTHERS_MS) && postpone();
    if (source.kind === "instance") {
      // Its answer comes as a report, if it comes at all.
      const isClaimed = await postpone();
      if (isClaimed) receivers.check(source.holder, call);
      return isClaimed;
    }
    if (!(await ledger.claimCheck({ callId, tries, holdMs: CHECK_TIMEOUT_MS + 2000 }))) return false;
    const task = askAndStore(source, call, tries, stopped)
      .catch((err) => err instanceof Refusal || log.error({ err, ...idsOf(call) }, "a check failed"))
      .then(() => {
        const wasFull = !hasRoom(call);
        asking.delete(task);
        if (wasFull) loop.wake();
      });
    asking.set(task, call);
    return true;
  }

  async function askAndStore(source: AskedSource, call: Call, tries: number, stopped: AbortSignal): Promise<void> {
    const { callId, attempt } = call;
    const answer = await ask(source, call, stopped);
    metrics.checks[answer.kind].inc();
    if (answer.kind === "never_ran" && (await reportNeverRan(parts, call, attempt)).applied) return;
    // A peer's own receipt can be `unknown`, which is news only to a call that is still open.
    if (answer.kind === "ended" && answer.ending.kind !== call.status) {
      const { applied } = await reportResult(parts, call, attempt, answer.ending);
      if (applied && answer.ending.kind !== "unknown") return;
    }
    if (answer.kind === "running" && call.status === "running" && !isDetached(call))
      await reportProgress(parts, call, attempt, answer.progress);
    // Logged ever more rarely: at the first try, the second, the fourth and so on.
    if (answer.kind === "none" && (tries & (tries + 1)) === 0 && !stopped.aborted)
      log.info(
        { ...idsOf(call), attempt, cause: showInTelemetry(parts.rights, call, answer.why) },
        "a check gave no answer",
      );
    await ledger.postponeCheck({ callId, delayMs: gapMs(call, tries, ledger.now()) });
  }

  async function ask(source: AskedSource, call: Call, stopped: AbortSignal): Promise<CheckAnswer> {
    const question = await questionOf(parts, call, source.hosts);
    const deadline = new AbortController();
    const end = (): void => deadline.abort();
    const timer = setTimeout(end, CHECK_TIMEOUT_MS);
    stopped.addEventListener("abort", end);
    try {
      return await (source.kind === "check"
        ? askCheckEndpoint(adapter, source.endpoint, question, deadline.signal)
        : adapter.check(source.endpoint, question, deadline.signal));
    } finally {
      clearTimeout(timer);
      stopped.removeEventListener("abort", end);
    }
  }

  const loop = startLoop("checking calls in doubt", POLL_MS, log, async (stopped) => {
    // An offer that has been disabled, or a right that has gone, may be missing from a stale mirror.
    if (!parts.authenticator.isFresh()) return undefined;
    setMaxListeners(0, stopped);
    const due = await ledger.listDueChecks({ limit: BATCH });
    let hasMoved = false;
    for (const one of due) if (hasRoom(one) && (await take(one, stopped))) hasMoved = true;
    return due.length === BATCH && hasMoved ? 0 : undefined;
  });
  const unlisten = ledger.signals.on(SIGNAL.checkDue, loop.wake);
  return {
    async stop() {
      unlisten();
      await loop.stop();
      await Promise.all(asking.keys());
    },
  };
}

type AskedSource = Exclude<Source, { kind: "instance" }>;

async function questionOf({ keys, limits, rights }: CheckerParts, call: Call, hosts: string[]): Promise<CheckRequest> {
  const { callId, attempt, requestId, capability, tenant, caller, remoteId, cancelRequested } = call;
  const provider = call.plan?.provider ?? "";
  // The call is still asked about after its caller's token has gone, though nothing is then signed in its name.
  const principal = rights.resolve(call.identity);
  return {
    ...{ callId, attempt, requestId, capability, tenant, caller, provider, remoteId, cancelRequested, hosts },
    roles: principal?.roles ?? [],
    identity: call.identity,
    traceparent: call.terms.traceparent,
    callerStatement: principal && (await keys.callerStatement(principal, capability, provider)),
    maxResultBytes: limits.payload_bytes,
  };
}
