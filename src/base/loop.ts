import { Refusal } from "./errors.js";
import { Wakeup } from "./signals.js";

export interface Loop {
  /** Runs the step again as soon as it can. */
  wake(): void;
  stop(): Promise<void>;
}

interface Reporter {
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** Repeats a step, after the delay that it returns or else `everyMs`. An outage is logged once, not at each turn. */
export function startLoop(
  name: string,
  everyMs: number,
  log: Reporter,
  step: (stopped: AbortSignal) => Promise<number | undefined>,
): Loop {
  const wakeup = new Wakeup();
  const stop = new AbortController();
  const running = (async () => {
    let failing = false;
    while (!stop.signal.aborted) {
      let delayMs: number | undefined;
      try {
        delayMs = await step(stop.signal);
        failing = false;
      } catch (err) {
        if (!failing)
          log[err instanceof Refusal ? "warn" : "error"]({ err }, `${name} failed, and will be tried again`);
        failing = true;
      }
      await wakeup.wait(delayMs ?? everyMs, stop.signal);
    }
  })();
  return {
    wake: wakeup.trigger,
    stop() {
      stop.abort();
      return running;
    },
  };
}
