import { setImmediate } from "node:timers/promises";

const SLICE_MS = 1;

/** For long loops on the event loop: `if (pace.due()) await pace.rest()` lets other calls through every millisecond. */
export class Pace {
  private since = performance.now();

  due(): boolean {
    return performance.now() - this.since > SLICE_MS;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.since = performance.now();
  }
}
