import type { Principal } from "../../access/principal.js";
import { maySee } from "../../registry/catalogue.js";
import { isIndexUnavailable } from "../../registry/holds.js";
import { runsOnlyByName } from "../../routing/may-run.js";
import type { Proposal } from "../../stores/ledger/ledger.js";
import { type ChooseParts, choose, type DecidingParts } from "./choose.js";

/** Routes each accepted example, and gives a warning for each that does not run its capability. */
export async function exampleWarnings(
  parts: ChooseParts,
  principal: Principal,
  accepted: Proposal[],
): Promise<string[]> {
  const warnings: string[] = [];
  try {
    for (const proposal of accepted) {
      const cause = await whyItMisses(parts, principal, proposal);
      if (cause) warnings.push(`"${proposal.intent}" is accepted, but does not run ${proposal.capability}: ${cause}.`);
    }
  } catch (error) {
    if (!isIndexUnavailable(error)) throw error;
    warnings.push("The index is unavailable, so Reach could not check where the accepted intents go.");
  }
  return warnings;
}

async function whyItMisses(
  { catalogue, rights, router, learning }: ChooseParts,
  principal: Principal,
  { tenant, capability: name, intent }: Proposal,
): Promise<string | undefined> {
  const record = catalogue.get(tenant, name)?.record;
  if (!record || record.disabled) return "the capability is disabled";
  if (record.held) return "the capability is held, so it runs only by name";
  if (runsOnlyByName(record.spec)) return "the capability runs only when a request names it";

  // As for a caller that may call everything and has taught the router nothing.
  const untaught: DecidingParts["learning"] = {
    examplesOf: (...wording) => learning.examplesOf(...wording),
    learnedBy: async () => undefined,
    useOf: async () => undefined,
  };
  const { decision, candidates } = await choose(
    { catalogue, rights, router, learning: untaught, nameFallback: false },
    { tenant, agent: principal.agent, permitted: () => true },
    { intent },
    { limit: 2 },
  );
  const [best, next] = candidates.map(({ capability }) => capability);
  if (decision === "matched" && best === name) return undefined;
  const rival = catalogue.get(tenant, (best === name ? next : best) ?? "");
  if (decision === "no_match" || !rival) return "the router does not match it. Check the policy's exclusion rules";
  const other = maySee(principal, rival) ? rival.name : "another capability";
  return decision === "matched"
    ? `it still goes to ${other}. Add the wording to that one's not_for, or take it out of its examples`
    : `${other} matches it too, so callers are asked to choose. Add the wording to that one's not_for, or take it out of its examples`;
}
