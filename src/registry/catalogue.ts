import { judgeCall, mayProvide, type Principal } from "../access/principal.js";
import type { Rights } from "../access/rights.js";
import type { Endpoint, OfferSpec } from "../declarations/types.js";
import type { Directory, DirectoryChange } from "../stores/directory.js";
import { NO_OVERLAYS, Overlays } from "./overlays.js";
import {
  type CapabilityRecord,
  type InstanceRecord,
  type OfferRecord,
  REGISTRY_KEY,
  type Served,
  targetKey,
} from "./records.js";
import { type StoredCapability, upgradeRecord } from "./upgrade.js";
import { heaviestFirst, type Weights, weightsOf } from "./weights.js";

export interface Offer extends OfferRecord {
  key: string;
  capability: string;
}

export interface Instance extends InstanceRecord {
  id: string;
  holder: string;
}

/** Somewhere a call can go now: an offer's own endpoint, an instance's, or an instance that dials in. */
export interface Target {
  key: string;
  offer: Offer;
  endpoint: Endpoint | undefined;
  check?: OfferSpec["check"];
  instance: Instance | undefined;
  hosts: string[];
}

interface Entry {
  tenant: string;
  name: string;
  stored: StoredCapability | undefined;
  record: CapabilityRecord | undefined;
  /**
   * The offers in use, with their overlays. An offer that waits for acceptance is not among them, so it affects no
   * call.
   */
  offers: Map<string, Offer>;
  /** Every offer as it is stored, the waiting ones too. */
  declared: Map<string, Offer>;
  /** What each holder serves of this capability. */
  served: Map<string, Served[]>;
  weights: Weights | undefined;
  targets: Target[] | undefined;
}

export interface Capability extends Omit<Entry, "targets" | "stored"> {
  record: CapabilityRecord;
}

/** `declared`: the capability or its offers changed, and not only its instances. */
export type CatalogueListener = (tenant: string, name: string, declared: boolean) => void;

/** The registry as the mirror has it. Nothing here reads a store. */
export class Catalogue {
  readonly #tenants = new Map<string, Map<string, Entry>>();
  readonly #instances = new Map<string, Instance>();
  readonly #overlays = new Map<string, Overlays>();
  readonly #sizes = new Map<string, number>();
  readonly #tenantBytes = new Map<string, number>();
  readonly #indexing = new Map<string, Set<string>>();
  readonly #withTargets = new Set<Entry>();
  readonly #listeners = new Set<CatalogueListener>();

  constructor(
    private readonly directory: Directory,
    private readonly rights: Rights,
  ) {
    directory.watch((changes) => {
      const touched = new Map<Entry, boolean>();
      for (const change of changes) this.#take(change, touched);
      for (const [entry, declared] of touched) {
        if (declared) this.#derive(entry);
        entry.targets = undefined;
        this.#withTargets.delete(entry);
        if (!entry.record && entry.declared.size + entry.served.size === 0)
          this.#tenants.get(entry.tenant)?.delete(entry.name);
      }
      for (const [{ tenant, name }, declared] of touched) {
        for (const listener of this.#listeners) listener(tenant, name, declared);
      }
    });
    rights.onChange(() => {
      for (const entry of this.#withTargets) entry.targets = undefined;
      this.#withTargets.clear();
    });
  }

  #take({ key, entry: stored }: DirectoryChange, touched: Map<Entry, boolean>): void {
    const [kind, tenant = "", name = ""] = key.split("/");
    if (kind === "capability" || kind === "offer") {
      const entry = this.#entry(tenant, name);
      if (kind === "capability") entry.stored = stored && JSON.parse(stored.value);
      else if (stored) entry.declared.set(key, { ...JSON.parse(stored.value), key, capability: name });
      else entry.declared.delete(key);
      touched.set(entry, true);
      this.#weigh(tenant, key, Buffer.byteLength(stored?.value ?? ""));
    } else if (kind === "overlays") {
      const [before, after] = [this.overlays(tenant), new Overlays(stored && JSON.parse(stored.value))];
      this.#overlays.set(tenant, after);
      const changed = after.changedSince(before);
      for (const entry of this.#tenants.get(tenant)?.values() ?? [])
        if (changed.of(entry.name).length > 0) touched.set(entry, true);
    } else if (kind === "instance" || kind === "disabled-instance") {
      const holder = key.slice(kind.length + 1);
      const before = this.#instances.get(holder);
      const record = this.directory.get(REGISTRY_KEY.instance(holder));
      const after: Instance | undefined = record && { ...JSON.parse(record.value), holder, id: holder.split("/")[2] };
      if (after) this.#instances.set(holder, after);
      else this.#instances.delete(holder);
      for (const { capability } of [...(before?.serves ?? []), ...(after?.serves ?? [])]) {
        const entry = this.#entry(tenant, capability);
        entry.served.delete(holder);
        touched.set(entry, touched.get(entry) ?? false);
      }
      for (const served of after?.serves ?? []) {
        const entry = this.#entry(tenant, served.capability);
        entry.served.set(holder, [...(entry.served.get(holder) ?? []), served]);
      }
      this.#weigh(tenant, key, Buffer.byteLength(stored?.value ?? ""));
    }
  }

  #derive(entry: Entry): void {
    const { tenant, name, stored, declared } = entry;
    const record = stored && upgradeRecord(stored, declared.values());
    const overlays = this.overlays(tenant);
    Object.assign(entry, record ? overlays.view(record, declared) : { record, offers: new Map() });
    entry.weights = record && weightsOf(record, entry.offers);
    this.#weigh(tenant, `${REGISTRY_KEY.overlays(tenant)}/${name}`, record ? overlays.bytesOf(name) : 0);
    const indexing = this.#indexing.get(tenant) ?? new Set<string>();
    this.#indexing.set(tenant, indexing);
    indexing[record?.held === "indexing" ? "add" : "delete"](name);
  }

  #entry(tenant: string, name: string): Entry {
    const entries = this.#tenants.get(tenant) ?? new Map<string, Entry>();
    this.#tenants.set(tenant, entries);
    const entry = entries.get(name) ?? {
      tenant,
      name,
      stored: undefined,
      record: undefined,
      offers: new Map(),
      declared: new Map(),
      served: new Map(),
      weights: undefined,
      targets: undefined,
    };
    entries.set(name, entry);
    return entry;
  }

  #weigh(tenant: string, key: string, size: number): void {
    this.#tenantBytes.set(tenant, this.bytes(tenant) + size - (this.#sizes.get(key) ?? 0));
    if (size > 0) this.#sizes.set(key, size);
    else this.#sizes.delete(key);
  }

  onChange(listener: CatalogueListener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  get(tenant: string, name: string): Capability | undefined {
    const entry = this.#tenants.get(tenant)?.get(name);
    return entry?.record ? (entry as Capability) : undefined;
  }

  list(tenant: string): Capability[] {
    return [...(this.#tenants.get(tenant)?.values() ?? [])].filter((entry) => entry.record) as Capability[];
  }

  overlays(tenant: string): Overlays {
    return this.#overlays.get(tenant) ?? NO_OVERLAYS;
  }

  tenants(): string[] {
    return [...this.#tenants.keys()];
  }

  bytes(tenant: string): number {
    return this.#tenantBytes.get(tenant) ?? 0;
  }

  /** How many capabilities an admin has applied that the router does not know yet. */
  indexing(tenant: string): number {
    return this.#indexing.get(tenant)?.size ?? 0;
  }

  instance(holder: string): Instance | undefined {
    return this.#instances.get(holder);
  }

  instances(tenant: string): Instance[] {
    return [...this.#instances.values()].filter(({ holder }) => holder.startsWith(`${tenant}/`));
  }

  isDisabled(holder: string): boolean {
    return this.directory.get(REGISTRY_KEY.disabledInstance(holder)) !== undefined;
  }

  /** The instances that registered an offer, each with how it serves it. */
  servers(capability: Capability, { spec }: Offer): { instance: Instance; served: Served }[] {
    return [...capability.served].flatMap(([holder, all]) => {
      const served = all.find(({ agent, version }) => agent === spec.agent && version === spec.version);
      return served ? { instance: this.#instances.get(holder) as Instance, served } : [];
    });
  }

  targets(capability: Capability): Target[] {
    const entry = capability as Entry;
    if (!entry.targets) {
      const offers = capability.record.disabled
        ? []
        : [...capability.offers.values()].filter((offer) => !offer.disabled);
      // Callers are shown the first target's schema.
      offers.sort((a, b) => heaviestFirst(capability.weights, a.spec, b.spec));
      entry.targets = offers.flatMap((offer) => this.#targetsOf(capability, offer));
      this.#withTargets.add(entry);
    }
    return entry.targets;
  }

  #targetsOf(capability: Capability, offer: Offer): Target[] {
    const { endpoint, check } = offer.spec;
    const targets: Target[] = endpoint
      ? [{ key: offer.key, offer, endpoint, check, instance: undefined, hosts: offer.hosts ?? [] }]
      : [];
    for (const { instance, served } of this.servers(capability, offer)) {
      const provider = this.rights.resolve(instance.identity);
      if (!provider || !mayProvide(provider, capability.name) || !managesOffer(provider, capability.name, offer))
        continue;
      if (served.unhealthy || this.isDisabled(instance.holder)) continue;
      targets.push({
        key: targetKey(offer.key, instance.holder),
        offer,
        endpoint: served.endpoint,
        check: served.check,
        instance,
        hosts: provider.hosts,
      });
    }
    return targets;
  }
}

export function mayCall(principal: Principal, { name, record }: Capability): boolean {
  return judgeCall(principal, name, record.spec.access).allowed;
}

/**
 * Whether the principal is the agent that a record names. Unless its file says otherwise, an applied tool's agent is
 * named after the tool. Any token may happen to have that name too, so the name counts only if the token may also
 * provide that capability.
 */
function isNamed(principal: Principal, agent: string, capability: string): boolean {
  return agent === principal.agent && (agent !== capability || principal.provide.includes(capability));
}

export function managesOffer(principal: Principal, name: string, { spec, author }: OfferRecord): boolean {
  if (principal.admin) return true;
  // An offer with no endpoint is there to be served by the agent that it names.
  const named = spec.endpoint ? isNamed(principal, spec.agent, name) : spec.agent === principal.agent;
  return (named || author.agent === principal.agent) && mayProvide(principal, name);
}

export function managesCapability(principal: Principal, { spec, owner, author }: CapabilityRecord): boolean {
  if (principal.admin) return true;
  return (isNamed(principal, owner, spec.name) || author.agent === principal.agent) && mayProvide(principal, spec.name);
}

export function maySee(principal: Principal, capability: Capability): boolean {
  return (
    (!capability.record.disabled && mayCall(principal, capability)) ||
    managesCapability(principal, capability.record) ||
    [...capability.declared.values()].some((offer) => managesOffer(principal, capability.name, offer))
  );
}
