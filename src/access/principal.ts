import { fitsWildcard } from "../adapters/wildcard.js";
import { Refusal } from "../base/errors.js";
import type { AccessRule, Grants } from "../declarations/types.js";
import { OIDC_AGENT_PREFIX } from "./sign-in-names.js";

export const DEFAULT_TENANT = "default";
export const OPERATOR_AGENT = "operator";
/** Who `reach mcp` and Link are when they are started with no token. */
export const LOCAL_AGENTS = { mcp: "local-mcp", link: "local-link" };
export const ADMIN_ROLE = "admin";
/** An agent whose name starts so is another network. It has no rights but its exports. */
export const PEER_AGENT_PREFIX = "peer:";

/** The patterns of what one peer may list and call. */
export interface Exports {
  patterns: string[];
  /** Imports are matched by these alone. */
  reexportPatterns: string[];
}

/** A credential without its secret. It is stored with queued work, whose rights are worked out from it again. */
export type Identity = (TokenIdentity | SignInIdentity) & {
  /** The sign-in through which it came, and with which it is revoked. */
  signIn?: string;
};

interface TokenIdentity {
  token: string;
  /** It differs from the token's own only for the operator. */
  tenant: string;
}

/** Vouched for by an OIDC issuer. */
export interface SignInIdentity {
  issuer: string;
  tenant: string;
  agent: string;
  /** The claim that `agent` was made from. Absent in what 0.1.0 stored, as `displayName` is. */
  subject?: string;
  displayName?: string;
  roles: string[];
  issuedAt: number;
  expiresAt: number;
}

/** The `tokenId` of a sign-in, which carries its display name into the audit. */
export function signInTokenId({ issuer, displayName }: SignInIdentity): string {
  return displayName ? `${issuer} ${displayName}` : issuer;
}

export function splitTokenId(stored: string): { tokenId: string; displayName: string } {
  const [tokenId = "", ...words] = stored.split(" ");
  return { tokenId, displayName: words.join(" ") };
}

/** An authenticated agent, with the rights that its credential and the tenant's policy give it now. */
export interface Principal extends Grants {
  tenant: string;
  agent: string;
  admin: boolean;
  operator: boolean;
  /** An Identity as JSON text. */
  identity: string;
  tokenId: string;
  expiresAt?: number;
  /** Whom an issuer has vouched for. A token never has it, whatever its agent's name. */
  person?: { issuer: string; subject: string };
  /** The id of the sign-in that the request came with. */
  signIn?: string;
  /** An MCP client's sign-in, which is good on /mcp alone. */
  mcpOnly?: boolean;
  /** The request comes from a console tab that itself went through the issuer, and was not handed its sign-in. */
  signedInAtIssuer?: boolean;
  /** Gives the issuer's JWT, if the request came with one. It is a function so that no log or store can pick it up. */
  issuerToken?: () => string;
  /** How the names of imported capabilities start. */
  importPrefix: string;
  /** Present for a peer, and for no other agent. */
  exports?: Exports;
  /** Federation itself, which alone declares imports. */
  importer?: boolean;
  /** The tool set of an MCP request: patterns outside which it calls nothing, whatever its rights. */
  only?: string[];
}

export const NO_GRANTS: Grants = { roles: [], scopes: [], provide: [], hosts: [], approve: [] };

export function matchesAny(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => fitsWildcard(pattern, name));
}

/** `basis` names the right that allows a call; `missing` holds the flags of `reach token create` that would. */
export type Verdict = { allowed: true; basis: string } | { allowed: false; missing: string[] };

export function judgeCall(principal: Principal, name: string, rule: AccessRule): Verdict {
  if (principal.only && !matchesAny(principal.only, name)) return { allowed: false, missing: [] };
  if (principal.exports) {
    const imported = name.startsWith(principal.importPrefix);
    const pattern = principal.exports[imported ? "reexportPatterns" : "patterns"].find((one) =>
      fitsWildcard(one, name),
    );
    if (pattern === undefined) return { allowed: false, missing: imported ? ["--reexport", name] : [name] };
    return { allowed: true, basis: `export ${pattern}` };
  }
  if (principal.admin) return { allowed: true, basis: "admin" };
  const declared = rule.roles.length > 0 || rule.scope !== undefined;
  if (!declared && !rule.required) return { allowed: true, basis: "auth_required: false" };
  const role = rule.roles.find((one) => principal.roles.includes(one));
  const needed = declared ? rule.scope : name;
  const scope = needed === undefined ? undefined : principal.scopes.find((pattern) => fitsWildcard(pattern, needed));
  const missing: string[] = [];
  if (rule.roles.length > 0 && role === undefined) missing.push("--role", rule.roles[0] as string);
  if (needed !== undefined && scope === undefined) missing.push("--scope", needed);
  if (missing.length > 0) return { allowed: false, missing };
  return { allowed: true, basis: [role && `role ${role}`, scope && `scope ${scope}`].filter(Boolean).join(", ") };
}

export function mayProvide(principal: Principal, name: string): boolean {
  if (name.startsWith(principal.importPrefix)) return principal.importer === true;
  return principal.admin || matchesAny(principal.provide, name);
}

export function requireProvide(principal: Principal, name: string): void {
  if (mayProvide(principal, name)) return;
  if (!name.startsWith(principal.importPrefix)) throw denial(principal, `provide ${name}`, ["--provide", name]);
  const message = `Names that start with ${principal.importPrefix} are kept for what peers export. Give ${name} another.`;
  throw new Refusal("permission_denied", message);
}

/** A denial that names the command which would grant the right. `missing` alternates flags and their values. */
export function denial(principal: Principal, action: string, missing: string[]): Refusal {
  if (principal.only && missing.length === 0) {
    const message = `${principal.agent} may not ${action} here: it is outside the \`only\` of this MCP server's URL.`;
    return new Refusal("permission_denied", message);
  }
  const lacking = missing.map((word) => word.replace(/^--/, "")).join(" ");
  if (!holdsOwnToken(principal)) {
    const message = `${principal.agent} may not ${action}. An admin can allow it in the policy, by giving this agent: ${lacking}`;
    return new Refusal("permission_denied", message, { metadata: { missing: lacking } });
  }
  const tenant = principal.tenant === DEFAULT_TENANT ? [] : ["--tenant", principal.tenant];
  const [command, who] = principal.exports
    ? ["reach peers export", principal.agent.slice(PEER_AGENT_PREFIX.length)]
    : ["reach token create --agent", principal.agent];
  const grant = [command, ...[who, ...tenant, ...missing].map(quoteForShell)].join(" ");
  return new Refusal(
    "permission_denied",
    `${principal.agent} may not ${action}. An admin can allow it with: ${grant}`,
    {
      metadata: { missing: lacking, grant },
    },
  );
}

/**
 * Whether a new token would help. A sign-in, and a local program that was started with no token, would never use one.
 */
function holdsOwnToken({ agent, identity }: Principal): boolean {
  const signedIn = agent.startsWith(OIDC_AGENT_PREFIX) || (identity !== "" && "issuer" in JSON.parse(identity));
  return !signedIn && !Object.values(LOCAL_AGENTS).includes(agent);
}

function quoteForShell(word: string): string {
  return /^[\p{L}\p{N}_.:@+-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function requireAdmin(principal: Principal, action: string): void {
  if (!principal.admin) throw denial(principal, action, ["--role", ADMIN_ROLE]);
}

/** The agent to which a listing is limited: an admin may name any or none, and others get only their own. */
export function visibleAgent(principal: Principal, asked?: string): string | undefined {
  if (asked && asked !== principal.agent) requireAdmin(principal, "see what other agents do");
  return principal.admin ? asked || undefined : principal.agent;
}
