import { ADMIN_ROLE } from "../access/principal.js";
import { fitsWildcard } from "../adapters/wildcard.js";
import { isJsonObject, type Json } from "../base/json.js";
import { foldKey } from "../declarations/fold-key.js";
import type { Mask } from "../declarations/masks.js";
import { nearNames } from "../declarations/names.js";
import type { Declaration, OfferSpec, Policy } from "../declarations/types.js";
import type { Capability } from "./catalogue.js";

/** Results often have no schema, so a field that none lists is suspect only if it is this close to one that is listed. */
const NEAR_FIELD = 0.65;

/** Suggests a capability's name, or for `refnd.*` a pattern. */
export function patternHint(pattern: string, names: Iterable<string>): string {
  return hint(
    pattern,
    pattern.endsWith(".*") ? new Set([...names].map((name) => name.replace(/\.[^.]*$/, ".*"))) : names,
  );
}

function addPropertyNames(schema: Json | undefined, names: Set<string>): void {
  if (typeof schema !== "object" || schema === null) return;
  if (isJsonObject(schema) && isJsonObject(schema.properties))
    for (const key of Object.keys(schema.properties)) for (const step of key.split(".")) names.add(step);
  for (const part of Object.values(schema)) addPropertyNames(part as Json, names);
}

function misspeltFields({ capability, fields }: Mask, offers: OfferSpec[], policy: Policy): string[] {
  if (fields.length === 0) return [];
  const listed = new Set<string>();
  for (const { inputSchema, outputSchema } of offers) addPropertyNames([inputSchema ?? {}, outputSchema ?? {}], listed);
  const aliases = [policy, ...offers].flatMap((one) => Object.entries(one.aliases).flat(2));
  const known = new Set([...listed, ...aliases].map(foldKey));
  return [...new Set(fields.flatMap((field) => field.split(".")))].flatMap((key) => {
    const [near] = known.has(foldKey(key)) ? [] : nearNames(key, listed, 1);
    if (!near || near.similarity < NEAR_FIELD) return [];
    return `The mask for ${capability} names the field ${key}, which no schema lists. Did you mean ${near.name}?`;
  });
}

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
      warnings.push(
        `The rule for ${pattern} matches no capability, so it guards nothing.${patternHint(pattern, names)}`,
      );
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
  for (const mask of policy.masks ?? []) {
    const pattern = mask.capability;
    const masked = offers.flatMap(({ capability, offer }) => (fitsWildcard(pattern, capability.name) ? offer : []));
    if (masked.length === 0)
      warnings.push(
        `The mask for ${pattern} matches no capability, so it hides no result.${patternHint(pattern, names)}`,
      );
    warnings.push(...misspeltFields(mask, masked, policy));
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
