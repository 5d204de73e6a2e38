import { hash } from "node:crypto";
import { type Principal, requireAdmin } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { type Capability, managesCapability } from "./catalogue.js";
import { editCapability, type ManageParts } from "./manage.js";
import { putRecord } from "./plan.js";
import type { Rollout } from "./records.js";
import { isWithdrawn, weightsOf } from "./weights.js";

/** Older rollbacks of versions that are gone are forgotten. */
const MOST_WITHDRAWN = 100;

/** Gives a version its percent of the calls or, with no `share`, returns to the declared weights. */
export async function setRollout(
  parts: ManageParts,
  principal: Principal,
  name: string,
  share: Pick<Rollout, "version" | "percent"> | undefined,
  ifRevision?: string,
): Promise<void> {
  await editCapability(parts, principal, name, (plan, capability) => {
    const { record } = capability;
    if (!mayRollOut(principal, capability))
      requireAdmin(principal, `move the calls of ${name}, which ${record.author.agent} declared`);
    if (ifRevision && ifRevision !== revisionOf(capability)) {
      const message = `The shares or versions of ${name} have changed since they were shown, so no calls were moved. Look at them again.`;
      throw new Refusal("invalid_request", message);
    }
    if (!share && !record.rollout) return;
    if (!share) checkClearing(capability);
    const rollout = share && { ...share, ...otherVersions(capability, share), by: principal.agent, at: Date.now() };
    putRecord(plan, { ...record, rollout });
    const fields = [share ? `version ${share.version} at ${share.percent}%` : "cleared"];
    plan.changes.push({ kind: "rollout", name, action: "updated", fields });
  });
}

/** Changes whenever the same request would divide the calls in another way. */
export function revisionOf({ record, offers, weights }: Capability): string {
  const enabled = new Set([...offers.values()].flatMap(({ spec, disabled }) => (disabled ? [] : spec.version)));
  const shares = [...(weights?.versions ?? [])].map(([version, percent]) => `${version}=${percent}`);
  return hash("sha256", JSON.stringify([record.rollout, [...enabled].sort(), shares.sort()])).slice(0, 16);
}

export function mayRollOut(principal: Principal, { record }: Capability): boolean {
  return principal.admin || (record.author.by !== "admin" && managesCapability(principal, record));
}

function checkClearing({ name, record, offers }: Capability): void {
  const declared = weightsOf({ ...record, rollout: undefined }, offers);
  const enabled = [...offers.values()].filter(({ disabled }) => !disabled);
  if (enabled.length === 0 || enabled.some((offer) => !isWithdrawn(declared, offer))) return;
  const message = `Every offer of ${name} declares weight 0, so nothing would serve it without the rollout. Change a weight first.`;
  throw new Refusal("invalid_request", message);
}

/** The other versions keep their proportions, and a version that was rolled back stays at 0. */
function otherVersions(
  { name, record, offers, weights }: Capability,
  { version, percent }: Pick<Rollout, "version" | "percent">,
): Pick<Rollout, "rest" | "withdrawn"> {
  const enabled = new Set([...offers.values()].flatMap(({ spec, disabled }) => (disabled ? [] : spec.version)));
  const now = weights?.versions ?? new Map<string, number>();
  // A version whose instances have all crashed has no offer, and must still be rolled back.
  const isKnown = now.has(version) || [...offers.values()].some(({ spec }) => spec.version === version);
  if (!enabled.has(version) && !(percent === 0 && isKnown)) {
    const message = `${name} has no enabled offer of version ${version}. It has: ${[...enabled].join(", ") || "none"}.`;
    throw new Refusal("not_found", message);
  }
  const withdrawn = [...now].flatMap(([one, share]) => (share === 0 && one !== version ? one : []));
  const mayServe = ([one]: [string, number]): boolean =>
    one !== version && enabled.has(one) && !withdrawn.includes(one);
  const choices = [[...now], record.rollout?.rest ?? [], [...enabled].map((one): [string, number] => [one, 1])];
  const rest = choices.map((choice) => choice.filter(mayServe)).find((choice) => choice.length > 0) ?? [];
  if (rest.length === 0 && percent < 100) {
    const message = `${name} has no other version to take ${100 - percent}% of its calls. Start one, or give a withdrawn one a share.`;
    throw new Refusal("invalid_request", message);
  }
  return { rest, withdrawn: withdrawn.slice(-MOST_WITHDRAWN) };
}
