import { setMaxListeners } from "node:events";
import { pause } from "../base/time.js";
import type { Admission } from "../calls/intake/admission.js";
import type { Config } from "../config.js";
import type { Logger } from "../telemetry/log.js";
import type { CallDelivery } from "./delivery.js";

/** How long callers who still wait get to be sent their receipts so far. */
const LAST_ANSWERS_MS = 2000;

/** The stages in which a replica stops: it turns not ready, takes no new work, and then stops waiting for running calls. */
export class Shutdown {
  readonly #draining = new AbortController();
  readonly #halted = new AbortController();
  /** Aborts when the replica stops taking work. Streams end, so that their clients move to another replica. */
  readonly draining: AbortSignal = this.#draining.signal;
  /** Aborts when shutdown has waited long enough for running calls. */
  readonly halted: AbortSignal = this.#halted.signal;
  #hasBegun = false;

  constructor(
    private readonly settings: Config["shutdown"],
    private readonly log: Logger,
  ) {
    setMaxListeners(0, this.draining, this.halted);
  }

  get hasBegun(): boolean {
    return this.#hasBegun;
  }

  async drain({ dispatcher, intake, sender }: CallDelivery, admission: Admission): Promise<void> {
    this.#hasBegun = true;
    this.log.info("shutting down");
    await pause(this.settings.delay_seconds * 1000);
    this.#draining.abort();
    const grace = setTimeout(() => this.#halted.abort(), this.settings.grace_seconds * 1000);
    await dispatcher.stop();
    await intake.settled();
    const attempts = sender.endpoints.running;
    if (attempts > 0) {
      const waiting = { attempts, grace_seconds: this.settings.grace_seconds };
      this.log.info(waiting, "waiting for running calls to end; a second signal stops the server at once");
    }
    await sender.endpoints.drained();
    clearTimeout(grace);
    // Callers still waiting get their receipts so far, and collect the rest from another replica or after a restart.
    this.#halted.abort();
    const until = performance.now() + LAST_ANSWERS_MS;
    while (admission.total.calls > 0 && performance.now() < until) await pause(10);
  }
}
