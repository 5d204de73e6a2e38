import { hash, randomUUID } from "node:crypto";
import type { OauthClient } from "../../adapters/oauth-client/client.js";
import type { Authorization, Tokens } from "../../adapters/oauth-client/grants.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import { Refusal } from "../../base/errors.js";
import { Signals } from "../../base/signals.js";
import type { Directory } from "../../stores/directory.js";
import { CONNECTION_SECRETS } from "../../stores/sealing/secrets.js";
import { type Principal, splitTokenId } from "../principal.js";
import { lastingIdentityOf, ownerIdOf } from "./owner.js";

/** A key or a token, with the times after which it should be replaced and no longer works. */
export interface Expiring {
  value: string;
  renewAt?: number;
  expiresAt?: number;
}

interface Owned {
  /** Random, which also keeps the digest of a sealed record from confirming a guess at a weak key. */
  id: string;
  tenant: string;
  credential: string;
  binding: string;
  ownerId: string;
  /** From `lastingIdentityOf`. */
  identity: string;
  agent: string;
  displayName: string;
  createdAt: number;
}

export interface Connection extends Owned {
  /** What is sent to the upstream. Absent until the first exchange. */
  sent?: Expiring;
  /** For token exchange: the issuer's token, which is traded for `sent`. */
  subject?: Expiring;
  /** Renews `subject` for token exchange, and otherwise `sent`. */
  refreshToken?: string;
  client?: OauthClient;
  /** Kept to within a day. */
  usedAt: number;
  /** Names the renewal that some replica has under way. */
  renewal?: string;
  /** The last renewal, if it failed in a way that may pass. */
  failure?: { at: number; message: string };
}

/** An authorization for which the browser has yet to come back. */
export interface Started extends Owned, Authorization {
  client: OauthClient;
}

export interface Stored<Value> {
  key: string;
  value: Value;
  revision: number;
  /** When this replica first saw the revision, on its monotonic clock. */
  seenAt: number;
}

export type SealedStore = Directory & { getSecret: Directory["get"] };

/** Every replica holds them all in memory. */
const MOST_IN_TENANT = 50_000;
const RENEW_EARLY_MS = 60_000;

export function expiring({ accessToken: value, lifetimeMs }: Tokens, askedAt: number): Expiring {
  if (lifetimeMs === undefined) return { value };
  const expiresAt = askedAt + lifetimeMs;
  return { value, expiresAt, renewAt: expiresAt - Math.min(RENEW_EARLY_MS, lifetimeMs / 2) };
}

export function isLive(token: Expiring | undefined): token is Expiring {
  return token !== undefined && (token.expiresAt === undefined || Date.now() < token.expiresAt);
}

export function isDue(token: Expiring | undefined): boolean {
  return token === undefined || (token.renewAt !== undefined && Date.now() >= token.renewAt);
}

export function isRenewable({ refreshToken, subject }: Connection): boolean {
  return refreshToken !== undefined || isLive(subject);
}

export function newRecord(principal: Principal, { name, binding }: PersonalCredential): Owned {
  return {
    id: `con_${randomUUID().replaceAll("-", "")}`,
    tenant: principal.tenant,
    credential: name,
    binding,
    ownerId: ownerIdOf(principal),
    identity: lastingIdentityOf(principal),
    agent: principal.agent,
    displayName: splitTokenId(principal.tokenId).displayName,
    createdAt: Date.now(),
  };
}

/** Sealed records in the Directory, of which an owner has at most one for each credential. */
export class OwnedRecords<Value extends Owned> {
  readonly changes = new Signals();
  readonly #stored = new Map<string, Stored<Value>>();
  readonly #prefix: string;

  constructor(
    private readonly directory: SealedStore,
    kind: string,
  ) {
    this.#prefix = `${CONNECTION_SECRETS}${kind}/`;
    directory.watch((changes) => {
      for (const { key, entry } of changes) {
        if (!key.startsWith(this.#prefix)) continue;
        if (!entry) this.#stored.delete(key);
        else {
          const { value, revision } = entry;
          this.#stored.set(key, { key, value: JSON.parse(value), revision, seenAt: performance.now() });
        }
        this.changes.emitAll([key]);
      }
    });
  }

  keyOf(ownerId: string, credential: string): string {
    return `${this.#prefix}${ownerId}/${hash("sha256", credential).slice(0, 16)}`;
  }

  get(key: string): Stored<Value> | undefined {
    return this.directory.getSecret(key) && this.#stored.get(key);
  }

  all(): Stored<Value>[] {
    return [...this.#stored.values()];
  }

  /** Stores a new record in place of its owner's last for the credential: any, or only that of the given revision. */
  async add(value: Value, revision?: number): Promise<boolean> {
    const key = this.keyOf(value.ownerId, value.credential);
    const mayBeFull = !this.#stored.has(key) && this.#stored.size >= MOST_IN_TENANT;
    if (mayBeFull && this.all().filter((one) => one.value.tenant === value.tenant).length >= MOST_IN_TENANT)
      throw new Refusal("too_large", `The tenant has ${MOST_IN_TENANT} connections, which is the most it can have.`);
    const expect = revision === undefined ? [] : [{ key, revision }];
    return this.directory.write({ expect, put: [{ key, value: JSON.stringify(value) }] });
  }

  /** False if the record has changed since it was read. With no value, it is deleted. */
  replace({ key, revision }: Pick<Stored<Value>, "key" | "revision">, value: Value | undefined): Promise<boolean> {
    const change = value ? { put: [{ key, value: JSON.stringify(value) }] } : { delete: [key] };
    return this.directory.write({ expect: [{ key, revision }], ...change });
  }
}
