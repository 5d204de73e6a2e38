import { denial, type Principal } from "../../access/principal.js";
import type { Waiter } from "../../calls/intake/admission.js";
import { mayCall } from "../../registry/catalogue.js";
import type { Domain } from "../domain.js";

/** The right without which a request is sure to be refused, whatever its body says. */
export type Needed = "call" | "provide";

/**
 * Refuses a large body before it is read when its agent has no right that it could use. A small one is read, so that
 * its refusal can name the very right that is missing.
 */
export async function requireSomeRight(
  domain: Domain,
  principal: Principal,
  needed: Needed,
  waiter: Waiter,
): Promise<void> {
  if (isGranted(principal, needed)) return;
  await waiter.beforeLoad();
  await lookFurther(domain, principal, needed).finally(() => waiter.beforeWait());
}

function isGranted({ admin, provide, scopes }: Principal, needed: Needed): boolean {
  return admin || (needed === "provide" ? provide : scopes).length > 0;
}

async function lookFurther(domain: Domain, principal: Principal, needed: Needed): Promise<void> {
  if (hasSome(domain, principal, needed)) return;
  // The right may have been given on another replica a moment ago.
  await domain.directory.catchUp();
  if (hasSome(domain, domain.rights.resolve(principal.identity) ?? principal, needed)) return;
  if (needed === "provide") throw denial(principal, "provide any capability", ["--provide", "PATTERN"]);
  // A resend gets its receipt even when the right has gone since.
  const earlier = await domain.ledger.listCalls({ tenant: principal.tenant, caller: principal.agent, limit: 1 });
  if (earlier.length === 0)
    throw denial(principal, "call any capability", principal.exports ? ["PATTERN"] : ["--scope", "PATTERN"]);
}

function hasSome({ catalogue }: Domain, principal: Principal, needed: Needed): boolean {
  if (isGranted(principal, needed)) return true;
  return needed === "call" && catalogue.list(principal.tenant).some((one) => mayCall(principal, one));
}
