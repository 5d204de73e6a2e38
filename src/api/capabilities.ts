import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type {
  CapabilitySchema,
  ListPendingRequest,
  ListPendingResponseSchema,
  ListRequest,
  ListResponseSchema,
  OfferSchema,
  PendingChangeSchema,
} from "../../gen/reach/v1/registry_pb.js";
import type { Keys } from "../access/keys.js";
import { type MaskRights, showExample } from "../access/masks/masks.js";
import type { Principal } from "../access/principal.js";
import type { Health } from "../calls/delivery/health.js";
import {
  type Capability,
  type Catalogue,
  managesCapability,
  managesOffer,
  mayCall,
  maySee,
  type Offer,
} from "../registry/catalogue.js";
import { awaitsIndex } from "../registry/holds.js";
import { acceptsIntent, describeEndpoint } from "../registry/records.js";
import { capturedExamples, listPending, positionOf, visiblePending } from "../registry/review.js";
import { type CapabilityIndex, writtenExamplesOf } from "../registry/routables.js";
import { heaviestFirst, isWithdrawn } from "../registry/weights.js";
import type { FailingCapabilities } from "../reports/failing.js";
import { jsonText } from "./messages.js";

const PENDING_PAGE = { changes: 100, characters: 1_000_000 };

interface CapabilityViewParts {
  catalogue: Catalogue;
  health: Health;
  rights: MaskRights;
  failing: FailingCapabilities;
}

export async function listCapabilities(
  parts: CapabilityViewParts,
  principal: Principal,
  request: ListRequest,
): Promise<MessageInitShape<typeof ListResponseSchema>> {
  const toMessage = await capabilityPresenter(parts, principal);
  const after = Buffer.from(request.pageToken, "base64url").toString();
  const wanted = request.nameContains.toLowerCase();
  const visible = parts.catalogue
    .list(principal.tenant)
    .filter((one) => !wanted || one.name.toLowerCase().includes(wanted))
    .filter((one) => (!request.domain || one.record.spec.domain === request.domain) && maySee(principal, one));
  // No name starts with a space, so the name that was asked for sorts first.
  const placeOf = (name: string): string => (wanted && name.toLowerCase() === wanted ? ` ${name}` : name);
  const rest = visible
    .map((capability) => ({ capability, place: placeOf(capability.name) }))
    .filter(({ place }) => place > after)
    .sort((a, b) => (a.place < b.place ? -1 : 1));
  const page = rest.slice(0, request.pageSize || 100);
  return {
    capabilities: page.map(({ capability }) => toMessage(capability)),
    nextPageToken: page.length < rest.length ? Buffer.from(page.at(-1)?.place ?? "").toString("base64url") : "",
    total: visible.length,
  };
}

/**
 * Reads the tenant's failures once, for any number of messages. Look the capabilities up afterwards, since one may be
 * deleted during the wait.
 */
export async function capabilityPresenter(
  parts: CapabilityViewParts,
  principal: Principal,
): Promise<(capability: Capability) => MessageInitShape<typeof CapabilitySchema>> {
  const isFailing = await parts.failing.testFor(principal.tenant);
  return (capability) => capabilityMessage(parts, principal, capability, isFailing(capability));
}

function capabilityMessage(
  parts: CapabilityViewParts,
  principal: Principal,
  capability: Capability,
  failing: boolean,
): MessageInitShape<typeof CapabilitySchema> {
  const { record, weights, tenant, name } = capability;
  const overlays = parts.catalogue.overlays(tenant).of(name);
  const sorted = [...capability.offers.values()].sort((a, b) => heaviestFirst(weights, a.spec, b.spec));
  const offers = sorted.map((offer) => offerMessage(parts, principal, capability, offer));
  return {
    ...record.spec,
    autoRoute: record.spec.autoRoute !== false,
    autoRouteOptIn: record.spec.autoRoute === true,
    writtenExamples: writtenExamplesOf(record),
    pendingChanges: visiblePending(principal, capability).filter(({ rejected }) => !rejected).length,
    indexing: awaitsIndex(record),
    // They are other callers' own words.
    acceptedExamples: managesCapability(principal, record)
      ? record.acceptedExamples?.map((one) => showExample(parts.rights, tenant, name, one))
      : [],
    overlays: managesCapability(principal, record) ? overlays.map(({ match }) => match) : [],
    owner: record.owner,
    mayCall: mayCall(principal, capability),
    disabled: record.disabled,
    held: record.held !== undefined,
    online: sorted.some((offer, at) => offers[at]?.online && !isWithdrawn(weights, offer)),
    failing,
    offers,
  };
}

function offerMessage(
  { catalogue, health }: CapabilityViewParts,
  principal: Principal,
  capability: Capability,
  offer: Offer,
): MessageInitShape<typeof OfferSchema> {
  const { spec } = offer;
  const targets = catalogue.targets(capability).filter((target) => target.offer === offer);
  const usable = health.usable(targets, principal.agent);
  const terms = {
    agent: spec.agent,
    version: spec.version,
    inputSchemaJson: jsonText(spec.inputSchema),
    outputSchemaJson: jsonText(spec.outputSchema),
    idempotent: spec.idempotent,
    timeoutMs: spec.timeoutMs,
    costPerCall: spec.costPerCall,
    requiresTicket: spec.requiresTicket,
    acceptsIntent: acceptsIntent(spec),
    disabled: offer.disabled,
    online: usable.length > 0,
    weight: capability.weights?.offers.get(offer.key),
    hasCheck: spec.check !== undefined || targets.some(({ check }) => check),
  };
  if (!managesOffer(principal, capability.name, offer)) return terms;
  const observed = targets.map((target) => health.of(target));
  const mean = (values: number[]): number => values.reduce((sum, value) => sum + value / values.length, 0);
  return {
    ...terms,
    endpoint: spec.endpoint ? describeEndpoint(spec.endpoint) : spec.endpointHint,
    instances: catalogue.servers(capability, offer).map(({ instance, served }) => ({
      id: instance.id,
      registeredAt: timestampFromMs(instance.registeredAt),
      disabled: catalogue.isDisabled(instance.holder),
      healthy: !served.unhealthy,
    })),
    breakerOpen: targets.some((target) => health.isFailing(target)),
    latencyMs: mean(observed.flatMap(({ latencyMs }) => latencyMs ?? [])),
    successRate: mean(observed.map(({ success }) => success)),
  };
}

export async function listPendingChanges(
  parts: { catalogue: Catalogue; index: CapabilityIndex; rights: MaskRights; keys: Keys },
  principal: Principal,
  { capability, includeRejected, pageToken }: ListPendingRequest,
): Promise<MessageInitShape<typeof ListPendingResponseSchema>> {
  const all = (await listPending(parts, principal, capability)).filter(({ rejected }) => includeRejected || !rejected);
  const after = Buffer.from(pageToken, "base64url").toString();
  const rest = all.filter((pending) => positionOf(pending) > after);
  const changes: MessageInitShape<typeof PendingChangeSchema>[] = [];
  const shown = (name: string, example: string): string => showExample(parts.rights, principal.tenant, name, example);
  let characters = 0;
  for (const { offer, fields: values, ...pending } of rest.slice(0, PENDING_PAGE.changes)) {
    if (characters > PENDING_PAGE.characters) break;
    const fields = values.map(({ name, before, after }) => ({
      name,
      oldJson: JSON.stringify(before) ?? "",
      newJson: JSON.stringify(pending.kind === "example" ? shown(pending.capability, after as string) : after) ?? "",
    }));
    for (const { oldJson, newJson } of fields) characters += oldJson.length + newJson.length;
    const captured =
      capability && pending.kind === "capture" ? await capturedExamples(parts, principal, capability) : [];
    changes.push({
      ...pending,
      captured: captured.map((one) => ({ ...one, example: shown(one.capability, one.example) })),
      agent: offer?.record.spec.agent,
      version: offer?.record.spec.version,
      fields,
    });
  }
  const last = changes.length < rest.length && rest[changes.length - 1];
  return { changes, total: all.length, nextPageToken: last ? Buffer.from(positionOf(last)).toString("base64url") : "" };
}
