import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import type { CapabilitySchema, ListRequest, ListResponseSchema, OfferSchema } from "../../gen/reach/v1/registry_pb.js";
import type { Principal } from "../access/principal.js";
import type { Endpoint } from "../declarations/types.js";
import { type Capability, managesCapability, managesOffer, maySee, type Offer } from "../registry/catalogue.js";
import { acceptsIntent } from "../registry/records.js";
import type { Domain } from "./domain.js";
import { jsonText } from "./messages.js";

export function listCapabilities(
  domain: Domain,
  principal: Principal,
  request: ListRequest,
): MessageInitShape<typeof ListResponseSchema> {
  domain.rateLimit(principal);
  const after = Buffer.from(request.pageToken, "base64url").toString();
  const visible = domain.catalogue
    .list(principal.tenant)
    .filter((one) => (!request.domain || one.record.spec.domain === request.domain) && maySee(principal, one));
  const rest = visible.filter(({ name }) => name > after).sort((a, b) => (a.name < b.name ? -1 : 1));
  const page = rest.slice(0, request.pageSize || 100);
  return {
    capabilities: page.map((capability) => capabilityMessage(domain, principal, capability)),
    nextPageToken: page.length < rest.length ? Buffer.from(page.at(-1)?.name ?? "").toString("base64url") : "",
    total: visible.length,
  };
}

export function capabilityMessage(
  domain: Domain,
  principal: Principal,
  capability: Capability,
): MessageInitShape<typeof CapabilitySchema> {
  const { record } = capability;
  const offers = [...capability.offers.values()].map((offer) => offerMessage(domain, principal, capability, offer));
  return {
    ...record.spec,
    // They are other callers' own words.
    acceptedExamples: managesCapability(principal, record) ? record.acceptedExamples : [],
    owner: record.owner,
    disabled: record.disabled,
    held: record.held !== undefined,
    online: offers.some((offer) => offer.online),
    offers,
  };
}

function offerMessage(
  { catalogue, health }: Domain,
  principal: Principal,
  capability: Capability,
  offer: Offer,
): MessageInitShape<typeof OfferSchema> {
  const { spec } = offer;
  const targets = catalogue.targets(capability).filter((target) => target.offer === offer);
  const usable = health.usable(targets);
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
  };
  if (!managesOffer(principal, offer)) return terms;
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
    breakerOpen: usable.length < targets.length,
    latencyMs: mean(observed.flatMap(({ latencyMs }) => latencyMs ?? [])),
    successRate: mean(observed.map(({ success }) => success)),
  };
}

/** Without the query, where people put keys. */
function describeEndpoint(endpoint: Endpoint): string {
  if (endpoint.type === "peer") return `peer ${endpoint.peer}`;
  return "url" in endpoint && endpoint.url ? `${endpoint.type} ${endpoint.url.split("?")[0]}` : endpoint.type;
}
