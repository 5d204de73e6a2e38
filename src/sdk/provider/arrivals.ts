import { durationMs } from "@bufbuild/protobuf/wkt";
import type { Check } from "../../../gen/reach/v1/callback_pb.js";
import { type AttemptKey, keyText } from "./inbox.js";

const REMEMBERED = 20_000;

/**
 * The attempts that have reached this run of an instance. They are kept so that it can prove that some other attempt
 * never arrived.
 */
export class Arrivals {
  readonly #since = performance.now();
  #recent = new Set<string>();
  #older = new Set<string>();
  /** The greatest call_id that has been forgotten. The ids grow with time, so later calls are still covered. */
  #forgottenUpTo = "";

  add(key: AttemptKey): void {
    this.#recent.add(keyText(key));
    if (this.#recent.size < REMEMBERED / 2) return;
    for (const text of this.#older) {
      const callId = text.slice(text.indexOf(":") + 1);
      if (callId > this.#forgottenUpTo) this.#forgottenUpTo = callId;
    }
    this.#older = this.#recent;
    this.#recent = new Set();
  }

  /**
   * Nothing can be proved about an attempt from before this run, even with a durable inbox, which may have been
   * restored from a backup.
   */
  neverArrived(check: Check): boolean {
    const text = keyText(check);
    return (
      check.ownAttempt &&
      check.age !== undefined &&
      durationMs(check.age) < performance.now() - this.#since &&
      check.callId > this.#forgottenUpTo &&
      !this.#recent.has(text) &&
      !this.#older.has(text)
    );
  }
}
