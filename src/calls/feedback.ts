import { hash } from "node:crypto";
import { denial, judgeCall, type Principal, requireAdmin } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { managesCapability } from "../registry/catalogue.js";
import { editCapability, visibleCapability } from "../registry/manage.js";
import { REGISTRY_KEY } from "../registry/records.js";
import { toRoutable } from "../registry/routables.js";
import type { Routing } from "../routing/types.js";
import type { NewProposal, Proposal } from "../stores/ledger/proposals.js";
import type { CallParts } from "./parts.js";
import type { Wanted } from "./request.js";

const MAX_EXAMPLE_CHARS = 1000;
const MAX_ACCEPTED = 200;

const idOf = (...parts: string[]): string => hash("sha256", parts.join("\n")).slice(0, 20);
const asExample = (intent: string): string => intent.replace(/[\s\p{Cc}\p{Cs}]+/gu, " ").trim();

function proposalOf({ tenant, agent }: Principal, capability: string, text: string): NewProposal {
  const intent = asExample(text);
  return { id: `ex_${idOf(tenant, capability, intent)}`, tenant, capability, intent, proposedBy: agent };
}

/** Remembers a close race, so that the caller's pick becomes a proposal. Losing one costs only that proposal. */
export async function noteQuestion(
  { ledger }: CallParts,
  { tenant, agent }: Principal,
  { intent }: Wanted,
  routing: Routing,
): Promise<void> {
  if (routing.decision !== "ambiguous" || !intent || intent.length > MAX_EXAMPLE_CHARS) return;
  const candidates = routing.candidates.map((candidate) => candidate.capability);
  await ledger.noteQuestion({ id: idOf(tenant, agent, intent), candidates }).catch(() => {});
}

export function notePick({ ledger }: CallParts, principal: Principal, { intent, capability }: Wanted): void {
  if (!intent || !capability || intent.length > MAX_EXAMPLE_CHARS) return;
  const questionId = idOf(principal.tenant, principal.agent, intent);
  ledger.answerQuestion({ questionId, proposal: proposalOf(principal, capability, intent) }).catch(() => {});
}

export async function propose(parts: CallParts, principal: Principal, intent: string, name: string): Promise<string> {
  parts.rateLimit(principal);
  const verdict = judgeCall(principal, name, visibleCapability(parts.catalogue, principal, name).record.spec.access);
  if (!verdict.allowed) throw denial(principal, `call ${name}`, verdict.missing);
  const proposal = proposalOf(principal, name, intent);
  if (!proposal.intent) throw new Refusal("invalid_request", "The intent is empty.");
  if (await parts.ledger.proposeExample(proposal)) return proposal.id;
  throw new Refusal("overloaded", "Too many of this agent's proposals are waiting for a decision.");
}

export async function listProposals(
  parts: CallParts,
  principal: Principal,
  filter: { id?: string; capability?: string },
): Promise<Proposal[]> {
  const proposals = await parts.ledger.listProposals({ tenant: principal.tenant, ...filter });
  const mayDecide = ({ capability }: Proposal): boolean => {
    const record = parts.catalogue.get(principal.tenant, capability)?.record;
    return record !== undefined && managesCapability(principal, record);
  };
  return proposals.filter(mayDecide).slice(0, 1000);
}

export async function decideProposal(
  parts: CallParts,
  principal: Principal,
  id: string,
  accept: boolean,
): Promise<void> {
  const { catalogue, index } = parts;
  const { tenant } = principal;
  const [proposal] = id ? await listProposals(parts, principal, { id }) : [];
  if (!proposal) throw new Refusal("not_found", `No proposal that ${principal.agent} may decide has the id ${id}.`);
  const { capability: name, intent } = proposal;
  const examplesAfter = (before: string[] = []): string[] => [
    ...before.filter((one) => one !== intent),
    ...(accept ? [intent] : []),
  ];

  if (accept) {
    const { record, offers } = visibleCapability(catalogue, principal, name);
    const acceptedExamples = examplesAfter(record.acceptedExamples);
    if (acceptedExamples.length > MAX_ACCEPTED)
      throw new Refusal("too_large", `A capability takes ${MAX_ACCEPTED} accepted examples.`);
    const routable = toRoutable({ ...record, acceptedExamples }, offers.values());
    await index.prepare(tenant, [routable]);
    const captures = (await index.overlaps(tenant, [routable])).some(
      ({ other, capturedExamples }) =>
        capturedExamples.length > 0 && catalogue.get(tenant, other)?.record.owner !== record.owner,
    );
    if (captures) requireAdmin(principal, "accept an example that would capture another owner's");
  }
  await editCapability(parts, principal, name, (plan, { record }) => {
    if (accept === (record.acceptedExamples ?? []).includes(intent)) return;
    plan.record = { ...record, acceptedExamples: examplesAfter(record.acceptedExamples) };
    plan.dirty.add(REGISTRY_KEY.capability(tenant, name));
    plan.changes.push({ kind: "capability", name, action: "updated", fields: ["accepted_examples"] });
  });
  await parts.ledger.closeProposal({ id, accepted: accept });
}
