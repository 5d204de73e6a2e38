import type { Audit } from "../access/audit.js";
import type { Authenticator } from "../access/authenticator.js";
import type { Keys } from "../access/keys.js";
import { type Principal, requireAdmin } from "../access/principal.js";
import type { Adapter } from "../adapters/adapter.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import { createHttpClient, type HttpClient } from "../adapters/http/client.js";
import { createNetwork } from "../adapters/network.js";
import { Refusal } from "../base/errors.js";
import { type Loop, startLoop } from "../base/loop.js";
import type { FetchPeerReceipt } from "../calls/receipts/signed.js";
import { CAPABILITY_NAME } from "../declarations/names.js";
import type { Catalogue } from "../registry/catalogue.js";
import type { Directory } from "../stores/directory.js";
import type { Logger } from "../telemetry/log.js";
import { importsOf, writeImports } from "./imports.js";
import { createPeerAdapter, type PeerAdapterParts } from "./peer-adapter.js";
import { PeerSync, type PeerSyncParts } from "./peer-sync.js";
import {
  checkPeerName,
  importedFrom,
  networkId,
  PEER_KEY,
  type PeerRecord,
  type PeerStatus,
  readRecord,
} from "./records.js";
import type { FederationSettings } from "./settings.js";
import { createPeerReceiptFetcher } from "./signed-receipts.js";

/** A peer as an admin sees it. */
export interface Peer extends Pick<PeerRecord, "name" | "url" | "prefix" | "contextFields">, Partial<PeerStatus> {
  imports: string[];
}

export type PeersParts = PeerAdapterParts &
  PeerSyncParts & {
    directory: Directory;
    catalogue: Catalogue;
    guard: AddressGuard;
    audit: Audit;
    authenticator: Pick<Authenticator, "isFresh">;
    keys: Keys;
    log: Logger;
  };

/** The networks that tenants import from. Each has a loop of its own, so one that is down delays nothing else. */
export class Peers {
  readonly adapter: Adapter;
  readonly fetchReceipt: FetchPeerReceipt;
  readonly #http: HttpClient;
  readonly #loops = new Map<string, Loop>();
  readonly #stopping = new Set<Promise<void>>();

  constructor(
    private readonly parts: PeersParts,
    private readonly settings: FederationSettings,
    ca: string | undefined,
  ) {
    this.#http = createHttpClient(createNetwork({ guard: parts.guard, ca }));
    this.adapter = createPeerAdapter(parts, this.#http);
    this.fetchReceipt = createPeerReceiptFetcher(parts.directory, this.#http);
  }

  start(): Pick<Loop, "stop"> {
    const { directory, log } = this.parts;
    const everyMs = this.settings.sync_seconds * 1000;
    const unwatch = directory.watch((changes) => {
      for (const { key, entry } of changes.filter((change) => change.key.startsWith("peer/"))) {
        this.#stopLoop(key);
        if (!entry) continue;
        const peer: PeerRecord = JSON.parse(entry.value);
        const sync = new PeerSync(this.parts, this.#http, peer);
        const step = (stopped: AbortSignal): Promise<undefined> =>
          sync.turn(stopped).then(
            () => undefined,
            (error) => (stopped.aborted ? undefined : Promise.reject(error)),
          );
        this.#loops.set(key, startLoop(`following the peer ${peer.name}`, everyMs, log, step));
      }
    });
    const clearing = startLoop("clearing the imports of removed peers", everyMs, log, () => this.#clearOrphans());
    return {
      stop: async () => {
        unwatch();
        for (const key of [...this.#loops.keys()]) this.#stopLoop(key);
        await Promise.all([clearing.stop(), ...this.#stopping]);
      },
    };
  }

  #stopLoop(key: string): void {
    const stopping = this.#loops.get(key)?.stop();
    this.#loops.delete(key);
    if (!stopping) return;
    this.#stopping.add(stopping);
    void stopping.then(() => this.#stopping.delete(stopping));
  }

  /** A removal may have been interrupted, or have crossed another replica's writing of imports. */
  async #clearOrphans(): Promise<undefined> {
    const { authenticator, catalogue, directory } = this.parts;
    // A replica that lacks the secret key cannot see a peer that was added under it.
    if (!authenticator.isFresh()) return undefined;
    for (const tenant of catalogue.tenants()) {
      for (const peer of new Set(
        catalogue.list(tenant).flatMap((capability) => importedFrom(capability)?.peer ?? []),
      )) {
        if (!directory.get(PEER_KEY.peer(tenant, peer))) await writeImports(this.parts, tenant, peer, []);
      }
    }
    return undefined;
  }

  async add(admin: Principal, given: Omit<PeerRecord, "tenant" | "hosts">, signal: AbortSignal): Promise<Peer> {
    const { directory, guard, keys, audit } = this.parts;
    const { tenant, hosts } = admin;
    const { name, prefix, contextFields } = given;
    requireAdmin(admin, "add peers");
    checkPeerName(name);
    const token = given.token.trim();
    if (!/^[!-~]{8,}$/.test(token)) throw invalid("Give the token that the peer's `reach peers export` printed.");
    if (!CAPABILITY_NAME.test(`x${prefix}`)) throw invalid("A prefix is made of letters, digits and _ . : @ + -");
    const peer = { tenant, name, url: baseUrl(given.url), token, hosts, prefix, contextFields };
    await guard.check(peer.url, hosts);

    const sync = new PeerSync(this.parts, this.#http, peer);
    const answer = await sync.fetch(signal);
    if (answer.kind !== "answer") throw invalid(`${answer.message.replace(/\.?$/, ".")} Nothing was stored.`);
    if (answer.message.network === networkId(keys, tenant))
      throw invalid("That is this network itself, which would be a loop.");
    await directory.write({ put: [{ key: PEER_KEY.peer(tenant, name), value: JSON.stringify(peer) }] });
    await audit(admin, { action: "peer.add", subject: name, basis: peer.url });
    await sync.take(answer.message, signal);
    return this.#describe(peer);
  }

  async list(admin: Principal): Promise<Peer[]> {
    const { directory } = this.parts;
    requireAdmin(admin, "list peers");
    await directory.catchUp();
    const keys = [...this.#loops.keys()].filter((key) => key.startsWith(PEER_KEY.peer(admin.tenant, "")));
    return keys.sort().map((key) => this.#describe(readRecord(directory, key) as PeerRecord));
  }

  /** Gives the names of the imports that went with it. */
  async remove(admin: Principal, name: string): Promise<string[]> {
    const { directory, audit } = this.parts;
    const { tenant } = admin;
    const peer = (await this.list(admin)).find((one) => one.name === name);
    if (!peer) throw new Refusal("not_found", `There is no peer named ${name}; \`reach peers\` lists them.`);
    await directory.write({ delete: [PEER_KEY.peer(tenant, name), PEER_KEY.status(tenant, name)] });
    await audit(admin, { action: "peer.remove", subject: name, basis: peer.url });
    await writeImports(this.parts, tenant, name, []);
    return peer.imports;
  }

  #describe({ tenant, name, url, prefix, contextFields }: PeerRecord): Peer {
    const status = readRecord<PeerStatus>(this.parts.directory, PEER_KEY.status(tenant, name));
    const imports = importsOf(this.parts.catalogue, tenant, name).map((capability) => capability.name);
    return { name, url, prefix, contextFields, ...status, imports: imports.sort() };
  }
}

function baseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash)
    throw invalid("A peer's URL looks like https://reach.example.com, with no user, password or query.");
  return (url.origin + url.pathname).replace(/\/+$/, "");
}

function invalid(message: string): Refusal {
  return new Refusal("invalid_request", message);
}
