import { randomUUID } from "node:crypto";
import type { Directory } from "../stores/directory.js";

// These go through the Directory because a replica that was out of touch still gets them, where a signal would be lost.

const PREFIX = "erasure/";

/** Tells every replica to drop what it holds in memory of the tenant's requests. */
export async function announceErasure(directory: Directory, tenant: string): Promise<void> {
  await directory.write({ put: [{ key: PREFIX + tenant, value: JSON.stringify(randomUUID()) }] });
}

export function onErasure(directory: Directory, forget: (tenant: string) => void): void {
  let isPast = true;
  directory.watch((changes) => {
    if (!isPast) for (const { key } of changes) if (key.startsWith(PREFIX)) forget(key.slice(PREFIX.length));
  });
  isPast = false;
}
