import { LRUCache } from "lru-cache";
import { AGENT_NAME } from "../declarations/names.js";
import type { Budget, Grants, Policy } from "../declarations/types.js";
import type { Directory, DirectoryChange } from "../stores/directory.js";
import type { OwnedBudget } from "../stores/ledger/ledger.js";
import {
  ADMIN_ROLE,
  type Exports,
  type Identity,
  NO_GRANTS,
  PEER_AGENT_PREFIX,
  type Principal,
  type SignInIdentity,
  signInTokenId,
} from "./principal.js";
import { escapeName } from "./sign-in-names.js";
import { SignInRecords } from "./sign-ins/records.js";

export interface TokenRecord {
  id: string;
  /** SHA-256 of the secret. */
  hash: string;
  tenant: string;
  agent: string;
  grants: Grants;
  operator?: boolean;
  createdAt: number;
  expiresAt?: number;
  revoked?: boolean;
  revokedAt?: number;
  /** Rotation brings `expiresAt` forward, so the lifetime that it was made with is kept here. */
  rotated?: { replacedBy: string; lifetimeMs?: number };
}

/** Where access keeps its records in the Directory. */
export const ACCESS_KEY = {
  token: (id: string): string => `token/${id}`,
  policy: (tenant: string): string => `policy/${tenant}`,
  budget: (tenant: string, agent: string, per: string): string => `budget/${tenant}/${agent}/${per}`,
  exports: (tenant: string, peer: string): string => `export/${tenant}/${peer}`,
  /** Holds the time until which the JWTs of this agent or subject count as revoked; for the empty name, everyone's. */
  signedOut: (tenant: string, name: string): string => `signed-out/${tenant}/${name}`,
  /** The same for an agent that has tokens. A subject that is spelt like it is someone else. */
  signedOutAgent: (tenant: string, agent: string): string => `signed-out/${tenant}/${agent}/agent`,
} as const;

export const DEFAULT_IMPORT_PREFIX = "external:";
export const NO_EXPORTS: Exports = { patterns: [], reexportPatterns: [] };
export const EMPTY_POLICY: Policy = { roles: {}, agents: {}, budgets: [], aliases: {}, exclusions: [], rules: [] };

export function own<Value>(record: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Tokens and policy as the mirror has them, and the rights that follow from them. */
export class Rights {
  readonly signIns = new SignInRecords();
  readonly #tokens = new Map<string, TokenRecord>();
  readonly #tokensByHash = new Map<string, TokenRecord>();
  readonly #tokenBytes = new Map<string, number>();
  readonly #signOuts = new Map<string, Set<string>>();
  readonly #policies = new Map<string, Policy>();
  readonly #setBudgets = new Map<string, OwnedBudget>();
  readonly #exports = new Map<string, Exports>();
  readonly #principals = new LRUCache<string, Principal>({ max: 20_000 });
  readonly #listeners = new Set<() => void>();

  constructor(
    private readonly directory: Directory,
    readonly importPrefix = DEFAULT_IMPORT_PREFIX,
  ) {
    directory.watch((changes) => {
      if (changes.filter((change) => this.#take(change)).length === 0) return;
      this.#principals.clear();
      for (const listener of [...this.#listeners]) listener();
    });
  }

  #take({ key, entry }: DirectoryChange): boolean {
    const [kind, name = ""] = key.split("/");
    if (kind === "sign-in") return this.signIns.take(name, entry?.value);
    if (kind === "token") {
      const before = this.#tokens.get(name);
      if (before) this.#tokensByHash.delete(before.hash);
      const token = store(this.#tokens, name, entry?.value);
      if (token) this.#tokensByHash.set(token.hash, token);
      const tenant = (token ?? before)?.tenant ?? "";
      this.#tokenBytes.set(tenant, this.tokenBytes(tenant) + bytesOf(token) - bytesOf(before));
    } else if (kind === "signed-out") {
      const keys = this.#signOuts.get(name) ?? new Set();
      this.#signOuts.set(name, keys);
      keys[entry ? "add" : "delete"](key);
    } else if (kind === "policy") store(this.#policies, name, entry?.value);
    else if (kind === "budget") store(this.#setBudgets, key, entry?.value);
    else if (kind === "export") store(this.#exports, key, entry?.value);
    else return false;
    return true;
  }

  /** Calls the listener after anyone's rights may have changed. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  tokenByHash(hash: string): TokenRecord | undefined {
    return this.#tokensByHash.get(hash);
  }

  /** One tenant's or, without one, all. */
  tokens(tenant?: string): TokenRecord[] {
    return [...this.#tokens.values()].filter((token) => tenant === undefined || token.tenant === tenant);
  }

  /** May name one several times. */
  tenants(): string[] {
    return [
      ...this.tokens().map(({ tenant }) => tenant),
      ...this.signIns.all().map(({ identity }) => identity.tenant),
      ...this.#policies.keys(),
      ...[...this.#setBudgets.keys(), ...this.#exports.keys()].map((key) => key.split("/")[1] as string),
    ];
  }

  tokenBytes(tenant: string): number {
    return this.#tokenBytes.get(tenant) ?? 0;
  }

  signOutKeys(tenant: string): ReadonlySet<string> {
    return this.#signOuts.get(tenant) ?? new Set();
  }

  policy(tenant: string): Policy {
    return this.#policies.get(tenant) ?? EMPTY_POLICY;
  }

  /** The present rights of an identity, or `undefined` if it was revoked. Expiry does not end work already accepted. */
  resolve(identity: string): Principal | undefined {
    let principal = this.#principals.get(identity);
    if (!principal) {
      principal = this.#build(identity);
      this.#principals.set(identity, principal);
    }
    return principal;
  }

  #build(identity: string): Principal | undefined {
    const who: Identity = JSON.parse(identity);
    if (who.signIn === undefined) return this.#buildFrom(who, identity);
    // The record has the roles that the issuer gave last, which queued work must follow too.
    const record = this.signIns.get(who.signIn);
    const principal = record && this.#buildFrom({ ...record.identity, tenant: who.tenant }, identity);
    if (!record || !principal) return undefined;
    const mcpOnly = record.grant?.mcpOnly;
    const tokenEnd = ("token" in who && principal.expiresAt) || Number.POSITIVE_INFINITY;
    return {
      ...principal,
      operator: principal.operator && !mcpOnly,
      expiresAt: Math.min(record.expiresAt, tokenEnd),
      signIn: record.id,
      signedInAtIssuer: record.atIssuer,
      mcpOnly,
    };
  }

  #buildFrom(who: Identity, identity: string): Principal | undefined {
    if ("issuer" in who) {
      if (this.#isSignedOut(who)) return undefined;
      return {
        ...this.withPolicy(who.tenant, who.agent, { ...NO_GRANTS, roles: who.roles }),
        identity,
        tokenId: signInTokenId(who),
        expiresAt: who.expiresAt,
        person: who.subject === undefined ? undefined : { issuer: who.issuer, subject: who.subject },
      };
    }
    const token = this.#tokens.get(who.token);
    if (!token || token.revoked || (token.tenant !== who.tenant && !token.operator)) return undefined;
    const { id: tokenId, agent, grants, operator = false, expiresAt } = token;
    return { ...this.withPolicy(who.tenant, agent, grants), operator, identity, tokenId, expiresAt };
  }

  #isSignedOut({ tenant, agent, subject, issuedAt }: SignInIdentity): boolean {
    const names = ["", agent, ...(subject ? [AGENT_NAME.test(subject) ? subject : escapeName(subject)] : [])];
    const keys = [...names.map((name) => ACCESS_KEY.signedOut(tenant, name)), ACCESS_KEY.signedOutAgent(tenant, agent)];
    return keys.some((key) => issuedAt <= Number(this.directory.get(key)?.value));
  }

  /** An agent that holds `held`, with what the tenant's policy adds. */
  withPolicy(tenant: string, agent: string, held: Grants): Principal {
    const policy = this.policy(tenant);
    const listed = own(policy.agents, agent) ?? NO_GRANTS;
    const roles = [...new Set([...held.roles, ...listed.roles])];
    const sources = [held, listed, ...roles.map((role) => own(policy.roles, role) ?? NO_GRANTS)];
    const all = (kind: Exclude<keyof Grants, "roles">): string[] => [
      ...new Set(sources.flatMap((source) => source[kind])),
    ];
    const named = { tenant, agent, operator: false, identity: "", tokenId: "", importPrefix: this.importPrefix };
    if (agent.startsWith(PEER_AGENT_PREFIX)) {
      const exports = this.#exports.get(ACCESS_KEY.exports(tenant, agent.slice(PEER_AGENT_PREFIX.length)));
      // Its roles open nothing, but rules and providers can read them.
      return { ...named, ...NO_GRANTS, roles, admin: false, exports: exports ?? NO_EXPORTS };
    }
    return {
      ...named,
      roles,
      scopes: all("scopes"),
      provide: all("provide"),
      hosts: all("hosts"),
      approve: all("approve"),
      admin: roles.includes(ADMIN_ROLE),
    };
  }

  /** The names of the peers to which a tenant exports. */
  exportedTo(tenant: string): string[] {
    const start = ACCESS_KEY.exports(tenant, "");
    return [...this.#exports.keys()].flatMap((key) => (key.startsWith(start) ? key.slice(start.length) : [])).sort();
  }

  /** An agent as each of its working tokens makes it or, if it has none, as policy alone does. */
  principalsOf(tenant: string, agent: string): Principal[] {
    const tokens = this.tokens(tenant).filter((token) => token.agent === agent && isUsable(token));
    const grants = tokens.length > 0 ? tokens.map((token) => token.grants) : [NO_GRANTS];
    return grants.map((held) => this.withPolicy(tenant, agent, held));
  }

  agents(tenant: string): string[] {
    const withTokens = this.tokens(tenant).flatMap((token) => (isUsable(token) ? token.agent : []));
    return [...new Set([...withTokens, ...Object.keys(this.policy(tenant).agents)])].sort();
  }

  /** The budgets of one agent or, for the empty name, of the tenant. One set by command replaces the policy's. */
  budgets(tenant: string, agent: string): OwnedBudget[] {
    const policy = this.policy(tenant);
    const declared: Budget[] = agent ? (own(policy.agents, agent)?.budgets ?? []) : policy.budgets;
    if (declared.length === 0 && this.#setBudgets.size === 0) return [];
    return (["day", "month"] as const).flatMap(
      (per) =>
        this.#setBudgets.get(ACCESS_KEY.budget(tenant, agent, per)) ??
        declared.filter((budget) => budget.per === per).map((budget) => ({ ...budget, agent })),
    );
  }

  allBudgets(tenant: string): OwnedBudget[] {
    const set = [...this.#setBudgets].flatMap(([key, { agent }]) => (key.startsWith(`budget/${tenant}/`) ? agent : []));
    const agents = new Set(["", ...Object.keys(this.policy(tenant).agents), ...set]);
    return [...agents].sort().flatMap((agent) => this.budgets(tenant, agent));
  }
}

export function isUsable(token: TokenRecord): boolean {
  return !token.revoked && (token.expiresAt === undefined || token.expiresAt > Date.now());
}

export function bytesOf(token: TokenRecord | undefined): number {
  return token ? Buffer.byteLength(JSON.stringify(token)) : 0;
}

function store<Value>(map: Map<string, Value>, key: string, json: string | undefined): Value | undefined {
  if (json === undefined) map.delete(key);
  else map.set(key, JSON.parse(json));
  return map.get(key);
}
