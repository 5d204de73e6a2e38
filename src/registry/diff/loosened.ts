import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../../base/json.js";
import { createGraph } from "../../declarations/schemas/graph.js";
import { hasSecrets, secretNames } from "../../declarations/schemas/redact.js";
import type { CapabilitySpec, OfferSpec } from "../../declarations/types.js";
import type { Capability } from "../catalogue.js";
import { scopeOf } from "../standing.js";
import { isCostlier } from "../upstream.js";
import { someOf } from "../warnings.js";
import { reachOfIntents, shortensRetention } from "./breaks.js";

/** What a capability's calls are subject to. It stays as it is when the catalogue changes. */
export interface Terms {
  spec: CapabilitySpec;
  offers: OfferSpec[];
}

/** `undefined` if it has no offer, and so runs nothing. */
export function termsOf(capability: Capability | undefined): Terms | undefined {
  if (!capability?.offers.size) return undefined;
  return { spec: capability.record.spec, offers: [...capability.offers.values()].map(({ spec }) => spec) };
}

/** The protections that a capability loses, each as a sentence. */
export function lostByCapability(before: Terms | undefined, after: Terms | undefined): string[] {
  if (!before || !after || isDeepStrictEqual(before, after)) return [];
  const losses = [
    ...lostByAccess(before.spec, after.spec),
    ...lostBySpec(before.spec, after.spec),
    ...lostByOffers(before.offers, after.offers),
  ];
  return losses.map((loss) => `${before.spec.name} ${loss}`);
}

function lostByAccess({ name, access: before }: CapabilitySpec, { access: after }: CapabilitySpec): string[] {
  const [oldScope, newScope] = [scopeOf(before, name), scopeOf(after, name)];
  if (oldScope === undefined && before.roles.length === 0) return [];
  if (newScope === undefined && after.roles.length === 0) return ["is now open to every agent of the tenant"];
  const found: string[] = [];
  if (before.roles.length > 0) {
    const added = after.roles.filter((role) => !before.roles.includes(role));
    if (after.roles.length === 0) found.push(`no longer needs the role ${before.roles.join(" or ")}`);
    if (added.length > 0) found.push(`now admits the role ${added.join(" or ")}`);
  }
  if (oldScope !== undefined && oldScope !== newScope) found.push(`no longer needs the scope ${oldScope}`);
  return found;
}

function lostBySpec(before: CapabilitySpec, after: CapabilitySpec): string[] {
  const found: string[] = [];
  // Approval rules go by the effect too, so a weaker one is a loss even where no intent runs the capability.
  if (isCostlier(before.effect, after.effect))
    found.push(`now has the effect ${after.effect} instead of ${before.effect}`);
  else if (reachOfIntents(after) > reachOfIntents(before)) found.push("can now be run by more intents");
  if (shortensRetention(after, before)) found.push("keeps its calls' payloads longer");
  return found;
}

function lostByOffers(before: OfferSpec[], after: OfferSpec[]): string[] {
  /** What all offers had and some now lack, and what some had and all now lack. */
  function weakened<Item>(itemsOf: (offer: OfferSpec) => Item[]): Item[] {
    const [old, now] = [before.map(itemsOf), after.map(itemsOf)];
    return [...new Set(old.flat())].filter((item) => {
      const has = (items: Item[]): boolean => items.includes(item);
      return old.every(has) ? !now.every(has) : !now.some(has);
    });
  }
  const isWeakened = (holds: (offer: OfferSpec) => boolean): boolean => weakened((one) => [holds(one)]).includes(true);
  const forbidden = weakened(({ forbiddenParams }) => forbiddenParams);
  const secrets = weakened(({ inputSchema, outputSchema }) => [
    ...secretsIn(inputSchema, "the param", "the params"),
    ...secretsIn(outputSchema, "the result's", "the result"),
  ]);
  const context = [...new Set(after.flatMap(({ contextFields }) => contextFields))].filter(
    (field) => !before.some(({ contextFields }) => contextFields.includes(field)),
  );
  return [
    isWeakened(({ requiresTicket }) => requiresTicket) && "no longer asks for approval",
    forbidden.length > 0 && `no longer forbids ${someOf(forbidden)}`,
    secrets.length > 0 && `no longer keeps secret ${someOf(secrets)}`,
    context.length > 0 && `may now read the context fields ${someOf(context)}`,
    isWeakened(({ idempotent }) => !idempotent) && "may now repeat a call that has run",
    isWeakened(({ upstream }) => !upstream?.trusted) && "now takes its MCP server's changes without review",
  ].flatMap((loss) => loss || []);
}

/** The `writeOnly` fields by name, or the whole where what is marked has no name. */
function secretsIn(schema: JsonObject | undefined, field: string, whole: string): string[] {
  const graph = schema && createGraph(schema);
  if (!graph || !hasSecrets(graph)) return [];
  const names = schema.writeOnly === true ? [] : secretNames(graph, new Map());
  return names.length > 0 ? names.map((name) => `${field} ${name}`) : [whole];
}
