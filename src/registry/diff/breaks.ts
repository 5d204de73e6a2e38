import { isDeepStrictEqual } from "node:util";
import { fitsWildcard } from "../../adapters/wildcard.js";
import { listedParams } from "../../declarations/params.js";
import { member } from "../../declarations/path.js";
import type { CapabilitySpec, Grants, OfferSpec, Policy } from "../../declarations/types.js";
import { acceptsIntent } from "../records.js";
import { isAsStrict } from "../standing.js";
import { someOf } from "../warnings.js";
import { schemaBreaks } from "./schema-breaks.js";

// Each function says how a request that works today could be refused, or no longer run. Limits, costs and addresses are
// no part of what callers rely on, and what new texts do to routing is found by replaying intents.

function lost(before: string[], after: string[]): string[] {
  const kept = new Set(after);
  return before.filter((one) => !kept.has(one));
}

/** How much an intent may do: 0 nothing, 1 run it by a known wording, 2 run it on a confident match. */
export function reachOfIntents({ effect, autoRoute }: CapabilitySpec): number {
  if (effect === "destructive" || autoRoute === false) return 0;
  return effect === "read" || autoRoute ? 2 : 1;
}

export function shortensRetention(before: CapabilitySpec, after: CapabilitySpec): boolean {
  return (["retentionSeconds", "retentionAfterCollectionSeconds"] as const).some(
    (key) => (after[key] ?? Number.POSITIVE_INFINITY) < (before[key] ?? Number.POSITIVE_INFINITY),
  );
}

export function capabilityBreaks(before: CapabilitySpec, after: CapabilitySpec): string[] {
  const found: string[] = [];
  const [was, is] = [reachOfIntents(before), reachOfIntents(after)];
  if (is < was) found.push(is === 0 ? "an intent no longer runs it" : "an intent runs it only once it is confirmed");
  if (before.effect === "read" && after.effect !== "read") found.push("it refuses unknown params, which it dropped");
  const examples = is === 1 && was === 1 ? lost(before.exampleQueries, after.exampleQueries) : [];
  if (examples.length > 0) found.push(`these intents no longer run it unconfirmed: ${someOf(examples)}`);
  if (!isAsStrict(before.access, after.access, before.name))
    found.push("callers need a role or scope that they did not");
  if (before.domain !== undefined && before.domain !== after.domain)
    found.push(`requests for the domain ${before.domain} no longer find it`);
  if (shortensRetention(before, after))
    found.push("its results are erased sooner, so a late read or resend may not get them");
  const tags = lost(before.tags, after.tags);
  if (tags.length > 0) found.push(`requests with these tags no longer find it: ${someOf(tags)}`);
  return found;
}

/** `replaces`: the old offer goes. While it stays, it takes the params that the new one does not. */
export function offerBreaks(before: OfferSpec, after: OfferSpec, replaces: boolean): string[] {
  const found = replaces ? paramBreaks(before, after) : [];
  if (after.requiresTicket && !before.requiresTicket) found.push("a call now needs approval");
  for (const param of lost(after.forbiddenParams, before.forbiddenParams)) found.push(`${param} is now forbidden`);
  if (before.outputSchema && after.outputSchema)
    found.push(...schemaBreaks(before.outputSchema, after.outputSchema, "result"));
  return found;
}

function paramBreaks(before: OfferSpec, after: OfferSpec): string[] {
  const listed = listedParams(after.inputSchema);
  const renamed = new Map(
    Object.entries(after.aliases).flatMap(([field, names]) =>
      names.flatMap((name) => (listed.has(name) ? [] : [[name, field] as const])),
    ),
  );
  const aliases = lost(Object.values(before.aliases).flat(), [...renamed.keys(), ...listed]);
  return [
    ...schemaBreaks(before.inputSchema ?? {}, after.inputSchema ?? {}, "params", renamed),
    ...aliases.map((alias) => `the alias ${alias} is gone`),
    ...(acceptsIntent(before) && !acceptsIntent(after) ? ["it no longer takes an intent without params"] : []),
  ];
}

export function policyBreaks(before: Policy, after: Policy): string[] {
  const found: string[] = [];
  for (const kind of ["roles", "agents"] as const) {
    for (const [name, held] of Object.entries<Partial<Grants>>(before[kind])) {
      const now = (member(after[kind], name) ?? {}) as Partial<Grants>;
      for (const grant of ["roles", "scopes", "provide", "hosts", "approve"] as const) {
        const gone = held[grant]?.filter((one) => !now[grant]?.some((pattern) => fitsWildcard(pattern, one))) ?? [];
        if (gone.length > 0) found.push(`the ${kind.slice(0, -1)} ${name} loses ${grant}: ${someOf(gone)}`);
      }
    }
  }
  for (const { capability, require } of after.rules) {
    if (!before.rules.some((rule) => rule.capability === capability && rule.require === require))
      found.push(`calls of ${capability} must meet a new rule`);
  }
  for (const mask of after.masks ?? []) {
    if (!before.masks?.some((one) => isDeepStrictEqual(one, mask)))
      found.push(`readers of ${mask.capability} get a new or changed mask`);
  }
  for (const rule of after.approvals ?? []) {
    if (!before.approvals?.some((one) => isDeepStrictEqual(one, rule)))
      found.push(`${rule.effect ? `${rule.effect} ` : ""}calls of ${rule.capability ?? "*"} may now need approval`);
  }
  const aliasesOf = ({ aliases }: Policy): string[] => Object.values(aliases).flat();
  found.push(...lost(aliasesOf(before), aliasesOf(after)).map((alias) => `the alias ${alias} is gone`));
  for (const exclusion of after.exclusions) {
    if (!before.exclusions.some((one) => isDeepStrictEqual(one, exclusion)))
      found.push(`intents with "${exclusion.whenIntentHas[0]}" no longer find some capabilities`);
  }
  return found;
}
