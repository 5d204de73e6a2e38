import { nearNames } from "../declarations/names.js";
import type { Policy } from "../declarations/types.js";
import { ADMIN_ROLE } from "./principal.js";

// A role or an agent may be named before it exists, so a name that nothing knows gets a warning and not a refusal.

/** Each one costs a comparison with every known name. */
const MOST_WARNINGS = 10;

export function warnOfRoles(roles: string[], policy: Policy, rolesOfCapabilities: () => string[]): string[] {
  if (roles.every((role) => role === ADMIN_ROLE)) return [];
  const known = new Set([
    ADMIN_ROLE,
    ...Object.keys(policy.roles),
    ...Object.values(policy.agents).flatMap((agent) => agent.roles),
    ...(policy.masks ?? []).flatMap((mask) => mask.exceptRoles),
    ...rolesOfCapabilities(),
  ]);
  const conditions = [
    ...policy.rules.map((rule) => rule.require),
    ...(policy.approvals ?? []).map((rule) => rule.when),
  ];
  const isInRule = (role: string): boolean => conditions.some((condition) => condition?.split(/["']/).includes(role));
  return roles
    .filter((role) => !known.has(role) && !isInRule(role))
    .slice(0, MOST_WARNINGS)
    .map((role) => `neither the policy nor any capability names the role ${role}${guess(role, known)}`);
}

export function warnOfAgent(agent: string, policy: Policy | undefined, tokens: { agent: string }[]): string[] {
  const known = new Set([...Object.keys(policy?.agents ?? {}), ...tokens.map((token) => token.agent)]);
  return known.has(agent) ? [] : [`the agent ${agent} has no token and is not in the policy${guess(agent, known)}`];
}

function guess(name: string, known: Set<string>): string {
  const [near] = nearNames(name, known, 1);
  return near ? ` (did you mean ${near.name}?)` : "";
}
