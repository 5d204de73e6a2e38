import { fitsWildcard } from "../adapters/wildcard.js";
import { Refusal } from "../base/errors.js";
import type { AccessRule, Grants } from "../declarations/types.js";

export const DEFAULT_TENANT = "default";
export const OPERATOR_AGENT = "operator";
export const ADMIN_ROLE = "admin";

/** A credential without its secret. It is stored with queued work, whose rights are worked out from it again. */
export type Identity =
  /** `tenant` differs from the token's own only for the operator. */
  | { token: string; tenant: string }
  /** Vouched for by an OIDC issuer. */
  | { issuer: string; tenant: string; agent: string; roles: string[]; issuedAt: number };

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
}

export const NO_GRANTS: Grants = { roles: [], scopes: [], provide: [], hosts: [], approve: [] };

export function matchesAny(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => fitsWildcard(pattern, name));
}

/** `basis` names the right that allows a call; `missing` holds the flags of `reach token create` that would. */
export type Verdict = { allowed: true; basis: string } | { allowed: false; missing: string[] };

export function judgeCall(principal: Principal, name: string, rule: AccessRule): Verdict {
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
  return principal.admin || matchesAny(principal.provide, name);
}

/** A denial that names the command which would grant the right. `missing` alternates flags and their values. */
export function denial(principal: Principal, action: string, missing: string[]): Refusal {
  const tenant = principal.tenant === DEFAULT_TENANT ? [] : ["--tenant", principal.tenant];
  const grant = ["reach token create --agent", ...[principal.agent, ...tenant, ...missing].map(quoteForShell)].join(
    " ",
  );
  return new Refusal(
    "permission_denied",
    `${principal.agent} may not ${action}. An admin can allow it with: ${grant}`,
    {
      metadata: { missing: missing.map((word) => word.replace(/^--/, "")).join(" "), grant },
    },
  );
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
