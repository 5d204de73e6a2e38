import type { Keys } from "../access/keys.js";
import { type Principal, requireAdmin } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { AccessRule } from "../declarations/types.js";
import type { Directory } from "../stores/directory.js";
import type { Capability, Catalogue } from "./catalogue.js";
import { type CommitParts, type CommitResult, commitPlans } from "./commit.js";
import { isIndexUnavailable } from "./holds.js";
import { visibleCapability } from "./manage.js";
import { changeIdOf, mayDecide, mayView, type Pending, pendingOf } from "./pending.js";
import { type CapabilityPlan, putOffer, putRecord, startPlan } from "./plan.js";
import { planUpstreamValues } from "./plan-upstream.js";
import { type CapabilityRecord, type OfferRecord, offerName, withoutOverlays } from "./records.js";
import { type CapabilityIndex, toRoutable } from "./routables.js";
import { pick, SAFETY_FIELDS, WORDING_FIELDS } from "./upstream.js";
import { mapInTurns } from "./writer.js";

const REMEMBERED_REJECTIONS = 200;

export interface ReviewParts extends CommitParts {
  directory: Directory;
  catalogue: Catalogue;
  keys: Keys;
}

export function visiblePending(principal: Principal, { record, declared }: Capability): Pending[] {
  return pendingOf(withoutOverlays(record), declared).filter((pending) => mayView(principal, record, pending));
}

/** An example may be shown masked, and a plain hash of its text would confirm a guess. */
function withShownId(keys: Keys, tenant: string, pending: Pending): Pending {
  if (pending.kind !== "example") return pending;
  return { ...pending, id: changeIdOf(keys.pseudonym(`pending/${tenant}/${pending.id}`)) };
}

/** What waits and the agent may see, by capability and then by id. */
export async function listPending(
  { catalogue, keys }: Pick<ReviewParts, "catalogue" | "keys">,
  principal: Principal,
  name?: string,
): Promise<(Pending & { mayDecide: boolean })[]> {
  const capabilities = name ? [visibleCapability(catalogue, principal, name)] : catalogue.list(principal.tenant);
  const found = await mapInTurns(capabilities, (capability) =>
    // It may have been deleted between two turns.
    (capability.record ? visiblePending(principal, capability) : []).map((pending) => ({
      ...withShownId(keys, principal.tenant, pending),
      mayDecide: mayDecide(principal, capability.record, pending),
    })),
  );
  return found.flat().sort((a, b) => (positionOf(a) < positionOf(b) ? -1 : 1));
}

/** The other owners' examples that a held capability would capture. Those are for an admin's eyes only. */
export async function capturedExamples(
  { catalogue, index }: { catalogue: Catalogue; index: CapabilityIndex },
  { tenant, admin }: Principal,
  name: string,
): Promise<{ capability: string; example: string }[]> {
  const held = catalogue.get(tenant, name);
  if (!admin || held?.record.held !== "captures") return [];
  const { record, offers } = held;
  try {
    return (await index.overlaps(tenant, [toRoutable(record, offers.values())]))
      .filter(({ other }) => catalogue.get(tenant, other)?.record.owner !== record.owner)
      .flatMap(({ other, capturedExamples: examples }) => examples.map((example) => ({ capability: other, example })));
  } catch (error) {
    if (isIndexUnavailable(error)) return [];
    throw error;
  }
}

export function positionOf({ capability, id }: Pending): string {
  return `${capability} ${id}`;
}

/** Accepts or rejects. Unless every id is known and the agent's to decide, nothing is written. */
export async function decidePending(
  parts: ReviewParts,
  principal: Principal,
  ids: string[],
  accept: boolean,
): Promise<CommitResult> {
  await parts.directory.catchUp();
  const known = new Map((await listPending(parts, principal)).map((pending) => [pending.id, pending]));
  const byName = new Map<string, string[]>();
  for (const id of new Set(ids)) {
    const { capability } = known.get(id) ?? raiseGone(id);
    byName.set(capability, [...(byName.get(capability) ?? []), id]);
  }
  function plan(name: string): CapabilityPlan {
    const planned = startPlan(name, parts.catalogue.get(principal.tenant, name));
    const { record } = planned;
    const waiting = (record ? pendingOf(record, planned.offers) : []).map((one) =>
      withShownId(parts.keys, principal.tenant, one),
    );
    for (const id of byName.get(name) ?? []) {
      const pending = waiting.find((one) => one.id === id) ?? raiseGone(id);
      if (!mayDecide(principal, record as CapabilityRecord, pending))
        requireAdmin(principal, `decide ${id}, the ${pending.kind} that waits on ${name}`);
      (accept ? planAcceptance : planRejection)(planned, pending);
      const { offer, kind } = pending;
      planned.changes.push({
        ...(offer ? { kind: "offer", name: offerName(name, offer.record.spec) } : { kind: "capability", name }),
        action: accept ? "accepted" : "rejected",
        fields: [kind, id],
      });
    }
    return planned;
  }
  return commitPlans(parts, principal, [...byName.keys()], plan, {});
}

function raiseGone(id: string): never {
  const message = `Nothing waits under the id ${id}: it was decided, or its values have changed. See: reach pending`;
  throw new Refusal("not_found", message);
}

function planAcceptance(plan: CapabilityPlan, { id, kind, offer: subject, fields }: Pending): void {
  const before = plan.record as CapabilityRecord;
  putRecord(plan, { ...before, rejected: without(before.rejected, id) });
  const record = plan.record as CapabilityRecord;
  const key = subject?.key ?? "";
  const offer = plan.offers.get(key) as OfferRecord;
  if (kind === "tool")
    putRecord(plan, { ...record, disabled: undefined, unreviewed: undefined, adminDecides: undefined });
  else if (kind === "capture") putRecord(plan, { ...record, held: undefined, earlierTexts: undefined });
  else if (kind === "offer") putOffer(plan, key, { ...offer, acceptedAt: record.ownerChanges });
  else if (kind === "rule") putOffer(plan, key, { ...offer, acceptedAccess: fields[0]?.after as AccessRule });
  else if (kind === "example") {
    const example = fields[0]?.after as string;
    const acceptedExamples = [...new Set([...(record.acceptedExamples ?? []), example])];
    putRecord(plan, { ...record, acceptedExamples, waitingExamples: without(record.waitingExamples, example) });
  } else {
    const [taken, left] = kind === "upstream" ? [WORDING_FIELDS, SAFETY_FIELDS] : [SAFETY_FIELDS, WORDING_FIELDS];
    const proposed = offer.proposed ?? {};
    planUpstreamValues(plan, key, pick(proposed, taken), pick(proposed, left));
  }
}

function planRejection(plan: CapabilityPlan, { id, kind, fields }: Pending): void {
  const record = plan.record as CapabilityRecord;
  if (kind === "example")
    putRecord(plan, { ...record, waitingExamples: without(record.waitingExamples, fields[0]?.after as string) });
  else {
    const rejected = [...new Set([id, ...(record.rejected ?? [])])].slice(0, REMEMBERED_REJECTIONS);
    putRecord(plan, { ...record, rejected });
  }
}

function without(list: string[] | undefined, item: string): string[] | undefined {
  const rest = list?.filter((one) => one !== item);
  return rest?.length ? rest : undefined;
}
