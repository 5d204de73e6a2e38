import { setMaxListeners } from "node:events";
import { messageOf } from "../base/errors.js";
import { Wakeup } from "../base/signals.js";
import { printDeclarations } from "../declarations/print.js";
import type { HealthCheck } from "../declarations/types.js";
import { type Instance, type InstanceOptions, startInstance } from "../sdk/provider/instance.js";
import type { Logger } from "../telemetry/log.js";
import type { LocalOffer } from "./link-file.js";

/** The source of the offers that are written in Link's file. Each MCP server is another. */
export const FILE = "the file";

/** How long the first registration waits for first health checks and lists of tools. */
const FIRST_NEWS_MS = 3000;
const REFUSED_RETRY_MS = 30_000;
/** Each offer's own `max_concurrency` is the limit that matters. */
const CONCURRENCY = 1000;

type Sources = Map<string, LocalOffer[]>;

/**
 * Tells Reach what Link serves. If Reach refuses a change from one source, that source stays as it was, and the others
 * are not affected.
 */
export class Offers {
  readonly #wanted: Sources = new Map([[FILE, []]]);
  readonly #down = new Set<string>();
  readonly #passing = new Set<string>();
  readonly #refusals = new Map<string, string>();
  readonly #expected = new Set<{ from: string }>();
  readonly #changed = new Wakeup();
  readonly #closing = new AbortController();
  #accepted: Sources = new Map();
  #serving = new Map<string, LocalOffer>();
  #proposed = new Map<string, LocalOffer>();
  #registered: string | undefined;
  #instance: Instance | undefined;

  constructor(
    private readonly options: Pick<InstanceOptions, "connection" | "inbox" | "execute" | "check">,
    private readonly log: Logger,
  ) {
    setMaxListeners(0, this.closing);
  }

  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  set(source: string, offers: LocalOffer[], { down = false } = {}): void {
    this.#wanted.set(source, offers);
    this.#down[down ? "add" : "delete"](source);
    this.#changed.trigger();
  }

  setHealth(check: HealthCheck, passing: boolean): void {
    this.#passing[passing ? "add" : "delete"](JSON.stringify(check));
    this.#changed.trigger();
  }

  /** An event under an MCP server's resources or prompts makes Reach tell its clients to read that list again. */
  announceListChange(capability: string): void {
    this.options.connection
      .send((rpc, call) => rpc.event.publish({ capability, type: "list_changed" }, call))
      .catch((error) => this.log.debug(`The change to ${capability} was not announced: ${messageOf(error)}`));
  }

  /** Holds the first registration back, briefly, until the returned function is called. */
  expect(from: string): () => void {
    const news = { from };
    this.#expected.add(news);
    return () => void (this.#expected.delete(news) && this.#changed.trigger());
  }

  /**
   * A call may arrive before Link has the answer to its registration, or before Reach has heard that the offer is
   * unhealthy.
   */
  find(capability: string): LocalOffer | undefined {
    const offer = this.#serving.get(capability) ?? this.#proposed.get(capability);
    return offer && this.#passes(offer) ? offer : undefined;
  }

  /**
   * Registers at each change until `close`. A registration is complete if no MCP server or health check had yet to give
   * its first answer. Rejects if Reach refuses the file's first registration.
   */
  async run(onServing: (offers: LocalOffer[], isComplete: boolean) => void): Promise<void> {
    const { signal } = this.#closing;
    const until = performance.now() + FIRST_NEWS_MS;
    while (this.#expected.size > 0 && (await this.#changed.wait(until - performance.now(), signal)));
    for (const { from } of this.#expected) this.log.info(`Still waiting for ${from} to answer`);
    while (!signal.aborted) {
      const isComplete = this.#expected.size === 0;
      try {
        await this.#register(new Map(this.#wanted));
        this.#refusals.clear();
      } catch {
        await this.#registerEach();
      }
      if (!signal.aborted) onServing([...this.#serving.values(), ...(this.#wanted.get(FILE) ?? [])], isComplete);
      await this.#changed.wait(REFUSED_RETRY_MS, signal);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#instance?.close();
  }

  #passes({ declaration: { healthCheck } }: LocalOffer): boolean {
    return !healthCheck || this.#passing.has(JSON.stringify(healthCheck));
  }

  async #registerEach(): Promise<void> {
    for (const [source, offers] of this.#wanted) {
      try {
        await this.#register(new Map(this.#accepted).set(source, offers));
        this.#refusals.delete(source);
      } catch (error) {
        if (this.#closing.signal.aborted) return;
        if (!this.#instance) throw error;
        const message = `Reach refused what ${source} declares, so that stays as it was: ${messageOf(error)}`;
        if (this.#refusals.get(source) !== message) this.log.error(message);
        this.#refusals.set(source, message);
      }
    }
    // What was accepted earlier may have changed in health.
    await this.#register(this.#accepted).catch(() => {});
  }

  async #register(sources: Sources): Promise<void> {
    this.#closing.signal.throwIfAborted();
    const offers = new Map<string, LocalOffer>();
    const unhealthy: string[] = [];
    // The file comes first, so that it can give an MCP server's tool better texts under the same name.
    for (const [source, list] of sources) {
      for (const offer of list) {
        const { capability } = offer.declaration;
        if (offers.has(capability.name)) continue;
        offers.set(capability.name, offer);
        if (!this.#passes(offer) || this.#down.has(source)) unhealthy.push(capability.name);
      }
    }
    const declaration = printDeclarations([...offers.values()].map(toDialledIn));
    const state = `${unhealthy.join()}\n${declaration}`;
    this.#proposed = offers;
    try {
      if (state !== this.#registered) await this.#send(declaration, unhealthy);
    } finally {
      this.#proposed = new Map();
    }
    this.#registered = state;
    this.#accepted = sources;
    this.#serving = offers;
  }

  async #send(declaration: string, unhealthy: string[]): Promise<void> {
    if (this.#instance) return this.#instance.update(declaration, unhealthy);
    const instance = startInstance({ ...this.options, declaration, unhealthy, concurrency: CONCURRENCY });
    this.#instance = instance;
    try {
      await instance.ready;
    } catch (error) {
      await instance.close({ graceMs: 0 });
      this.#instance = undefined;
      throw error;
    }
  }
}

/** With no endpoint, calls come by dial-in, and Reach learns nothing of this machine's commands and addresses. */
function toDialledIn({ declaration, endpoint }: LocalOffer): LocalOffer["declaration"] {
  const reads = endpoint.type === "agent" || endpoint.type === "a2a" || undefined;
  const { acceptsIntent = reads, check } = declaration.offer;
  const offer = { ...declaration.offer, endpoint: undefined, acceptsIntent, check: check && (true as const) };
  return { ...declaration, offer, healthCheck: undefined };
}
