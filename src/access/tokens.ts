import { randomBytes } from "node:crypto";
import { hostsCover, isHostPattern } from "../adapters/host-patterns.js";
import { Refusal } from "../base/errors.js";
import { AGENT_NAME } from "../declarations/names.js";
import type { Grants } from "../declarations/types.js";
import type { Directory } from "../stores/directory.js";
import type { Audit } from "./audit.js";
import { hashSecret } from "./authenticator.js";
import {
  ADMIN_ROLE,
  DEFAULT_TENANT,
  denial,
  NO_GRANTS,
  OPERATOR_AGENT,
  PEER_AGENT_PREFIX,
  type Principal,
  requireAdmin,
} from "./principal.js";
import { ACCESS_KEY, bytesOf, isUsable, type Rights, type TokenRecord } from "./rights.js";
import { accessSettings } from "./settings.js";
import { escapeName, OIDC_AGENT_PREFIX } from "./sign-in-names.js";
import { signOut } from "./sign-outs.js";
import { deleteTokens } from "./token-collection.js";

export interface IssuedToken {
  secret: string;
  token: TokenRecord;
}

export function newSecret(): string {
  return `reach_${randomBytes(32).toString("base64url")}`;
}

export function checkName(what: string, name: string): void {
  if (!AGENT_NAME.test(name)) {
    const escaped = escapeName(name);
    const hint = name.startsWith(OIDC_AGENT_PREFIX) && AGENT_NAME.test(escaped) ? ` (did you mean ${escaped}?)` : "";
    throw new Refusal("invalid_request", `${what} must be a name of letters, digits and _ . : @ + -${hint}`);
  }
}

/** Nobody may pass on a host that they could not name themselves. */
export function checkHostGrants(principal: Principal, hosts: string[]): void {
  for (const host of hosts) {
    if (!isHostPattern(host))
      throw new Refusal("invalid_request", `"${host}" is not a host pattern, such as tools.internal:8080.`);
    if (!hostsCover(principal.hosts, host))
      throw denial(principal, `grant the host ${host}`, ["--role", ADMIN_ROLE, "--host", host]);
  }
}

/** What an admin of its tenant may do with a token. */
export function actionsOn(principal: Principal, token: TokenRecord): { mayRotate: boolean; mayRevoke: boolean } {
  return {
    mayRotate:
      isUsable(token) && !token.operator && token.grants.hosts.every((host) => hostsCover(principal.hosts, host)),
    mayRevoke: !token.revoked && (!token.operator || principal.operator),
  };
}

export class Tokens {
  /** For each tenant, the bytes of the tokens that are being written. */
  readonly #arriving = new Map<string, number>();

  constructor(
    private readonly directory: Directory,
    private readonly rights: Rights,
    private readonly audit: Audit,
    private readonly tenantBytes: number = accessSettings.parse({}).tenant_token_bytes,
  ) {}

  /** True for exactly one start of one replica: the one that makes the first token, if none is configured. */
  claimFirstStart(): Promise<boolean> {
    return this.directory.write({
      expect: [{ key: "started", revision: 0 }],
      put: [{ key: "started", value: "true" }],
    });
  }

  /** Makes `secret` the one operator token. False if it has been revoked, which no restart undoes. */
  async installOperator(secret: string): Promise<boolean> {
    await this.claimFirstStart();
    const grants = { ...NO_GRANTS, roles: [ADMIN_ROLE], hosts: ["*"] };
    const token = recordFor(secret, { tenant: DEFAULT_TENANT, agent: OPERATOR_AGENT, grants, operator: true });
    const key = ACCESS_KEY.token(token.id);
    await this.directory.write({ expect: [{ key, revision: 0 }], put: [{ key, value: JSON.stringify(token) }] });
    if (this.rights.tokenByHash(token.hash)?.revoked) return false;
    const replaced = this.rights.tokens(DEFAULT_TENANT).filter(({ operator, id }) => operator && id !== token.id);
    for (const { id, revoked } of replaced)
      if (!revoked) await this.directory.write({ delete: [ACCESS_KEY.token(id)] });
    return true;
  }

  async create(
    principal: Principal,
    {
      agent,
      tenant = principal.tenant,
      grants,
      ttlMs,
    }: { agent: string; tenant?: string; grants: Grants; ttlMs?: number },
  ): Promise<IssuedToken> {
    requireAdmin(principal, "create tokens");
    checkName("The agent", agent);
    checkName("The tenant", tenant);
    if (tenant !== principal.tenant && !principal.operator) {
      throw new Refusal("permission_denied", "Only the operator may create a token in another tenant.");
    }
    if (agent === OPERATOR_AGENT) throw new Refusal("invalid_request", `The name ${OPERATOR_AGENT} is reserved.`);
    if (agent.startsWith(OIDC_AGENT_PREFIX)) {
      const message = `Names that start with ${OIDC_AGENT_PREFIX} are kept for sign-ins. Give such an agent its rights in the policy.`;
      throw new Refusal("invalid_request", message);
    }
    if (agent.startsWith(PEER_AGENT_PREFIX) && Object.values(grants).some((list: string[]) => list.length > 0)) {
      throw new Refusal(
        "invalid_request",
        `${agent} names a peer, whose only rights come from \`reach peers export\`.`,
      );
    }
    if (
      Object.values(grants).some(
        (list: string[]) => list.length > 500 || list.some((item) => !/^[^\p{C}]{1,256}$/u.test(item)),
      )
    ) {
      throw new Refusal(
        "invalid_request",
        "A token takes up to 500 rights of each kind, each of 1 to 256 printable characters.",
      );
    }
    checkHostGrants(principal, grants.hosts);
    const secret = newSecret();
    const token = recordFor(secret, {
      tenant,
      agent,
      grants,
      expiresAt: ttlMs === undefined ? undefined : Date.now() + ttlMs,
    });
    await this.#store(token);
    const given = Object.entries(grants).flatMap(([kind, list]) =>
      list.length > 0 ? `${kind} ${list.join(",")}` : [],
    );
    await this.audit(
      { ...principal, tenant },
      { action: "token.create", subject: agent, basis: [token.id, ...given].join("; ") },
    );
    return { secret, token };
  }

  async rotate(principal: Principal, id: string, overlapMs: number): Promise<IssuedToken> {
    const old = (await this.list(principal)).find((token) => token.id === id && isUsable(token));
    if (!old) throw new Refusal("not_found", `No working token has the id ${id}; \`reach token list\` shows them.`);
    if (old.operator) {
      throw new Refusal(
        "invalid_request",
        "To change the operator's token, set REACH_ADMIN_TOKEN or delete admin.token, and restart.",
      );
    }
    const ttlMs = lifetimeOf(old);
    const issued = await this.create(principal, { agent: old.agent, grants: old.grants, ttlMs });
    await this.#update(id, (token) => ({
      expiresAt: Math.min(token.expiresAt ?? Number.MAX_SAFE_INTEGER, Date.now() + overlapMs),
      rotated: { replacedBy: issued.token.id, lifetimeMs: ttlMs },
    }));
    await this.audit(principal, { action: "token.rotate", subject: old.agent, basis: `${id} to ${issued.token.id}` });
    return issued;
  }

  async revoke(principal: Principal, which: { agent: string } | { id: string }): Promise<string[]> {
    const all = await this.list(principal);
    const tokens = all.filter((token) => ("id" in which ? token.id === which.id : token.agent === which.agent));
    if ("id" in which && tokens.length === 0) throw new Refusal("not_found", `No token has the id ${which.id}.`);
    if (tokens.some((token) => token.operator) && !principal.operator) {
      throw new Refusal("permission_denied", "Only the operator may revoke the operator's token.");
    }
    if ("agent" in which) {
      if (!which.agent) throw new Refusal("invalid_request", "Name the agent, or the subject of a sign-in.");
      // A subject may hold anything, even the slash that parts a key.
      const name = AGENT_NAME.test(which.agent) ? which.agent : escapeName(which.agent);
      const key = (tokens.length > 0 ? ACCESS_KEY.signedOutAgent : ACCESS_KEY.signedOut)(principal.tenant, name);
      await signOut(this.directory, this.rights, { tenant: principal.tenant, key, tenantBytes: this.tenantBytes });
    }
    const ids = tokens.flatMap((token) => (token.revoked ? [] : token.id));
    for (const id of ids) await this.#update(id, () => ({ revoked: true, revokedAt: Date.now() }));
    const subject = "agent" in which ? which.agent : (tokens[0]?.agent as string);
    await this.audit(principal, { action: "token.revoke", subject, basis: ids.join(", ") });
    return ids;
  }

  async list(principal: Principal): Promise<TokenRecord[]> {
    requireAdmin(principal, "manage tokens");
    await this.directory.catchUp();
    return this.rights.tokens(principal.tenant).sort((a, b) => a.createdAt - b.createdAt);
  }

  async #store(token: TokenRecord): Promise<void> {
    const { tenant } = token;
    const arrive = (bytes: number): unknown => this.#arriving.set(tenant, (this.#arriving.get(tenant) ?? 0) + bytes);
    const total = (): number => this.rights.tokenBytes(tenant) + (this.#arriving.get(tenant) ?? 0) + bytesOf(token);
    if (total() > this.tenantBytes) {
      const revoked = this.rights.tokens(tenant).filter((one) => one.revoked);
      await deleteTokens(this.directory, revoked);
    }
    if (total() > this.tenantBytes) {
      throw new Refusal(
        "too_large",
        `With this one, the tenant's tokens would take ${total()} bytes, which exceeds access.tenant_token_bytes ` +
          `(${this.tenantBytes}). Revoke those that are unused or have expired.`,
      );
    }
    arrive(bytesOf(token));
    await this.directory
      .write({ put: [{ key: ACCESS_KEY.token(token.id), value: JSON.stringify(token) }] })
      .finally(() => arrive(-bytesOf(token)));
  }

  async #update(id: string, change: (token: TokenRecord) => Partial<TokenRecord>): Promise<void> {
    const key = ACCESS_KEY.token(id);
    for (let entry = this.directory.get(key); entry; entry = this.directory.get(key)) {
      const token: TokenRecord = JSON.parse(entry.value);
      const value = JSON.stringify({ ...token, ...change(token) });
      if (await this.directory.write({ expect: [{ key, revision: entry.revision }], put: [{ key, value }] })) return;
    }
  }
}

function lifetimeOf({ rotated, createdAt, expiresAt }: TokenRecord): number | undefined {
  if (rotated) return rotated.lifetimeMs;
  return expiresAt === undefined ? undefined : expiresAt - createdAt;
}

function recordFor(secret: string, fields: Omit<TokenRecord, "id" | "hash" | "createdAt">): TokenRecord {
  const hash = hashSecret(secret);
  return { id: `tok_${hashSecret(hash).slice(0, 16)}`, hash, createdAt: Date.now(), ...fields };
}
