import { LRUCache } from "lru-cache";
import { fitsWildcard } from "../../adapters/wildcard.js";
import type { Policy } from "../../declarations/types.js";
import type { Rights } from "../rights.js";
import { createMasker, type Masker } from "./masker.js";

/** Whoever something is shown to. A Principal is one; a chat or a model is one with no roles. */
export interface Reader {
  tenant: string;
  roles: string[];
  identity?: string;
}

export type MaskRights = Pick<Rights, "policy" | "resolve">;

/** By the places of the masks that apply. The mirror makes a new Policy for each change. */
const maskers = new WeakMap<Policy, LRUCache<string, Masker>>();

/**
 * What hides a capability's values from someone with these roles, or `undefined` if nothing does. Every mask applies to
 * what belongs to no one capability, such as an intent that matched none.
 */
export function maskerFor(policy: Policy, roles: string[], capability?: string): Masker | undefined {
  const { masks } = policy;
  if (!masks) return undefined;
  const applying = masks.filter(
    (mask) =>
      (capability === undefined || fitsWildcard(mask.capability, capability)) &&
      !mask.exceptRoles.some((role) => roles.includes(role)),
  );
  if (applying.length === 0) return undefined;
  const cache = maskers.get(policy) ?? new LRUCache({ max: 100 });
  const key = applying.map((mask) => masks.indexOf(mask)).join();
  const masker = cache.get(key) ?? createMasker(applying);
  maskers.set(policy, cache.set(key, masker));
  return masker;
}

/** As `maskerFor`, by the policy and the reader's roles as they are now, which may be long after a stream began. */
export function maskerOf(rights: MaskRights, reader: Reader, capability?: string): Masker | undefined {
  const policy = rights.policy(reader.tenant);
  if (!policy.masks) return undefined;
  const roles = reader.identity ? (rights.resolve(reader.identity)?.roles ?? []) : reader.roles;
  return maskerFor(policy, roles, capability);
}

/** A text as the reader may see it. */
export function showText(rights: MaskRights, reader: Reader, capability: string | undefined, text: string): string {
  return maskerOf(rights, reader, capability)?.text(text) ?? text;
}

/** A caller's words that are or may become an example. They outlast the call and steer everyone's, so no role is excepted. */
export function showExample(rights: MaskRights, tenant: string, capability: string, text: string): string {
  return showText(rights, { tenant, roles: [] }, capability, text);
}

/** A provider's words about a call, for a log or a span. Their readers have no roles. */
export function showInTelemetry(
  rights: MaskRights,
  { tenant, capability }: { tenant: string; capability: string },
  text: string | undefined,
): string | undefined {
  return text && showText(rights, { tenant, roles: [] }, capability, text);
}
