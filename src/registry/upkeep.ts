import { type Loop, startLoop } from "../base/loop.js";
import type { Directory } from "../stores/directory.js";
import type { Logger } from "../telemetry/log.js";
import type { Catalogue } from "./catalogue.js";
import { awaitsIndex, type HoldParts, isIndexUnavailable, releaseHolds, routableOf } from "./holds.js";
import { collectVersions } from "./instances.js";
import type { CapabilityIndex } from "./routables.js";

export interface UpkeepParts extends HoldParts {
  directory: Directory;
  catalogue: Catalogue;
  index: CapabilityIndex;
}

/**
 * Keeps the index in step with the catalogue, releases what was held until it could be embedded and checked, and
 * clears away versions that no instance serves any more.
 */
export function startUpkeep(parts: UpkeepParts, log: Logger): Pick<Loop, "stop"> {
  const { catalogue, index } = parts;
  const toCollect = new Map<string, Set<string>>();
  const toRelease = new Map<string, Set<string>>();

  function follow(tenant: string, name: string, declared: boolean): void {
    const capability = catalogue.get(tenant, name);
    if (declared) {
      index.update(tenant, name, capability && routableOf(capability));
      if (awaitsIndex(capability?.record))
        toRelease.set(tenant, (toRelease.get(tenant) ?? new Set<string>()).add(name));
      else toRelease.get(tenant)?.delete(name);
    }
    if (capability && capability.declared.size > 1)
      toCollect.set(tenant, (toCollect.get(tenant) ?? new Set<string>()).add(name));
  }

  for (const tenant of catalogue.tenants()) for (const { name } of catalogue.list(tenant)) follow(tenant, name, true);
  catalogue.onChange(follow);
  // Each tenant's runs by itself, since one may take minutes.
  const releases = new Map<string, Promise<unknown>>();
  const releasing = startLoop("indexing held capabilities", 2000, log, async (stopped) => {
    for (const [tenant, names] of toRelease) {
      if (names.size === 0) toRelease.delete(tenant);
      if (names.size === 0 || releases.has(tenant)) continue;
      const release = releaseHolds(parts, tenant, [...names], stopped).catch((err) => {
        if (!stopped.aborted && !isIndexUnavailable(err))
          log.warn({ err, tenant }, "indexing held capabilities failed, and will be tried again");
      });
      releases.set(
        tenant,
        release.then(() => releases.delete(tenant)),
      );
    }
    return undefined;
  });
  const collecting = startLoop("clearing old versions", 500, log, async () => {
    for (const [tenant, names] of [...toCollect]) {
      toCollect.delete(tenant);
      await collectVersions(parts, tenant, [...names]).catch((error) => {
        for (const name of names) follow(tenant, name, false);
        throw error;
      });
    }
    return undefined;
  });
  return { stop: async () => void (await Promise.all([releasing.stop(), collecting.stop(), ...releases.values()])) };
}
