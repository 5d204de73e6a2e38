import { denial, type Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { type Catalogue, mayCall } from "../../registry/catalogue.js";
import type { Directory } from "../../stores/directory.js";
import type { CallHistory } from "../../stores/ledger/ledger.js";
import type { Waiter } from "./admission.js";

/** The right without which a request is sure to be refused, whatever its body says. */
export type Needed = "call" | "provide";

export interface LargeBodyParts {
  ledger: CallHistory;
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
}

/**
 * Refuses a large body before it is read when its agent has no right that it could use. A small one is read, so that
 * its refusal can name the very right that is missing.
 */
export async function requireSomeRight(
  parts: LargeBodyParts,
  principal: Principal,
  needed: Needed,
  waiter: Waiter,
): Promise<void> {
  if (isGranted(principal, needed)) return;
  await waiter.beforeLoad();
  await lookFurther(parts, principal, needed).finally(() => waiter.beforeWait());
}

function isGranted({ admin, provide, scopes }: Principal, needed: Needed): boolean {
  return admin || (needed === "provide" ? provide : scopes).length > 0;
}

async function lookFurther(parts: LargeBodyParts, principal: Principal, needed: Needed): Promise<void> {
  if (hasSome(parts.catalogue, principal, needed)) return;
  // The right may have been given on another replica a moment ago.
  await parts.directory.catchUp();
  if (hasSome(parts.catalogue, parts.rights.resolve(principal.identity) ?? principal, needed)) return;
  if (needed === "provide") throw denial(principal, "provide any capability", ["--provide", "PATTERN"]);
  // A resend gets its receipt even when the right has gone since.
  const earlier = await parts.ledger.listCalls({ tenant: principal.tenant, caller: principal.agent, limit: 1 });
  if (earlier.length === 0)
    throw denial(principal, "call any capability", principal.exports ? ["PATTERN"] : ["--scope", "PATTERN"]);
}

function hasSome(catalogue: Catalogue, principal: Principal, needed: Needed): boolean {
  if (isGranted(principal, needed)) return true;
  return needed === "call" && catalogue.list(principal.tenant).some((one) => mayCall(principal, one));
}
