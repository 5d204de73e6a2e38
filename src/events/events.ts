import { randomUUID } from "node:crypto";
import type { Audit } from "../access/audit.js";
import { type MaskRights, maskerOf } from "../access/masks/masks.js";
import { denial, judgeCall, mayProvide, type Principal, visibleAgent } from "../access/principal.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { checkId, checkPayload } from "../base/payloads.js";
import type { Ties } from "../calls/model/call.js";
import { overQuota } from "../context/context.js";
import { type Catalogue, managesOffer } from "../registry/catalogue.js";
import { visibleCapability } from "../registry/manage.js";
import type { Directory } from "../stores/directory.js";
import type { ChangeLog, StoredEvent, Subscription, WebhookStore } from "../stores/ledger/ledger.js";

export interface EventParts {
  ledger: ChangeLog & WebhookStore;
  directory: Directory;
  catalogue: Catalogue;
  guard: AddressGuard;
  audit: Audit;
  limits: Limits;
}

export async function publish(
  { catalogue, ledger, limits }: EventParts,
  principal: Principal,
  request: { capability: string; type: string; dataJson: string; eventId: string },
  ties?: Ties,
): Promise<{ eventId: string; cursor: number }> {
  const { capability, type } = request;
  const { tenant, agent } = principal;
  if (!mayProvide(principal, capability))
    throw denial(principal, `publish under ${capability}`, ["--provide", capability]);
  const { offers } = visibleCapability(catalogue, principal, capability);
  if (!principal.admin && ![...offers.values()].some((offer) => managesOffer(principal, capability, offer))) {
    throw new Refusal("permission_denied", `${agent} has no offer of ${capability}, so it may not publish under it.`);
  }
  checkId("event_id", request.eventId);
  const dataJson = request.dataJson || "null";
  checkPayload("the event", dataJson, limits);
  const eventId = request.eventId || randomUUID();
  const event = {
    eventId,
    capability,
    type,
    publisher: agent,
    dataJson,
    ties: ties?.subject || ties?.sessionId ? ties : undefined,
  };
  const cursor = await ledger.publishEvent({ tenant, event, maxTenantBytes: limits.tenant_stored_bytes });
  if (cursor === "over_quota") throw overQuota(limits, agent);
  return { eventId, cursor };
}

declare const SHOWN: unique symbol;
export type ShownEvent = StoredEvent & { readonly [SHOWN]: true };

/** An event without what the policy masks from this reader. */
export function showEvent(rights: MaskRights, reader: Principal, event: StoredEvent): ShownEvent {
  const masker = maskerOf(rights, reader, event.capability);
  const masked = masker && { ...event, type: masker.text(event.type), dataJson: masker.json(event.dataJson) };
  return (masked ?? event) as ShownEvent;
}

/** Whoever may call a capability may hear its events. */
export function checkSubscriber(catalogue: Catalogue, principal: Principal, name: string): void {
  const capability = catalogue.get(principal.tenant, name) ?? visibleCapability(catalogue, principal, name);
  const verdict = judgeCall(principal, name, capability.record.spec.access);
  if (!verdict.allowed) throw denial(principal, `subscribe to ${name}`, verdict.missing);
}

/** Hands a stream's `require` the check of its right to the capability, which another replica may just have added. */
export async function requireSubscriber(
  { catalogue, directory }: EventParts,
  name: string,
  require: (check: (current: Principal) => void) => void,
): Promise<void> {
  await directory.catchUp().catch(() => {});
  require((current) => checkSubscriber(catalogue, current, name));
}

export function listSubscriptions({ ledger }: EventParts, principal: Principal): Promise<Subscription[]> {
  return ledger.listSubscriptions({ tenant: principal.tenant, agent: visibleAgent(principal) });
}

export async function createSubscription(
  { catalogue, guard, ledger, audit }: EventParts,
  principal: Principal,
  { capability, url }: { capability: string; url: string },
): Promise<Subscription> {
  const { tenant, agent, identity } = principal;
  checkSubscriber(catalogue, principal, capability);
  await checkCallbackUrl(guard, principal, url);
  const subscription = { id: `sub_${randomUUID()}`, tenant, agent, capability, url };
  const id = await ledger.createSubscription({ ...subscription, identity });
  if (id === undefined)
    throw new Refusal("too_large", "An agent may have 1,000 webhook subscriptions, and 16 to one capability.");
  if (id === subscription.id) await audit(principal, { action: "subscription.create", subject: capability, basis: id });
  return { ...subscription, id };
}

export async function deleteSubscription(
  { ledger, audit }: EventParts,
  principal: Principal,
  id: string,
): Promise<void> {
  if (!(await ledger.deleteSubscription({ tenant: principal.tenant, agent: visibleAgent(principal), id }))) {
    throw new Refusal("not_found", `No subscription has the id ${id}.`);
  }
  await audit(principal, { action: "subscription.delete", subject: id });
}

export async function checkCallbackUrl(guard: AddressGuard, principal: Principal, url: string): Promise<void> {
  checkId("callback_url", url);
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    const message = "must be an http or https URL with no user or password";
    throw new Refusal("invalid_request", `callback_url ${message}.`, { fields: [{ field: "callback_url", message }] });
  }
  await guard.check(url, principal.hosts);
}
