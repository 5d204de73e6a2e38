import type { Capability, Target } from "../../registry/catalogue.js";
import type { CallStore } from "../../stores/ledger/ledger.js";
import { type Drawn, drawTargets } from "./draw.js";

/** The targets of a new call's version, and the version that its session is on from now. */
export async function chooseVersion(
  ledger: CallStore,
  capability: Capability,
  up: Target[],
  call: Drawn,
): Promise<{ targets: Target[]; sessionVersion?: string }> {
  const { tenant, name, offers } = capability;
  const { caller, sessionId, terms } = call;
  const hasChoice =
    terms.version === undefined && new Set([...offers.values()].map(({ spec }) => spec.version)).size > 1;
  if (sessionId === undefined || !hasChoice) return { targets: drawTargets(capability, up, call) };
  // The session's version is remembered, because the hash alone would move it when the percents change or a version
  // comes online.
  const earlier = await ledger.findSessionVersion({ tenant, caller, sessionId, capability: name });
  const targets = drawTargets(capability, up, { ...call, terms: { ...terms, sessionVersion: earlier } });
  return { targets, sessionVersion: targets[0]?.offer.spec.version ?? earlier };
}
