import { type Loop, startLoop } from "../../base/loop.js";
import type { Logger } from "../../telemetry/log.js";
import type { Identity } from "../principal.js";
import type { Rights } from "../rights.js";
import { endOf } from "./records.js";
import type { SignIns } from "./sign-ins.js";

const EVERY_MS = 10 * 60_000;

export interface SignInCollectionParts {
  rights: Rights;
  signIns: SignIns;
  ledger: { readCertainTime(): Promise<number>; listIdentitiesInUse(): Promise<string[]> };
  log: Logger;
}

/** Deletes the sign-ins that have expired, and those whose token or person has been revoked. */
export function startSignInCollection({ rights, signIns, ledger, log }: SignInCollectionParts): Loop {
  return startLoop("collecting sign-ins", EVERY_MS, log, async () => {
    const due = rights.signIns.all().filter((record) => !signIns.works(record));
    if (due.length === 0) return undefined;
    const now = await ledger.readCertainTime();
    // Expiry lets accepted work run, and that work gets its rights from the sign-in and its parents.
    const inUse = new Set<string>();
    for (const text of await ledger.listIdentitiesInUse()) {
      for (let id = (JSON.parse(text) as Identity).signIn; id; id = rights.signIns.get(id)?.parent) inUse.add(id);
    }
    await signIns.delete(due.filter((one) => !signIns.principalOf(one) || (endOf(one) < now && !inUse.has(one.id))));
    return undefined;
  });
}
