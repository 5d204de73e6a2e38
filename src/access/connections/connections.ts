import { LRUCache } from "lru-cache";
import type { Credentials } from "../../adapters/credentials.js";
import type { HttpClient } from "../../adapters/http/client.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import type { Secret } from "../../adapters/secret.js";
import { messageOf, Refusal } from "../../base/errors.js";
import { Wakeup } from "../../base/signals.js";
import type { Logger } from "../../telemetry/log.js";
import type { Audit } from "../audit.js";
import type { Principal } from "../principal.js";
import type { Rights } from "../rights.js";
import { connectUrl } from "./addresses.js";
import { AuthorizationServers } from "./authorization-servers.js";
import { ConnectionSecret } from "./connection-secret.js";
import { isRemoved, ownerIdOf } from "./owner.js";
import {
  type Connection,
  isLive,
  isRenewable,
  newRecord,
  OwnedRecords,
  type SealedStore,
  type Started,
  type Stored,
} from "./records.js";
import { needsRenewal, Renewer } from "./renewer.js";

const DAY_MS = 86_400_000;
/** A caller that brings a new JWT to every call does not cause a write for each. */
const NEWER_JWT_MS = 60_000;

export interface ConnectionsParts {
  directory: SealedStore;
  rights: Rights;
  credentials: Credentials;
  audit: Audit;
  log: Logger;
  http: HttpClient;
  publicUrl: () => string;
  halted: AbortSignal;
}

/** Callers' own keys and tokens, as calls use them. `connect.ts` makes them. */
export class Connections {
  readonly records: OwnedRecords<Connection>;
  readonly started: OwnedRecords<Started>;
  readonly servers: AuthorizationServers;
  readonly renewer: Renewer;
  readonly #secrets = new LRUCache<string, ConnectionSecret>({ max: 5000 });

  constructor(private readonly parts: ConnectionsParts) {
    const { directory, http, publicUrl, halted } = parts;
    this.records = new OwnedRecords(directory, "made");
    this.started = new OwnedRecords(directory, "started");
    this.servers = new AuthorizationServers(http, publicUrl, () => [...this.records.all(), ...this.started.all()]);
    const { contextOf, findClient } = this.servers;
    const onEnded = (connection: Connection, why: string): Promise<void> =>
      this.auditEnd(connection, `the authorization server answered ${why}`);
    this.renewer = new Renewer({ records: this.records, contextOf, findClient, onEnded, halted });
  }

  isUsable(connection: Connection): boolean {
    const { credentials, rights } = this.parts;
    return (
      credentials.personal.get(connection.credential)?.binding === connection.binding &&
      (isLive(connection.sent) || isRenewable(connection)) &&
      !isRemoved(rights, connection.identity)
    );
  }

  #find(principal: Principal, name: string): Stored<Connection> | undefined {
    const stored = this.records.get(this.records.keyOf(ownerIdOf(principal), name));
    return stored?.value.tenant === principal.tenant && this.isUsable(stored.value) ? stored : undefined;
  }

  /**
   * Whether a call can be made with the credential. With `renews`, a token that is due is renewed first, so that a
   * connection which its server has ended leads to a refusal and not to a failed call.
   */
  async has(principal: Principal, credential: PersonalCredential, renews: boolean): Promise<boolean> {
    await this.#takeIssuerToken(principal, credential);
    const stored = await this.#findAnywhere(principal, credential.name);
    if (!stored || !renews || !needsRenewal(stored.value)) return stored !== undefined;
    await this.renewer.renew(credential, stored.key).catch(() => {});
    return this.#find(principal, credential.name) !== undefined;
  }

  async #findAnywhere(principal: Principal, name: string): Promise<Stored<Connection> | undefined> {
    // It may have been made on another replica a moment ago.
    if (!this.#find(principal, name)) await this.parts.directory.catchUp();
    return this.#find(principal, name);
  }

  /** A caller who brings the issuer's own JWT needs no link. It is kept, since a queued call may run on any replica. */
  async #takeIssuerToken(principal: Principal, credential: PersonalCredential): Promise<void> {
    const { setting, name } = credential;
    const { issuerToken, person, expiresAt = 0 } = principal;
    if (setting.type !== "token_exchange" || !issuerToken || person?.issuer !== setting.issuer) return;
    const subject = { value: issuerToken(), expiresAt };
    const stored = await this.#findAnywhere(principal, name);
    if (!stored) {
      const unusable = this.records.get(this.records.keyOf(ownerIdOf(principal), name));
      const made = { ...newRecord(principal, credential), subject, usedAt: Date.now() };
      if (await this.records.add(made, unusable?.revision ?? 0))
        await this.parts.audit(principal, { action: "connection.create", subject: name, basis: "the caller's JWT" });
      return;
    }
    const { refreshToken, renewal, failure, subject: kept } = stored.value;
    if (refreshToken !== undefined || renewal !== undefined || kept?.value === subject.value) return;
    if (failure || !isLive(kept) || expiresAt > (kept.expiresAt ?? 0) + NEWER_JWT_MS)
      await this.records.replace(stored, { ...stored.value, subject, failure: undefined });
  }

  /** What to send for a call. Throws `connection_required`, or an Error if its token cannot be renewed now. */
  async open(credential: PersonalCredential, identity: string | undefined): Promise<Secret> {
    const { name, setting } = credential;
    const principal = identity === undefined ? undefined : this.parts.rights.resolve(identity);
    if (!principal)
      throw new Refusal("permission_denied", `The credential "${name}" is personal, and there is no caller.`);
    let stored: Stored<Connection> | undefined;
    try {
      stored = await this.#findAnywhere(principal, name);
      if (stored && needsRenewal(stored.value)) {
        await this.renewer.renew(credential, stored.key);
        stored = this.#find(principal, name);
      }
    } catch (error) {
      // A Refusal would end the call permanently, but a store's outage is temporary.
      if (!isLive(stored?.value.sent)) throw new Error(messageOf(error));
    }
    if (!stored) throw this.refusal(principal, name);
    const { key, value: connection } = stored;
    if (!isLive(connection.sent)) throw new Error(connection.failure?.message ?? "its token has expired");
    if (Date.now() - connection.usedAt > DAY_MS) {
      connection.usedAt = Date.now();
      if (!connection.renewal) this.records.replace(stored, connection).catch(() => {});
    }
    const secret =
      this.#secrets.get(connection.id) ??
      new ConnectionSecret(connection.id, setting, async (value) => {
        await this.#expire(key, value).catch(() => {});
        return `If this goes on, connect your account again at ${connectUrl(this.parts.publicUrl(), principal, name)}`;
      });
    this.#secrets.set(connection.id, secret);
    return secret.use(connection.sent.value);
  }

  /** After a 401, the next call renews the token or asks for a new connection. A key is kept: its owner may have no copy. */
  async #expire(key: string, value: string): Promise<void> {
    const stored = this.records.get(key);
    if (!stored?.value.client || stored.value.renewal || stored.value.sent?.value !== value) return;
    await this.records.replace(stored, { ...stored.value, sent: { value, renewAt: 0, expiresAt: 0 } });
  }

  /** Resolves once the principal has the connection, the time is up or the signal aborts. */
  async awaitConnection(principal: Principal, name: string, waitMs: number, signal: AbortSignal): Promise<void> {
    const until = performance.now() + waitMs;
    const wakeup = new Wakeup();
    const unlisten = this.records.changes.on(this.records.keyOf(ownerIdOf(principal), name), wakeup.trigger);
    try {
      while (!this.#find(principal, name) && (await wakeup.wait(until - performance.now(), signal)));
    } finally {
      unlisten();
    }
  }

  refusal(principal: Principal, name: string): Refusal {
    if (principal.exports)
      return new Refusal("permission_denied", `The credential "${name}" is personal, so a peer cannot call with it.`);
    const url = connectUrl(this.parts.publicUrl(), principal, name);
    return new Refusal("connection_required", `This needs your own account at ${name}. To connect it, open ${url}`, {
      metadata: { credential: name, connect_url: url },
    });
  }

  /** Deletes a connection however it is renewed meanwhile. False if it was gone already. */
  async delete({ key, value: { id } }: Stored<Connection>): Promise<boolean> {
    for (let stored = this.records.get(key); stored?.value.id === id; stored = this.records.get(key)) {
      if (!(await this.records.replace(stored, undefined))) continue;
      this.#secrets.delete(id);
      const { credential: name, binding } = stored.value;
      const credential = this.parts.credentials.personal.get(name);
      if (credential?.binding === binding) {
        await this.servers
          .revoke(credential, stored.value)
          .catch((error) => this.parts.log.warn({ credential: name }, `A token was not revoked: ${messageOf(error)}`));
      }
      return true;
    }
    return false;
  }

  /** Records the end of a connection that nobody asked to end. */
  auditEnd({ tenant, agent, credential }: Connection, basis: string): Promise<void> {
    const [owner] = this.parts.rights.principalsOf(tenant, agent);
    return this.parts.audit(owner as Principal, { action: "connection.end", subject: credential, basis });
  }
}
