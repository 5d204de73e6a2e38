import { durationMs } from "@bufbuild/protobuf/wkt";
import { messageOf } from "../../base/errors.js";
import { pause } from "../../base/time.js";
import type { Connection } from "../connection.js";
import { ReachError } from "../errors.js";
import { retryDelayMs } from "../failure.js";

export interface Offered {
  /** The agent or tool form, as YAML or JSON. */
  declaration: string;
  /** Declared capabilities that cannot be served for now. */
  unhealthy: string[];
}

/** Refusals that sending the same registration again cannot cure. */
const FINAL = [
  "invalid_declaration",
  "invalid_request",
  "invalid_settings",
  "too_large",
  "permission_denied",
  "unauthenticated",
];

/** Keeps an instance registered. Registrations are sent one at a time, so an old one never overtakes a new one. */
export class Lease {
  #intervalMs = 5_000;
  #turn: Promise<unknown> = Promise.resolve();
  #renewal: Promise<void> | undefined;
  readonly #ending = new AbortController();

  constructor(
    private readonly connection: Connection,
    private readonly instanceId: string,
    private offered: Offered,
  ) {}

  /** Registers, waiting out any outage, and then heartbeats until `end`. Rejects when Reach refuses. */
  async start(): Promise<void> {
    await this.#inTurn(() => this.#register(this.offered));
    void this.#heartbeat();
  }

  /** Replaces what is offered, waiting out any outage. When Reach refuses, what was offered before stays. */
  update(offered: Offered): Promise<void> {
    return this.#inTurn(() => this.#register(offered));
  }

  /** Registers again after a lost lease. */
  renew(): Promise<void> {
    this.#renewal ??= this.#inTurn(() => this.#register(this.offered))
      .catch((error) => {
        if (!this.#ending.signal.aborted) this.connection.logger.warn(`Cannot register again: ${messageOf(error)}`);
      })
      .finally(() => {
        this.#renewal = undefined;
      });
    return this.#renewal;
  }

  /** Stops the heartbeats and deregisters. If Reach does not hear of it, the lease runs out by itself. */
  async end(): Promise<void> {
    this.#ending.abort();
    await this.#turn;
    const { instanceId } = this;
    await this.connection.rpc.registry.deregister({ instanceId }, { timeoutMs: 3_000 }).catch(() => {});
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  async #register(offered: Offered): Promise<void> {
    const { connection, instanceId } = this;
    const { signal } = this.#ending;
    for (let failures = 0; ; failures++) {
      try {
        const { ttl, heartbeatInterval, warnings } = await connection.send(
          (rpc, call) => rpc.registry.register({ instanceId, ...offered }, call),
          // The server embeds the declaration's texts before it answers.
          { signal, retryForMs: 0, timeoutMs: 120_000 },
        );
        this.offered = offered;
        if (heartbeatInterval) this.#intervalMs = durationMs(heartbeatInterval);
        connection.logger.info(`Registered as instance ${instanceId}, with a TTL of ${ttl?.seconds} s`);
        for (const warning of warnings) connection.logger.warn(warning);
        return;
      } catch (error) {
        if (signal.aborted || (error instanceof ReachError && FINAL.includes(error.reason))) throw error;
        if (failures === 0) connection.logger.warn(`${messageOf(error)}; the provider will keep trying to register`);
        await pause(retryDelayMs(failures, error), signal);
      }
    }
  }

  async #heartbeat(): Promise<void> {
    const { instanceId } = this;
    const { signal } = this.#ending;
    for (let waitMs = this.#intervalMs; ; ) {
      await pause(waitMs, signal);
      if (signal.aborted) return;
      const answer = await this.connection.rpc.registry
        .heartbeat({ instanceId }, { signal, timeoutMs: this.#intervalMs })
        .catch(() => undefined);
      if (answer?.registered === false) await this.renew();
      // After a miss, the next one comes early enough to save the lease.
      waitMs = answer ? this.#intervalMs : Math.min(1_000, this.#intervalMs);
    }
  }
}
