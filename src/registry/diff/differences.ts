import type { Principal } from "../../access/principal.js";
import { EMPTY_POLICY, type Rights } from "../../access/rights.js";
import { OFFER_DEFAULTS } from "../../declarations/forms/capability-form.js";
import { snakeKeys, toPolicyForm } from "../../declarations/print.js";
import { type Capability, type Catalogue, managesOffer, type Offer } from "../catalogue.js";
import type { Overlays } from "../overlays.js";
import { compareVersions } from "../plan.js";
import type { Proposal, Proposed } from "../proposal.js";
import { type OfferRecord, offerName, type RegistryChange, withoutOverlays } from "../records.js";
import { isWithdrawn } from "../weights.js";
import { mapInTurns } from "../writer.js";
import { capabilityBreaks, offerBreaks, policyBreaks } from "./breaks.js";
import { capabilityFields, type FieldDifference, fieldDifferences, offerFields } from "./fields.js";
import { lostByCapability, termsOf } from "./loosened.js";
import { lostByPolicy } from "./lost-protections.js";

export interface Difference extends Pick<RegistryChange, "kind" | "name" | "action"> {
  fields: FieldDifference[];
  breaking: string[];
  comparedWith?: string;
}

const MOST_REASONS = 20;
const UNSAID_OFFER = snakeKeys({
  ...OFFER_DEFAULTS,
  version: undefined,
  aliases: {},
  forbiddenParams: [],
  contextFields: [],
});
const UNSAID_CAPABILITY = { tags: [], example_queries: [], not_for: [], auth: { required: true, roles: [] } };

/** The policy, the overlays, and then the capabilities by name, each with its offers. */
export async function findDifferences(
  { catalogue, rights }: { catalogue: Catalogue; rights: Rights },
  principal: Principal,
  { policy, overlays }: Proposal,
  proposed: Proposed,
  changes: RegistryChange[],
): Promise<Difference[]> {
  const { tenant } = principal;
  const current = rights.policy(tenant);
  const ofPolicy: Difference = {
    kind: "policy",
    name: tenant,
    action: current === EMPTY_POLICY ? "created" : "updated",
    fields: fieldDifferences(toPolicyForm(current), toPolicyForm(policy)),
    breaking: [...lostByPolicy(current, policy), ...policyBreaks(current, policy)],
  };
  const ofCapabilities = await mapInTurns([...proposed.keys()].sort(), (name) =>
    compareCapability(principal, catalogue.get(tenant, name), proposed.get(name)),
  );
  // Whatever an apply would write is a difference, also where no value that is shown here changes.
  const written = new Set(changes.map(({ kind, name }) => `${kind} ${name}`));
  return [ofPolicy, ...compareOverlays(catalogue.overlays(tenant), overlays), ...ofCapabilities.flat()]
    .filter(({ kind, name, fields, breaking }) => fields.length + breaking.length > 0 || written.has(`${kind} ${name}`))
    .map((one) => ({ ...one, breaking: fewOf(one.breaking) }));
}

function fewOf(reasons: string[]): string[] {
  const more = reasons.length - MOST_REASONS;
  return more > 0 ? [...reasons.slice(0, MOST_REASONS), `and ${more} more`] : reasons;
}

function actionOf(before: unknown, after: unknown): Difference["action"] {
  return before ? (after ? "updated" : "deleted") : "created";
}

/** What an overlay breaks is shown with each capability that it changes. */
function compareOverlays(before: Overlays, after: Overlays): Difference[] {
  return after.changedSince(before).all.map(({ match }) => {
    const [old, now] = [before.get(match), after.get(match)];
    const fields = fieldDifferences(snakeKeys(old?.fields ?? {}), snakeKeys(now?.fields ?? {}));
    return { kind: "overlay", name: match, action: actionOf(old, now), fields, breaking: [] };
  });
}

/** Lists the changes to the values in use, and then the changes to declared values that an overlay overrides. */
function withOverridden(inUse: FieldDifference[], declared: FieldDifference[]): FieldDifference[] {
  const shown = new Set(inUse.map(({ name }) => name));
  return [...inUse, ...declared.flatMap((one) => (shown.has(one.name) ? [] : { ...one, overridden: true }))];
}

function compareCapability(principal: Principal, before?: Capability, after?: Capability): Difference[] {
  const name = (before ?? after)?.name;
  if (name === undefined) return [];
  const own: Difference = { kind: "capability", name, action: actionOf(before, after), fields: [], breaking: [] };
  if (!after) own.breaking = ["calls of it fail"];
  else if (!before) own.fields = fieldDifferences(UNSAID_CAPABILITY, capabilityFields(after.record));
  else {
    own.fields = withOverridden(
      fieldDifferences(capabilityFields(before.record), capabilityFields(after.record)),
      fieldDifferences(
        capabilityFields(withoutOverlays(before.record)),
        capabilityFields(withoutOverlays(after.record)),
      ),
    );
    own.breaking = [
      ...lostByCapability(termsOf(before), termsOf(after)),
      ...capabilityBreaks(before.record.spec, after.record.spec),
    ];
    if (serving(before).length > 0 && serving(after).length === 0) own.breaking.push("no offer takes its calls");
    if (after.record.held === "captures" && before.record.held !== "captures")
      own.breaking.push("an intent no longer runs it, until an admin accepts its texts");
  }
  const keys = new Set([...(before?.declared.keys() ?? []), ...(after?.declared.keys() ?? [])]);
  return [own, ...[...keys].map((key) => compareOffer(principal, key, before, after))];
}

function newest(offers: OfferRecord[]): OfferRecord | undefined {
  return offers.sort((a, b) => compareVersions(b.spec.version, a.spec.version))[0];
}

function serving(capability: Capability | undefined): Offer[] {
  return [...(capability?.offers.values() ?? [])].filter(
    (one) => !one.disabled && !isWithdrawn(capability?.weights, one),
  );
}

function compareOffer(principal: Principal, key: string, before?: Capability, after?: Capability): Difference {
  const [oldDeclared, newDeclared] = [before?.declared.get(key), after?.declared.get(key)];
  const [old, now] = [before?.offers.get(key), after?.offers.get(key)];
  const { capability, spec } = (oldDeclared ?? newDeclared) as Offer;
  const found: Difference = {
    kind: "offer",
    name: offerName(capability, spec),
    action: actionOf(oldDeclared, newDeclared),
    fields: [],
    breaking: [],
  };
  if (oldDeclared && newDeclared) {
    const declared = fieldDifferences(offerFields(oldDeclared), offerFields(newDeclared));
    found.fields =
      old && now ? withOverridden(fieldDifferences(offerFields(old), offerFields(now)), declared) : declared;
    if (old && now) found.breaking = offerBreaks(old.spec, now.spec, true);
    else if (old || now) found.fields.push({ name: "waits_for_review", before: !old, after: !now });
  } else if (newDeclared) {
    const earlier = newest(
      serving(before).filter((one) => one.spec.agent === spec.agent && managesOffer(principal, capability, one)),
    );
    found.fields = fieldDifferences(earlier ? offerFields(earlier) : UNSAID_OFFER, offerFields(now ?? newDeclared));
    found.comparedWith = earlier?.spec.version;
    const beside = earlier ?? newest(serving(before));
    if (beside && now) found.breaking = offerBreaks(beside.spec, now.spec, false);
  }
  if (old && !now && serving(before).includes(old)) {
    const tries = serving(after).map((one) => offerBreaks(old.spec, one.spec, true));
    found.breaking = tries.sort((a, b) => a.length - b.length)[0] ?? [];
  }
  return found;
}
