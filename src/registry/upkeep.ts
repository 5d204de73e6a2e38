import { type Loop, startLoop } from "../base/loop.js";
import type { Logger } from "../telemetry/log.js";
import { awaitsIndex, isRouted, releaseHolds } from "./holds.js";
import { collectVersions } from "./instances.js";
import type { RegistryParts } from "./parts.js";
import { toRoutable } from "./routables.js";

/**
 * Keeps the index in step with the catalogue, releases what was held until it could be embedded and checked, and
 * clears away versions that no instance serves any more.
 */
export function startUpkeep(parts: RegistryParts, log: Logger): Pick<Loop, "stop"> {
  const { catalogue, index } = parts;
  const toCollect = new Map<string, Set<string>>();
  const toRelease = new Map<string, Set<string>>();

  function follow(tenant: string, name: string, declared: boolean): void {
    const capability = catalogue.get(tenant, name);
    if (declared) {
      // A disabled capability still competes, unseen, or its requests would go to the runner-up.
      const routed = capability && isRouted(capability.record);
      index.update(tenant, name, routed ? toRoutable(capability.record, capability.offers.values()) : undefined);
      if (awaitsIndex(capability?.record))
        toRelease.set(tenant, (toRelease.get(tenant) ?? new Set<string>()).add(name));
      else toRelease.get(tenant)?.delete(name);
    }
    if (capability && capability.declared.size > 1)
      toCollect.set(tenant, (toCollect.get(tenant) ?? new Set<string>()).add(name));
  }

  for (const tenant of catalogue.tenants()) for (const { name } of catalogue.list(tenant)) follow(tenant, name, true);
  catalogue.onChange(follow);
  const releasing = startLoop("indexing held capabilities", 2000, log, async (stopped) => {
    let released = false;
    for (const [tenant, names] of [...toRelease]) {
      if (names.size === 0) toRelease.delete(tenant);
      else if (await releaseHolds(parts, tenant, names, stopped)) released = true;
    }
    return released ? 0 : undefined;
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
  return { stop: async () => void (await Promise.all([releasing.stop(), collecting.stop()])) };
}
