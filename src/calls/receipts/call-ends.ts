import { type Signals, Wakeup } from "../../base/signals.js";
import { TransientMap } from "../../base/transient-map.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import { type Call, SMALL_PAYLOAD_BYTES } from "../model/call.js";

/** How many of the latest ends are remembered. */
const REMEMBERED = 256;
const ANY_CALL = SIGNAL.call("");

/** One request's wait for a call to end. */
export class EndWatch extends Wakeup {
  /** Set when this replica has itself stored the call's success, so that there is no need to read it. */
  succeeded: Call | undefined;
}

/** Wakes the requests that wait for a call when it ends or asks, or the server halts, and spares them reads of the Ledger. */
export class CallEnds {
  readonly #watches = new TransientMap<string, Set<EndWatch>>();
  readonly #latest: string[] = [];
  #count = 0;

  constructor(signals: Signals, halted: AbortSignal) {
    signals.on(ANY_CALL, (key) => {
      const callId = key.slice(ANY_CALL.length);
      this.#latest[this.#count++ % REMEMBERED] = callId;
      const watches = this.#watches.get(callId);
      // A tick comes after the promises that lead from this replica's own commit to `noteEnded`.
      if (watches) process.nextTick(wakeAll, watches);
    });
    halted.addEventListener("abort", () => {
      for (const watches of this.#watches.values()) wakeAll(watches);
    });
  }

  /** Take it before reading a call, for `mayHaveEnded`. */
  mark(): number {
    return this.#count;
  }

  /** False if no signal since the mark has been about this call. */
  mayHaveEnded(callId: string, mark: number): boolean {
    if (this.#count - mark > REMEMBERED) return true;
    for (let at = mark; at < this.#count; at++) if (this.#latest[at % REMEMBERED] === callId) return true;
    return false;
  }

  /** The caller must pass the watch to `unwatch`. */
  watch(callId: string): EndWatch {
    const watch = new EndWatch();
    const watches = this.#watches.get(callId);
    if (watches) watches.add(watch);
    else this.#watches.set(callId, new Set([watch]));
    return watch;
  }

  unwatch(callId: string, watch: EndWatch): void {
    const watches = this.#watches.get(callId);
    if (watches?.delete(watch) && watches.size === 0) this.#watches.delete(callId);
  }

  /** Takes a call whose end this replica has just committed. A large result is left to be loaded in each reader's turn. */
  noteEnded(call: Call): void {
    const watches = this.#watches.get(call.callId);
    if (!watches || call.status !== "success" || (call.content?.length ?? 0) > SMALL_PAYLOAD_BYTES) return;
    for (const watch of watches) watch.succeeded = call;
  }
}

function wakeAll(watches: Set<EndWatch>): void {
  for (const watch of watches) watch.trigger();
}
