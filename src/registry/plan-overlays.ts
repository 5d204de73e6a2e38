import { isDeepStrictEqual } from "node:util";
import { type Principal, requireAdmin } from "../access/principal.js";
import { fitsWildcard } from "../adapters/wildcard.js";
import { Refusal } from "../base/errors.js";
import { nearNames } from "../declarations/names.js";
import { listedParams } from "../declarations/params.js";
import type { OfferSpec, Overlay } from "../declarations/types.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
import { Overlays } from "./overlays.js";
import { differing } from "./plan.js";
import { patternHint } from "./policy-warnings.js";
import { REGISTRY_KEY, type RegistryChange } from "./records.js";
import type { Tool } from "./upstream.js";

/** Each pattern is tried on every capability. Names are only looked up, so any number may stand beside them. */
const MOST_PATTERNS = 200;
const MOST_WARNINGS = 20;

export interface OverlayPlan {
  after: Overlays;
  changes: RegistryChange[];
  unchanged: number;
}

/** Each name or pattern is applied by itself, so that one team's file leaves another's overlays alone. */
export function planOverlays(current: Overlays, principal: Principal, written: Overlay[], prune = false): OverlayPlan {
  requireAdmin(principal, "apply an overlay");
  const changes: RegistryChange[] = [];
  const applied = written.map(({ match, fields: after }) => {
    const before = current.get(match);
    if (before && isDeepStrictEqual(before.fields, after)) return before;
    const change = before
      ? { action: "updated" as const, fields: differing(before.fields, after) }
      : { action: "created" as const };
    changes.push({ kind: "overlay", name: match, ...change });
    return { match, fields: after, by: principal.agent };
  });
  const unchanged = written.length - changes.length;
  const named = new Set(written.map(({ match }) => match));
  const others = current.all.filter(({ match, by }) => {
    if (named.has(match)) return false;
    const goes = prune && by === principal.agent;
    if (goes) changes.push({ kind: "overlay", name: match, action: "deleted" });
    return !goes;
  });
  const all = [...others, ...applied].sort((a, b) => (a.match < b.match ? -1 : 1));
  checkOverlayLimits(all);
  return { after: new Overlays(all), changes, unchanged };
}

export function checkOverlayLimits(all: readonly Overlay[]): void {
  if (all.filter(({ match }) => match.includes("*")).length > MOST_PATTERNS)
    throw new Refusal("too_large", `A tenant's overlays may have at most ${MOST_PATTERNS} patterns with *.`);
  if (Buffer.byteLength(JSON.stringify(all)) > WRITE_LIMITS.bytes)
    throw new Refusal("too_large", "A tenant's overlays may take at most 1 MiB.");
}

/** Writes them all in one step. `revision` is that of the overlays that were planned on. */
export async function writeOverlays(
  directory: Directory,
  tenant: string,
  { all }: Overlays,
  revision: number,
): Promise<void> {
  const key = REGISTRY_KEY.overlays(tenant);
  const write = all.length > 0 ? { put: [{ key, value: JSON.stringify(all) }] } : { delete: [key] };
  if (await directory.write({ expect: [{ key, revision }], ...write })) return;
  throw new Refusal("overloaded", "Another apply changed the overlays meanwhile. Try again.", { retryAfterMs: 100 });
}

/**
 * An overlay may be applied before its capability exists, so these are only warnings. A misspelt overlay would protect
 * nothing.
 */
export function overlayWarnings(overlays: readonly Overlay[], tools: Tool[]): string[] {
  const offersByName = new Map<string, OfferSpec[]>();
  for (const { capability, offer } of tools)
    offersByName.set(capability.name, [...(offersByName.get(capability.name) ?? []), offer]);
  const warnings: string[] = [];
  for (const { match, fields } of overlays) {
    if (warnings.length >= MOST_WARNINGS) return [...warnings, "Further overlays were not checked."];
    const offers = match.includes("*")
      ? [...offersByName].flatMap(([name, all]) => (fitsWildcard(match, name) ? all : []))
      : (offersByName.get(match) ?? []);
    if (offers.length === 0) {
      warnings.push(`The overlay ${match} matches no capability.${patternHint(match, offersByName.keys())}`);
      continue;
    }
    for (const field of Object.keys(fields.aliases ?? {})) {
      const lists = offers.map(({ inputSchema }) => listedParams(inputSchema));
      if (lists.some((listed) => listed.size === 0 || listed.has(field))) continue;
      const known = new Set(lists.flatMap((listed) => [...listed]));
      warnings.push(`The overlay ${match} has aliases for ${field}, which no schema lists.${hint(field, known)}`);
    }
    for (const param of fields.forbiddenParams ?? []) {
      if (
        offers.some(({ inputSchema }) => Array.isArray(inputSchema?.required) && inputSchema.required.includes(param))
      )
        warnings.push(`The overlay ${match} forbids ${param}, which a schema requires, so those calls are refused.`);
    }
  }
  return warnings;
}

function hint(name: string, known: Iterable<string>): string {
  const [near] = nearNames(name, known, 1);
  return near ? ` Did you mean ${near.name}?` : "";
}
