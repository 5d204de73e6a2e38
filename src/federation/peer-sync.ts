import { isDeepStrictEqual } from "node:util";
import { FederationService, type GetExportedResponse } from "../../gen/reach/v1/federation_pb.js";
import type { HttpClient } from "../adapters/http/client.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import type { Catalogue } from "../registry/catalogue.js";
import type { Directory } from "../stores/directory.js";
import type { Logger } from "../telemetry/log.js";
import { type ImportParts, type Imports, importsOf, readImports, writeImports } from "./imports.js";
import { askPeer, type PeerAnswer } from "./peer-client.js";
import { importerOf, PEER_KEY, type PeerRecord, type PeerStatus, readRecord } from "./records.js";

const MAX_SKIPPED = 100;

export interface PeerSyncParts extends ImportParts {
  directory: Directory;
  catalogue: Catalogue;
  limits: Limits;
  log: Logger;
}

/** Keeps one peer's imports and state in step. It lasts as long as the peer's record is unchanged. */
export class PeerSync {
  #known: (Imports & { version: string }) | undefined;
  /** The version whose declarations this replica last wrote. */
  #written: string | undefined;

  constructor(
    private readonly parts: PeerSyncParts,
    private readonly http: HttpClient,
    private readonly peer: PeerRecord,
  ) {}

  fetch(signal: AbortSignal): Promise<PeerAnswer<GetExportedResponse>> {
    const request = { knownVersion: this.#known?.version };
    const options = { signal, maxBytes: this.parts.limits.apply_bytes };
    return askPeer(this.http, this.peer, FederationService.method.getExported, request, options);
  }

  async turn(signal: AbortSignal): Promise<void> {
    const answer = await this.fetch(signal);
    if (signal.aborted) return;
    if (answer.kind === "answer") {
      await this.take(answer.message, signal);
    } else if (answer.reason !== "rate_limited") {
      const refused = answer.kind === "refused" && !answer.transient;
      await this.#record({ state: refused ? "refused" : "unreachable", error: answer.message });
    }
  }

  async take(exported: GetExportedResponse, signal: AbortSignal): Promise<void> {
    let skipped: string[];
    try {
      if (exported.version !== this.#known?.version)
        this.#known = { ...(await readImports(this.parts, this.peer, exported)), version: exported.version };
      skipped = await this.#declare(this.#known, signal);
    } catch (error) {
      if (!(error instanceof Refusal) || error.details.retryAfterMs !== undefined) throw error;
      skipped = [`The imports were left as they were: ${error.message.slice(0, 1000)}`];
    }
    await this.#record({ state: "connected", error: "", skipped: skipped.slice(0, MAX_SKIPPED) });
  }

  async #declare(
    { declarations, skipped, version }: Imports & { version: string },
    signal: AbortSignal,
  ): Promise<string[]> {
    const { parts } = this;
    const { tenant, name: peer } = this.peer;
    const notes = [...skipped];
    const free = declarations.filter(({ capability: { name } }) => {
      const owner = parts.catalogue.get(tenant, name)?.record.owner ?? importerOf(peer);
      if (owner !== importerOf(peer)) notes.push(`${name} is taken by ${owner}. Add this peer again with --prefix.`);
      return owner === importerOf(peer);
    });
    const present = importsOf(parts.catalogue, tenant, peer);
    // Withdrawing a capability and exporting it again must not undo an admin's disabling of it.
    const keep = present.filter(
      ({ record, offers }) => record.disabled || [...offers.values()].some((offer) => offer.disabled),
    );
    const wanted = new Set([...free.map(({ capability }) => capability.name), ...keep.map(({ name }) => name)]);
    const inStep = version === this.#written && isDeepStrictEqual(new Set(present.map(({ name }) => name)), wanted);
    if (!inStep) await writeImports(parts, tenant, peer, free, { signal, keep });
    this.#written = version;
    for (const { name, record } of importsOf(parts.catalogue, tenant, peer)) {
      if (record.held === "captures")
        notes.push(
          `${name} would capture another capability's examples, so it is callable only by name until: reach accept ${name}`,
        );
    }
    return notes.map((note) => note.replaceAll(this.peer.token, "[token]")).sort();
  }

  /** Writes only what is new, so a steady peer costs the Directory nothing. */
  async #record(seen: Pick<PeerStatus, "state" | "error"> & Partial<PeerStatus>): Promise<void> {
    const { directory, log } = this.parts;
    const { tenant, name } = this.peer;
    const key = PEER_KEY.status(tenant, name);
    const before = readRecord<PeerStatus>(directory, key);
    const status =
      before?.state === seen.state
        ? { ...before, skipped: seen.skipped ?? before.skipped }
        : { skipped: before?.skipped ?? [], ...seen, since: Date.now() };
    const record = directory.get(PEER_KEY.peer(tenant, name));
    if (!record || isDeepStrictEqual(status, before)) return;
    if (before && before.state !== status.state)
      log[status.error ? "warn" : "info"]({ tenant, peer: name, cause: status.error }, `a peer is now ${status.state}`);
    await directory.write({
      expect: [{ key: PEER_KEY.peer(tenant, name), revision: record.revision }],
      put: [{ key, value: JSON.stringify(status) }],
    });
  }
}
