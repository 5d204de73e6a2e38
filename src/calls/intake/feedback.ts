import { hash } from "node:crypto";
import type { Keys } from "../../access/keys.js";
import { showExample } from "../../access/masks/masks.js";
import { holdsPlaceholder } from "../../access/masks/placeholders.js";
import { denial, judgeCall, type Principal, requireAdmin } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import { type Capability, type Catalogue, managesCapability } from "../../registry/catalogue.js";
import { editCapability, type ManageParts, visibleCapability } from "../../registry/manage.js";
import { putRecord } from "../../registry/plan.js";
import { type CapabilityIndex, toRoutable } from "../../registry/routables.js";
import type { Routing } from "../../routing/types.js";
import { valuesToSetAside } from "../../routing/wording.js";
import {
  asExample,
  type LearningStore,
  type NewProposal,
  type Proposal,
  type ProposalStatus,
  type SentWording,
} from "../../stores/ledger/ledger.js";
import type { Ties } from "../model/call.js";
import { maskPayload, withoutMaskedFields } from "../receipts/secrets.js";
import { type Learning, MAX_EXAMPLE_CHARS } from "./learning.js";
import type { Wanted } from "./request.js";

const MAX_ACCEPTED = 200;

const idOf = (...parts: string[]): string => hash("sha256", parts.join("\n")).slice(0, 20);
/** Keyed, since a plain hash would let whoever reads the Ledger guess a short secret in the intent. */
const questionIdOf = (keys: Keys, ...parts: string[]): string => keys.hash(`question/${idOf(...parts)}`);

export type FeedbackParts = ManageParts & {
  ledger: LearningStore;
  keys: Keys;
  rights: Rights;
  catalogue: Catalogue;
  index: CapabilityIndex;
};

/**
 * A wording with a masked value becomes no example. Whole, it would show the value to everyone. Masked, it would match
 * no real sentence, and an erasure could no longer find it by that value.
 */
const MASKED_VALUE = "holds a value that a mask hides, and an example is shared with every caller";

const proposalIdOf = (tenant: string, capability: string, intent: string): string =>
  `ex_${idOf(tenant, capability, intent)}`;
/** Starts the id that is shown for a proposal with a masked value. Its own is a plain hash, which would confirm a guess. */
const MASKED_ID = "ex_masked_";

function proposalOf(rights: Rights, { tenant, agent }: Principal, capability: string, text: string): NewProposal {
  const intent = showExample(rights, tenant, capability, asExample(text));
  return { id: proposalIdOf(tenant, capability, intent), tenant, capability, intent, proposedBy: agent };
}

/** Remembers a close race, so that the caller's pick becomes a proposal. Losing one costs only that proposal. */
export async function noteQuestion(
  { ledger, keys }: { ledger: LearningStore; keys: Keys },
  { tenant, agent }: Principal,
  { intent }: Wanted,
  routing: Routing,
): Promise<void> {
  if (routing.decision !== "ambiguous" || !intent || intent.length > MAX_EXAMPLE_CHARS) return;
  const candidates = routing.candidates.map((candidate) => candidate.capability);
  await ledger.noteQuestion({ id: questionIdOf(keys, tenant, agent, intent), candidates }).catch(() => {});
}

/** What a request that names this capability teaches, if it has an intent. */
export function sentWording(
  { learning, rights }: { rights: Rights; learning: Learning },
  principal: Principal,
  capability: Capability,
  { intent, params }: Wanted,
  ties: Ties,
): SentWording | undefined {
  if (intent === undefined) return undefined;
  // A wording outlasts its call, so one that repeats a secret teaches nothing.
  const policy = rights.policy(principal.tenant);
  if (maskPayload([capability], policy, { intent, params }).intent !== intent) return undefined;
  const wording = learning.wording(principal, capability.name, intent, valuesToSetAside(params));
  const isFree =
    wording && withoutMaskedFields([capability], policy, { intent: wording.intent, params }) === wording.intent;
  return isFree ? { ...wording, ties } : undefined;
}

/** Proposes the caller's pick as an example, without the values that were this one call's. */
export function notePick(
  { keys, ledger, rights }: { ledger: LearningStore; keys: Keys; rights: Rights },
  principal: Principal,
  intent: string,
  wording: SentWording,
): void {
  const questionId = questionIdOf(keys, principal.tenant, principal.agent, intent);
  const proposal = { ...proposalOf(rights, principal, wording.capability, wording.intent), ties: wording.ties };
  if (!holdsPlaceholder(proposal.intent)) ledger.answerQuestion({ questionId, proposal }).catch(() => {});
}

export async function propose(
  parts: FeedbackParts,
  principal: Principal,
  intent: string,
  name: string,
): Promise<Pick<Proposal, "id" | "status">> {
  const { ledger, catalogue, directory } = parts;
  // The example may have been accepted or removed on another replica a moment ago.
  await directory.catchUp();
  const { record } = visibleCapability(catalogue, principal, name);
  const verdict = judgeCall(principal, name, record.spec.access);
  if (!verdict.allowed) throw denial(principal, `call ${name}`, verdict.missing);
  const proposal = proposalOf(parts.rights, principal, name, intent);
  const { id, tenant } = proposal;
  if (!proposal.intent) throw new Refusal("invalid_request", "The intent is empty.");
  if (holdsPlaceholder(proposal.intent))
    throw new Refusal("invalid_request", `Not proposed: the intent ${MASKED_VALUE}. Word it without personal details.`);
  const isAccepted = record.acceptedExamples?.includes(proposal.intent);
  // An accepted example goes when its capability is deleted or changes hands, and may then be proposed anew.
  const reopen: ProposalStatus[] = managesCapability(principal, record) ? ["accepted", "rejected"] : ["accepted"];
  if (!(await ledger.proposeExample(proposal, isAccepted ? [] : reopen)))
    throw new Refusal("overloaded", "Too many of this agent's proposals are waiting for a decision.");
  if (isAccepted) return { id, status: "accepted" };
  const [stored] = await ledger.listProposals({ tenant, ids: [id] });
  return { id, status: stored?.status ?? "open" };
}

type ShownProposal = Proposal & { storedId: string };

/** A proposal may be older than the mask. */
function showProposal({ rights, keys }: FeedbackParts, stored: Proposal): ShownProposal {
  const intent = showExample(rights, stored.tenant, stored.capability, stored.intent);
  const id = intent === stored.intent ? stored.id : MASKED_ID + keys.pseudonym(`proposal/${stored.id}`);
  return { ...stored, id, intent, storedId: stored.id };
}

export async function listProposals(
  parts: FeedbackParts,
  principal: Principal,
  filter: { ids?: string[]; capability?: string },
): Promise<ShownProposal[]> {
  const proposals = await parts.ledger.listProposals({ tenant: principal.tenant, ...filter });
  const mayDecide = ({ capability }: Proposal): boolean => {
    const record = parts.catalogue.get(principal.tenant, capability)?.record;
    return record !== undefined && managesCapability(principal, record);
  };
  return proposals.filter(mayDecide).map((one) => showProposal(parts, one));
}

/** Goes by the ids that are shown, so a masked proposal's own id finds nothing. */
async function findProposals(parts: FeedbackParts, principal: Principal, ids: string[]): Promise<ShownProposal[]> {
  const named = await listProposals(parts, principal, { ids });
  const open = ids.some((id) => id.startsWith(MASKED_ID)) ? await listProposals(parts, principal, {}) : [];
  const byId = new Map([...named, ...open].map((one) => [one.id, one]));
  const wanted = new Set(ids);
  return [...byId.values()].filter(({ id }) => wanted.has(id));
}

/** Decides all or, if one of them cannot be decided, none. */
export async function decideProposals(
  parts: FeedbackParts,
  principal: Principal,
  ids: string[],
  { accept, onlyOpen }: { accept: boolean; onlyOpen?: boolean },
): Promise<Proposal[]> {
  const { catalogue, index } = parts;
  const { tenant } = principal;
  const proposals = await findProposals(parts, principal, ids);
  const unknown = ids.find((id) => !proposals.some((proposal) => proposal.id === id));
  if (unknown !== undefined)
    throw new Refusal("not_found", `No proposal that ${principal.agent} may decide has the id ${unknown}.`);
  const decided = onlyOpen && proposals.find(({ status }) => status !== "open");
  if (decided)
    throw new Refusal("not_found", `"${decided.intent}" has been ${decided.status} meanwhile, so nothing was decided.`);
  const masked = accept && proposals.find(({ intent }) => holdsPlaceholder(intent));
  if (masked)
    throw new Refusal("invalid_request", `Nothing was accepted: ${masked.id} ${MASKED_VALUE}. Reject that one.`);
  const names = [...new Set(proposals.map(({ capability }) => capability))];
  function examplesAfter(name: string, before: string[] = []): string[] {
    const intents = proposals.flatMap(({ capability, intent }) => (capability === name ? intent : []));
    return accept
      ? [...new Set([...before, ...intents])]
      : before.filter((one) => !intents.includes(showExample(parts.rights, tenant, name, one)));
  }

  if (accept) {
    const routables = names.map((name) => {
      const { record, offers } = visibleCapability(catalogue, principal, name);
      const acceptedExamples = examplesAfter(name, record.acceptedExamples);
      if (acceptedExamples.length > MAX_ACCEPTED)
        throw new Refusal(
          "too_large",
          `A capability takes ${MAX_ACCEPTED} accepted examples, and ${name} would have ${acceptedExamples.length}.`,
        );
      return toRoutable({ ...record, acceptedExamples }, offers.values());
    });
    await index.prepare(tenant, routables);
    const ownerOf = (name: string): string | undefined => catalogue.get(tenant, name)?.record.owner;
    const captures = (await index.overlaps(tenant, routables)).some(
      ({ capability, other, capturedExamples }) =>
        capturedExamples.length > 0 && ownerOf(other) !== ownerOf(capability),
    );
    if (captures) requireAdmin(principal, "accept an example that would capture another owner's");
  }
  for (const name of names) {
    await editCapability(parts, principal, name, (plan, { record }) => {
      const acceptedExamples = examplesAfter(name, record.acceptedExamples);
      if (acceptedExamples.length === (record.acceptedExamples?.length ?? 0)) return;
      putRecord(plan, { ...record, acceptedExamples });
      plan.changes.push({ kind: "capability", name, action: "updated", fields: ["accepted_examples"] });
    });
  }
  await parts.ledger.closeProposals({ ids: proposals.map(({ storedId }) => storedId), accepted: accept });
  return proposals;
}

/** It goes by the capability's record, because an example can outlast its proposal. */
export async function removeExample(
  parts: FeedbackParts,
  principal: Principal,
  name: string,
  text: string,
): Promise<void> {
  const { tenant, intent } = proposalOf(parts.rights, principal, name, text);
  let removed: string[] = [];
  const changes = await editCapability(parts, principal, name, (plan, { record }) => {
    if (!managesCapability(principal, record)) requireAdmin(principal, `remove an example of ${name}`);
    const { acceptedExamples = [] } = record;
    removed = acceptedExamples.filter((one) => showExample(parts.rights, tenant, name, one) === intent);
    if (removed.length === 0) return;
    putRecord(plan, { ...record, acceptedExamples: acceptedExamples.filter((one) => !removed.includes(one)) });
    plan.changes.push({ kind: "capability", name, action: "updated", fields: ["accepted_examples"] });
  });
  if (changes.length === 0) {
    const message = `${name} has no accepted example "${intent}". A declared example is removed from its declaration.`;
    throw new Refusal("not_found", message);
  }
  await parts.ledger.closeProposals({ ids: removed.map((one) => proposalIdOf(tenant, name, one)), accepted: false });
}
