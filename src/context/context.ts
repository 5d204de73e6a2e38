import { randomBytes } from "node:crypto";
import { matchesAny, type Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { type Json, type JsonObject, parseJson } from "../base/json.js";
import type { Limits } from "../base/limits.js";
import { checkId, parseObject } from "../base/payloads.js";
import type { Ledger } from "../stores/ledger/ledger.js";
import { type Layer, MAX_LAYERS } from "../stores/ledger/snapshots.js";

const DEFAULT_TTL_MS = 24 * 3_600_000;

export interface SnapshotRequest {
  sessionId: string;
  fieldsJson: string;
  baseRef?: string;
  share: string[];
  ttlMs?: number;
}

export interface Snapshot {
  sessionId: string;
  fields: JsonObject;
}

export function overQuota(limits: Limits): Refusal {
  const message = `The tenant's queue, context and events have reached limits.tenant_stored_bytes (${limits.tenant_stored_bytes}).`;
  return new Refusal("overloaded", message, { retryAfterMs: 5000 });
}

export function noSnapshot(reason: "not_found" | "invalid_request", field: string): Refusal {
  const message = "has expired, or is not a snapshot of this agent and session";
  return new Refusal(reason, `${field} ${message}. Store the context again.`, { fields: [{ field, message }] });
}

/** Immutable, layered snapshots. A field is shared only if the layer that last set it shares it. */
export class Contexts {
  constructor(
    private readonly ledger: Ledger,
    private readonly limits: Limits,
  ) {}

  async put({ tenant, agent }: Principal, request: SnapshotRequest): Promise<{ ref: string; expiresAt: number }> {
    const { limits } = this;
    checkId("session_id", request.sessionId);
    parseObject("the context", request.fieldsJson, limits);
    const ref = `ctx_${randomBytes(16).toString("hex")}`;
    const stored = await this.ledger.putSnapshot({
      ...request,
      ref,
      tenant,
      owner: agent,
      ttlMs: request.ttlMs ?? DEFAULT_TTL_MS,
      limits: { snapshotBytes: limits.payload_bytes, tenantBytes: limits.tenant_stored_bytes },
    });
    if (typeof stored === "number") return { ref, expiresAt: stored };
    if (stored === "no_base") throw noSnapshot("not_found", "base_ref");
    if (stored === "over_quota") throw overQuota(limits);
    const limit =
      stored === "too_deep"
        ? `${MAX_LAYERS} layers`
        : `limits.payload_bytes (${limits.payload_bytes}) in all its layers`;
    throw new Refusal("too_large", `A snapshot may have ${limit}. Store one with no base_ref.`);
  }

  async readOwn({ tenant, agent }: Principal, ref: string): Promise<Snapshot> {
    const snapshot = await this.ledger.readSnapshot({ tenant, ref });
    if (snapshot?.owner !== agent) throw noSnapshot("not_found", "context_ref");
    return { sessionId: snapshot.sessionId, fields: merge(snapshot.layers, () => true) };
  }

  /** The fields that the owner shares and an offer lists; `undefined` once the snapshot has expired. */
  async readShared(tenant: string, ref: string, listed: string[]): Promise<Snapshot | undefined> {
    const snapshot = await this.ledger.readSnapshot({ tenant, ref });
    const readable = (field: string, share: string[]): boolean => listed.includes(field) && matchesAny(share, field);
    return snapshot && { sessionId: snapshot.sessionId, fields: merge(snapshot.layers, readable) };
  }
}

function merge(layers: Layer[], readable: (field: string, share: string[]) => boolean): JsonObject {
  const fields = new Map<string, Json>();
  for (const layer of layers) {
    const share: string[] = JSON.parse(layer.share);
    for (const [field, value] of Object.entries(parseJson(layer.fields) as JsonObject)) {
      if (readable(field, share)) fields.set(field, value);
      else fields.delete(field);
    }
  }
  return Object.fromEntries(fields);
}
