import { randomBytes } from "node:crypto";
import type { Masker } from "../access/masks/masker.js";
import { maskerFor, maskerOf } from "../access/masks/masks.js";
import { matchesAny, type Principal } from "../access/principal.js";
import type { Rights } from "../access/rights.js";
import { Refusal } from "../base/errors.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  mostKeys,
  parseOutline,
  setMember,
  stringifyJson,
} from "../base/json.js";
import type { Limits } from "../base/limits.js";
import { checkId, checkSize, readOrRefuse } from "../base/payloads.js";
import { type ContextStore, type Layer, MAX_LAYERS } from "../stores/ledger/ledger.js";

const DAY_MS = 24 * 3_600_000;
/** Even the deepest stack of layers this small is quick to read, so they are stored without counting their base. */
const FEW_FIELDS = 64;

export interface SnapshotRequest {
  sessionId: string;
  fieldsJson: string;
  /** From `subjectKey`. */
  subject?: string;
  baseRef?: string;
  share: string[];
  ttlMs?: number;
}

export interface Snapshot {
  sessionId: string;
  fields: JsonObject;
}

/** Some fields of a snapshot, with what leads an erasure to them. */
export interface SharedContext extends Snapshot {
  owner: string;
  /** Those of its layers, from `subjectKey`. */
  subjects: string[];
}

export function overQuota(limits: Limits, agent: string): Refusal {
  const message =
    `${agent}'s queued calls, context and events have reached its share of limits.tenant_stored_bytes ` +
    `(${limits.tenant_stored_bytes}). Delete context that it does not need; \`reach storage list\` shows what it stores.`;
  return new Refusal("overloaded", message, { retryAfterMs: 5000 });
}

export function noSnapshot(reason: "not_found" | "invalid_request", field: string): Refusal {
  const message = "has expired, or is not a snapshot of this agent and session";
  return new Refusal(reason, `${field} ${message}. Store the context again.`, { fields: [{ field, message }] });
}

/** Immutable, layered snapshots. A field is shared only if the layer that last set it shares it. */
export class Contexts {
  constructor(
    private readonly ledger: ContextStore,
    private readonly limits: Limits,
    private readonly rights: Rights,
  ) {}

  async put({ tenant, agent }: Principal, request: SnapshotRequest): Promise<{ ref: string; expiresAt: number }> {
    const { limits } = this;
    checkId("session_id", request.sessionId);
    if ((request.ttlMs ?? 0) > limits.context_days * DAY_MS) {
      const message = `must be at most ${limits.context_days} days, which is limits.context_days`;
      throw new Refusal("invalid_request", `expires_in ${message}.`, { fields: [{ field: "expires_in", message }] });
    }
    let fields = countFields(request.fieldsJson, limits);
    if (request.baseRef !== undefined && fields > FEW_FIELDS) {
      const base = await this.ledger.readSnapshot({ tenant, ref: request.baseRef });
      for (const layer of base?.owner === agent ? base.layers : []) fields += Object.keys(fieldsOf(layer)).length;
    }
    if (fields > mostKeys(limits.json_values)) {
      const most = `${mostKeys(limits.json_values)} fields in all its layers, which is a tenth of limits.json_values`;
      throw new Refusal("too_large", `A snapshot may have ${most}. Put several values inside one field.`);
    }
    const ref = `ctx_${randomBytes(16).toString("hex")}`;
    const stored = await this.ledger.putSnapshot({
      ...request,
      ref,
      tenant,
      owner: agent,
      ttlMs: request.ttlMs ?? DAY_MS,
      limits: { snapshotBytes: limits.payload_bytes, tenantBytes: limits.tenant_stored_bytes },
    });
    if (typeof stored === "number") return { ref, expiresAt: stored };
    if (stored === "no_base") throw noSnapshot("not_found", "base_ref");
    if (stored === "over_quota") throw overQuota(limits, agent);
    const limit =
      stored === "too_deep"
        ? `${MAX_LAYERS} layers`
        : `limits.payload_bytes (${limits.payload_bytes}) in all its layers`;
    throw new Refusal("too_large", `A snapshot may have ${limit}. Store one with no base_ref.`);
  }

  /** Says whether the agent had the snapshot. */
  delete({ tenant, agent }: Principal, ref: string): Promise<boolean> {
    checkId("context_ref", ref);
    return this.ledger.endSnapshot({ tenant, owner: agent, ref });
  }

  /** Deletes an agent's snapshots, of one session or of all, and says how many there were. */
  async deleteAll({ tenant, agent }: { tenant: string; agent: string }, sessionId?: string): Promise<number> {
    if (sessionId !== undefined) checkId("session_id", sessionId);
    let total = 0;
    for (let deleted = -1; deleted !== 0; total += deleted)
      deleted = await this.ledger.deleteSnapshotsOf({ tenant, owner: agent, sessionId });
    return total;
  }

  /** A snapshot belongs to no capability, so every mask applies to it. */
  async readOwn(owner: Principal, ref: string): Promise<Snapshot> {
    const { tenant, agent } = owner;
    const snapshot = await this.ledger.readSnapshot({ tenant, ref });
    if (snapshot?.owner !== agent) throw noSnapshot("not_found", "context_ref");
    return masked(
      maskerOf(this.rights, owner),
      snapshot.sessionId,
      merge(snapshot.layers, () => true),
    );
  }

  /** The fields that the owner shares and an offer lists; `undefined` once the snapshot has expired. */
  async readShared(
    tenant: string,
    ref: string,
    listed: string[],
    { capability, provider }: { capability: string; provider: string },
  ): Promise<Snapshot | undefined> {
    if (listed.length === 0) {
      const head = await this.ledger.findSnapshot({ tenant, ref });
      return head && { sessionId: head.sessionId, fields: {} };
    }
    const shared = await this.readSharedUnmasked(tenant, ref, listed);
    return shared && masked(this.#maskerOfProvider(tenant, capability, provider), shared.sessionId, shared.fields);
  }

  /** As `readShared`, for what is stored and then masked for each reader. */
  async readSharedUnmasked(tenant: string, ref: string, listed: string[]): Promise<SharedContext | undefined> {
    const snapshot = await this.ledger.readSnapshot({ tenant, ref });
    if (!snapshot) return undefined;
    const { owner, sessionId, layers } = snapshot;
    const fields = merge(layers, (field, share) => listed.includes(field) && matchesAny(share, field));
    return { owner, sessionId, fields, subjects: [...new Set(layers.flatMap(({ subject }) => subject ?? []))] };
  }

  /** Any of a provider's tokens may receive the call, so only the roles that all of them have count. */
  #maskerOfProvider(tenant: string, capability: string, provider: string): Masker | undefined {
    const policy = this.rights.policy(tenant);
    if (!maskerFor(policy, [], capability)) return undefined;
    const held = this.rights.principalsOf(tenant, provider).map(({ roles }) => roles);
    return maskerFor(
      policy,
      held.reduce((common, roles) => common.filter((role) => roles.includes(role))),
      capability,
    );
  }
}

function masked(masker: Masker | undefined, sessionId: string, fields: JsonObject): Snapshot {
  if (!masker) return { sessionId, fields };
  return { sessionId, fields: parseOutline(masker.json(stringifyJson(fields)), { keepsText }) as JsonObject };
}

/** Reach never looks inside a field, so its lists and objects stay text. */
const keepsText = (depth: number): boolean => depth > 0;

function fieldsOf(layer: Layer): JsonObject {
  return parseOutline(layer.fields, { keepsText }) as JsonObject;
}

/** Throws unless the text can be a layer. */
function countFields(text: string, limits: Limits): number {
  checkSize("the context", text, limits);
  const options = { depth: limits.json_depth, values: limits.json_values, refusesDuplicates: true, keepsText };
  const fields = readOrRefuse("the context", () => parseOutline(text, options));
  if (!isJsonObject(fields)) throw new Refusal("invalid_request", "Expected a JSON object in the context.");
  return Object.keys(fields).length;
}

function merge(layers: Layer[], readable: (field: string, share: string[]) => boolean): JsonObject {
  const merged: JsonObject = {};
  for (const layer of layers) {
    const share: string[] = JSON.parse(layer.share);
    const fields = fieldsOf(layer);
    for (const field of Object.keys(fields)) {
      if (readable(field, share)) setMember(merged, field, fields[field] as Json);
      else delete merged[field];
    }
  }
  return merged;
}
