import type { Rights } from "../../access/rights.js";
import { type Loop, startLoop } from "../../base/loop.js";
import { NO_ANSWER } from "../../base/question.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { Directory } from "../../stores/directory.js";
import type { CallStore } from "../../stores/ledger/ledger.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Admission } from "../intake/admission.js";
import type { Call } from "../model/call.js";
import { GRACE_MS, holdPayload, rebuildAttempt, type StartedAttempt } from "./attempt.js";
import { addressOf } from "./checks/terms.js";
import type { Continuation, EndpointRunner } from "./endpoint-runner.js";
import { type ResultParts, retryUntilStored, storeResult } from "./results.js";

const EVERY_MS = 1000;
const CANNOT_GO_ON = {
  reason: "not_resumed",
  message: "While the call waited for an answer, its caller lost the right to it, or its offer was changed or removed.",
};

export type ResumerParts = ResultParts & {
  ledger: CallStore;
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  admission: Admission;
  /** The holder of the attempts that this process sends to endpoints. */
  replica: string;
  /** Aborts when shutdown begins. */
  draining: AbortSignal;
  /** Aborts when shutdown has waited long enough for running calls. */
  halted: AbortSignal;
};

/** Goes on with the attempts that no process holds, once their questions are answered, expired or cancelled. */
export function startResumer(parts: ResumerParts, endpoints: EndpointRunner): Loop {
  const { catalogue, ledger, replica } = parts;

  function rebuild(call: Call, { address }: Continuation): StartedAttempt | undefined {
    return rebuildAttempt(parts, call, (offer, capability) =>
      catalogue
        .targets(capability)
        .find((target) => target.offer === offer && target.endpoint && addressOf(target.endpoint) === address),
    );
  }

  /** False if the attempt was not sent on. */
  async function resume(callId: string, freePayload: () => void): Promise<boolean> {
    const found = await ledger.getCall({ callId, payload: "sent" });
    const holdMs = (found?.plan?.timeoutMs ?? 0) + GRACE_MS;
    const taken = found && (await ledger.takeContinuation({ ...found, holder: replica, holdMs }));
    if (!taken) return false;
    const { number, answer = NO_ANSWER, cancelRequested } = taken;
    const call = { ...found, holder: replica, cancelRequested, question: undefined, startedAt: ledger.now() };
    const continuation: Continuation = JSON.parse(taken.continuation);
    if (!rebuild(call, continuation)) await parts.directory.catchUp().catch(() => {});
    const started = rebuild(call, continuation);
    if (started) {
      const resumed = { state: continuation.state, answer, number };
      void endpoints.run({ ...started, call: { ...call, payload: undefined }, resumed, freePayload });
      return true;
    }
    const result = { status: "failed", ran: true, error: CANNOT_GO_ON } as const;
    await retryUntilStored(parts.halted, () => storeResult(parts, call, result));
    return false;
  }

  const loop = startLoop("resuming answered calls", EVERY_MS, parts.log, async () => {
    for (const { callId, tenant, caller, bytes } of await ledger.listResumable()) {
      const free = parts.draining.aborted ? undefined : holdPayload(parts.admission, { tenant, agent: caller }, bytes);
      if (!free) continue;
      let isSent = false;
      try {
        isSent = await resume(callId, free);
      } finally {
        if (!isSent) free();
      }
    }
    return undefined;
  });
  ledger.signals.on(SIGNAL.answered(""), loop.wake);
  return loop;
}
