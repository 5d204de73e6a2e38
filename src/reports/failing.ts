import { setTimeout } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Health } from "../calls/delivery/health.js";
import type { Capability, Catalogue } from "../registry/catalogue.js";
import type { ReportStore } from "../stores/ledger/ledger.js";

const FRESH_MS = 1000;
const PATIENCE_MS = 1000;

export interface FailingParts {
  ledger: Pick<ReportStore, "listFailing">;
  catalogue: Catalogue;
  health: Health;
}

/** Says which capabilities have a provider and yet keep failing. The catalogue and the overview both ask it. */
export class FailingCapabilities {
  readonly #readings = new LRUCache<string, Promise<string[]>>({ max: 1000, ttl: FRESH_MS });

  constructor(private readonly parts: FailingParts) {}

  async testFor(tenant: string): Promise<(capability: Capability) => boolean> {
    const { catalogue, health } = this.parts;
    const failedLately = new Set(await this.#read(tenant));
    return (capability) => {
      const targets = catalogue.targets(capability);
      if (targets.length === 0) return false;
      return failedLately.has(capability.name) || targets.every((target) => health.isFailing(target));
    };
  }

  /** The catalogue can be read while the Ledger is down, and only the breakers count then. */
  #read(tenant: string): Promise<string[]> {
    let reading = this.#readings.get(tenant);
    if (!reading) {
      const late = setTimeout(PATIENCE_MS, [], { ref: false });
      reading = Promise.race([this.parts.ledger.listFailing(tenant).catch(() => []), late]);
      this.#readings.set(tenant, reading);
    }
    return reading;
  }
}
