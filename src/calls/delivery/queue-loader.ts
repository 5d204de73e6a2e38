import type { QueuedCall, QueueStore } from "../../stores/ledger/ledger.js";
import type { Admission } from "../intake/admission.js";
import { holdPayload } from "./attempt.js";

/** A queued call with its payload in memory. */
export interface LoadedCall {
  call: QueuedCall;
  /** Ends the payload's charge to admission. */
  free(): void;
  /** An attempt has taken the payload over, and will free it. */
  delivering?: boolean;
}

export interface QueueLoaderParts {
  ledger: QueueStore;
  admission: Admission;
}

/** Reads the payloads of one queue's calls, each only once admission has room for it in its caller's share. */
export class QueueLoader {
  /** The callers whose next call had no room, and its size. */
  readonly #waiting = new Map<string, number>();

  constructor(
    private readonly parts: QueueLoaderParts,
    private readonly tenant: string,
  ) {}

  /** The callers whose next call still has no room. */
  waitingCallers(): string[] {
    for (const [agent, bytes] of this.#waiting) {
      if (this.parts.admission.mayHold({ tenant: this.tenant, agent }, bytes)) this.#waiting.delete(agent);
    }
    return [...this.#waiting.keys()];
  }

  /**
   * Leaves out a call with no room, and its caller's later ones. `stale` says that another read of the queue would
   * give other calls.
   */
  async load(calls: QueuedCall[]): Promise<{ loaded: LoadedCall[]; stale: boolean }> {
    const waitingBefore = this.#waiting.size;
    const held: LoadedCall[] = [];
    const stopped = new Set<string>();
    for (const call of calls) {
      if (stopped.has(call.caller)) continue;
      const bytes = call.bytes + (call.terms.contextBytes ?? 0);
      const free = holdPayload(this.parts.admission, { tenant: this.tenant, agent: call.caller }, bytes);
      if (free) held.push({ call, free });
      else {
        stopped.add(call.caller);
        if (!held.some((one) => one.call.caller === call.caller)) this.#waiting.set(call.caller, bytes);
      }
    }
    const large = held.filter(({ call }) => call.payload === undefined);
    if (large.length > 0) {
      const ids = large.map(({ call }) => call.callId);
      const payloads = await this.parts.ledger.readQueuedPayloads(ids).catch((error) => {
        for (const { free } of held) free();
        throw error;
      });
      for (const { call, free } of large) {
        call.payload = payloads.get(call.callId);
        if (call.payload === undefined) free();
      }
    }
    const loaded = held.filter(({ call }) => call.payload !== undefined);
    return { loaded, stale: loaded.length < held.length || this.#waiting.size > waitingBefore };
  }
}
