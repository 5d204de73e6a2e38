import type { Audit } from "../../access/audit.js";
import { type MaskRights, showText } from "../../access/masks/masks.js";
import { type Principal, visibleAgent } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import type { LearnedWording, LearningStore } from "../../stores/ledger/ledger.js";

interface Filter {
  agent: string;
  capability: string;
}

export interface LearnedWordingParts {
  ledger: LearningStore;
  audit: Audit;
  rights: MaskRights;
}

export async function listLearned(
  { ledger, rights }: LearnedWordingParts,
  principal: Principal,
  { agent, capability }: Filter,
  page: { limit: number; after?: Pick<LearnedWording, "learnedAt" | "id"> },
): Promise<LearnedWording[]> {
  const rows = await ledger.listLearned({
    tenant: principal.tenant,
    caller: visibleAgent(principal, agent),
    capability,
    ...page,
  });
  return rows.map((row) => ({ ...row, intent: showText(rights, principal, row.capability, row.intent) }));
}

/** Says how many wordings were forgotten. */
export async function forgetLearned(
  { ledger, audit }: LearnedWordingParts,
  principal: Principal,
  { ids, agent, capability }: Filter & { ids: string[] },
): Promise<number> {
  if (ids.length === 0 && !agent && !capability) {
    throw new Refusal("invalid_request", "Say what to forget: give ids, an agent or a capability.");
  }
  const caller = visibleAgent(principal, agent);
  const forgotten = await ledger.forgetLearned({ tenant: principal.tenant, caller, capability, ids });
  const basis = `${forgotten} of ${caller ?? "any agent"}`;
  if (forgotten > 0)
    await audit(principal, { action: "wording.forget", subject: capability || (caller ?? "*"), basis });
  return forgotten;
}
