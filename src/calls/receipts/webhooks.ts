import type { Audit } from "../../access/audit.js";
import { type Principal, visibleAgent } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import type { Page } from "../../base/page.js";
import { type Catalogue, mayCall } from "../../registry/catalogue.js";
import type { Directory } from "../../stores/directory.js";
import type { Change, ChangeLog, Webhook, WebhookStore } from "../../stores/ledger/ledger.js";

export interface WebhookParts {
  ledger: ChangeLog & WebhookStore;
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  audit: Audit;
}

/** What a webhook carries and for whom, or why it can no longer be sent. */
export async function readWebhook(
  { ledger, catalogue, rights }: WebhookParts,
  { tenant, identity, changeSeq }: Webhook,
): Promise<{ change: Change; owner: Principal } | { error: string }> {
  const change = await ledger.readChange(changeSeq);
  if (!change) return { error: "Its receipt or event is past retention." };
  const { event, at } = change;
  const owner = rights.resolve(identity);
  const capability = event && catalogue.get(tenant, event.capability);
  if (!owner || (event && !(capability && mayCall(owner, capability))))
    return { error: "The token that asked for it has been revoked, or has lost the right." };
  if (event && owner.expiresAt !== undefined && owner.expiresAt <= at)
    return { error: "The token that subscribed has expired. Subscribe again with the new one." };
  return { change, owner };
}

/** The agent's own webhooks or, for an admin, the tenant's. */
export async function listWebhooks(
  { ledger, rights }: WebhookParts,
  principal: Principal,
  filter: Page & { status?: string },
): Promise<(Webhook & { tokenRevoked: boolean })[]> {
  const webhooks = await ledger.listWebhooks({ ...filter, tenant: principal.tenant, agent: visibleAgent(principal) });
  return webhooks.map((webhook) => ({ ...webhook, tokenRevoked: !rights.resolve(webhook.identity) }));
}

export async function replayWebhook(parts: WebhookParts, principal: Principal, id: string): Promise<void> {
  const key = { tenant: principal.tenant, agent: visibleAgent(principal), id };
  const [webhook] = id ? await parts.ledger.listWebhooks({ ...key, limit: 1 }) : [];
  if (webhook) {
    await parts.directory.catchUp();
    const read = await readWebhook(parts, webhook);
    if ("error" in read) throw new Refusal("invalid_request", `This webhook cannot be sent again. ${read.error}`);
  }
  if (!(await parts.ledger.replayWebhook(key)))
    throw new Refusal("not_found", `${principal.agent} has no webhook with the id ${id}.`);
  await parts.audit(principal, { action: "webhook.replay", subject: id });
}
