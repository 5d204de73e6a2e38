import { type Loop, startLoop } from "../base/loop.js";
import type { Logger } from "../telemetry/log.js";
import { collectVersions } from "./instances.js";
import type { RegistryParts } from "./parts.js";
import { toRoutable } from "./routables.js";

/** Keeps the index in step with the catalogue, and clears away versions that no instance serves any more. */
export function startUpkeep(parts: RegistryParts, log: Logger): Loop {
  const { catalogue, index } = parts;
  const toCollect = new Map<string, Set<string>>();

  function follow(tenant: string, name: string, declared: boolean): void {
    const capability = catalogue.get(tenant, name);
    if (declared) {
      // A disabled capability still competes, unseen, or its requests would go to the runner-up.
      const routed = capability && !capability.record.held;
      index.update(tenant, name, routed ? toRoutable(capability.record, capability.offers.values()) : undefined);
    }
    if (capability && capability.offers.size > 1)
      toCollect.set(tenant, (toCollect.get(tenant) ?? new Set<string>()).add(name));
  }

  for (const tenant of catalogue.tenants()) for (const { name } of catalogue.list(tenant)) follow(tenant, name, true);
  catalogue.onChange(follow);
  return startLoop("clearing old versions", 500, log, async () => {
    for (const [tenant, names] of [...toCollect]) {
      toCollect.delete(tenant);
      await collectVersions(parts, tenant, [...names]).catch((error) => {
        for (const name of names) follow(tenant, name, false);
        throw error;
      });
    }
    return undefined;
  });
}
