import { type Loop, startLoop } from "../../base/loop.js";
import type { Logger } from "../../telemetry/log.js";
import type { Rights } from "../rights.js";
import { AUTHORIZATION_MS } from "./connect.js";
import type { Connections } from "./connections.js";
import { isRemoved } from "./owner.js";

const EVERY_MS = 10 * 60_000;
/** Reach is not told when a person leaves the issuer, so connections that are not used for this long are deleted. */
const UNUSED_DAYS = 90;

export interface ConnectionCollectionParts {
  connections: Connections;
  rights: Rights;
  authenticator: { isFresh(): boolean };
  ledger: { readCertainTime(): Promise<number> };
  log: Logger;
}

/** Deletes the connections of people and tokens that were revoked, those long unused, and unfinished authorizations. */
export function startConnectionCollection(parts: ConnectionCollectionParts): Pick<Loop, "stop"> {
  const { connections, rights, ledger, log } = parts;
  const { records, started } = connections;
  const loop = startLoop("collecting connections", EVERY_MS, log, async (stopped) => {
    if (records.all().length + started.all().length === 0) return undefined;
    if (!parts.authenticator.isFresh()) return 1000;
    const now = await ledger.readCertainTime();
    for (const stored of records.all()) {
      const { identity, usedAt } = stored.value;
      const isUnused = now - usedAt > UNUSED_DAYS * 86_400_000;
      const why = isRemoved(rights, identity) ? "its owner was revoked" : isUnused && `unused for ${UNUSED_DAYS} days`;
      if (why && !stopped.aborted && (await connections.delete(stored))) await connections.auditEnd(stored.value, why);
    }
    for (const stored of started.all())
      if (now - stored.value.createdAt > AUTHORIZATION_MS) await started.replace(stored, undefined);
    return undefined;
  });
  const unlisten = rights.onChange(loop.wake);
  return {
    stop() {
      unlisten();
      return loop.stop();
    },
  };
}
