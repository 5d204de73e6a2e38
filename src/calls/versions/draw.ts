import { hash } from "node:crypto";
import type { Capability, Target } from "../../registry/catalogue.js";
import { cheapest } from "../delivery/health.js";
import type { Call, CallTerms } from "../model/call.js";

export interface Drawn extends Pick<Call, "caller" | "requestId" | "sessionId"> {
  terms: Pick<CallTerms, "preferCost" | "version" | "sessionVersion">;
}

/** Whether weights or a session bear on the choice of a target. */
export function needsDraw({ weights, offers }: Capability, sessionId: string | undefined): boolean {
  return weights !== undefined || (sessionId !== undefined && offers.size > 1);
}

/**
 * Chooses a version for the call, and gives those of its targets that are up. The choice comes from a hash, so it is
 * the same on every replica and at every look at the queue, and a version with free slots gets no more than its share.
 */
export function drawTargets(capability: Capability, up: Target[], call: Drawn): Target[] {
  if (up.length < 2 || !needsDraw(capability, call.sessionId)) return up;
  const { name, weights } = capability;
  const { caller, sessionId, requestId, terms } = call;
  const seed = `${name}/${caller}/${sessionId ?? requestId}`;
  const percentOf = ({ offer }: Target): number => weights?.versions.get(offer.spec.version) ?? 0;
  const weightOf = ({ offer }: Target): number | undefined => weights?.offers.get(offer.key);

  // The offer that carries a version's weight may be down, and one that stands by does not inherit it.
  const carriers = new Set(
    [...capability.offers].flatMap(([key, { spec }]) => (weights?.offers.get(key) ? spec.version : [])),
  );
  const serving = up.filter((one) => percentOf(one) > 0 && (weightOf(one) || !carriers.has(one.offer.spec.version)));
  const standing = up.filter((one) => weightOf(one) !== 0 || !carriers.has(one.offer.spec.version));
  const pool = serving.length > 0 ? serving : terms.preferCost ? cheapest(standing) : standing;
  if (serving.length === 0 && sessionId === undefined) return pool;

  const kept = (serving.length > 0 ? serving : standing).filter(
    ({ offer }) => offer.spec.version === terms.sessionVersion,
  );
  const ofVersion =
    kept.length > 0 ? kept : draw(pool, seed, (one) => [one.offer.spec.version, serving.length ? percentOf(one) : 1]);
  if (ofVersion.some(weightOf)) return draw(ofVersion, seed, (one) => [one.offer.key, weightOf(one) ?? 0]);
  const unweighted = ofVersion.filter((one) => weightOf(one) === undefined);
  return unweighted.length > 0 ? unweighted : ofVersion;
}

/** Weighted rendezvous hashing: raising one group's weight moves calls only to that group. */
function draw(targets: Target[], seed: string, groupOf: (target: Target) => [name: string, weight: number]): Target[] {
  let [winner, best] = ["", -1];
  for (const [name, weight] of new Map(targets.map(groupOf))) {
    const uniform = (hash("sha256", `${seed}/${name}`, "buffer").readUIntBE(0, 6) + 0.5) / 2 ** 48;
    const score = weight / -Math.log(uniform);
    if (score > best) [winner, best] = [name, score];
  }
  return targets.filter((target) => groupOf(target)[0] === winner);
}
