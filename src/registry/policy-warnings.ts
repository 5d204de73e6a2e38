import { ADMIN_ROLE } from "../access/principal.js";
import { fitsWildcard } from "../adapters/wildcard.js";
import { isJsonObject } from "../base/json.js";
import { nearNames } from "../declarations/names.js";
import type { Declaration, Policy } from "../declarations/types.js";
import type { Capability } from "./catalogue.js";

function hint(name: string, known: Iterable<string>): string {
  const [near] = nearNames(name, known, 1);
  return near ? ` Did you mean ${near.name}?` : "";
}

/**
 * A policy may name things that do not exist yet, so these are only warnings. A misspelt rule would protect nothing.
 */
export function policyWarnings(policy: Policy, registered: Capability[], incoming: Declaration[]): string[] {
  const offers = [
    ...registered.flatMap(({ record, offers }) =>
      [...offers.values()].map(({ spec }) => ({ capability: record.spec, offer: spec })),
    ),
    ...incoming,
  ];
  const warnings: string[] = [];
  const rules = [
    ...policy.rules,
    ...(policy.approvals ?? []).map(({ capability = "*", when = "" }) => ({ capability, require: when })),
  ];
  for (const { capability: pattern, require } of rules) {
    const guarded = offers.filter(({ capability }) => fitsWildcard(pattern, capability.name));
    if (guarded.length === 0) {
      const names = new Set(offers.map(({ capability }) => capability.name));
      warnings.push(`The rule for ${pattern} matches no capability, so it guards nothing.${hint(pattern, names)}`);
    }
    const listed = guarded.map(({ offer }) => offer.inputSchema?.properties);
    if (guarded.length === 0 || !listed.every(isJsonObject)) continue;
    const params = new Set(listed.flatMap((properties) => Object.keys(properties)));
    for (const param of new Set([...require.matchAll(/\bparams\.(\w+)\b(?!\()/g)].map((match) => match[1] as string))) {
      if (!params.has(param))
        warnings.push(`The rule for ${pattern} reads params.${param}, which no schema lists.${hint(param, params)}`);
    }
  }
  const names = new Set(offers.map(({ capability }) => capability.name));
  for (const { capability: pattern } of policy.masks ?? []) {
    if (![...names].some((name) => fitsWildcard(pattern, name)))
      warnings.push(`The mask for ${pattern} matches no capability, so it hides no result.${hint(pattern, names)}`);
  }
  const roles = new Set([
    ...(policy.masks ?? []).flatMap((mask) => mask.exceptRoles),
    ADMIN_ROLE,
    ...Object.keys(policy.roles),
    ...offers.flatMap(({ capability }) => capability.access.roles),
  ]);
  for (const [agent, grants] of Object.entries(policy.agents)) {
    const unknown = grants.roles.filter(
      (role) => !roles.has(role) && !rules.some((rule) => rule.require.includes(role)),
    );
    for (const role of unknown)
      warnings.push(`${agent} has the role ${role}, which nothing defines or asks for.${hint(role, roles)}`);
  }
  return warnings.slice(0, 50);
}
