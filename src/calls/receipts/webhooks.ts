import type { Audit } from "../../access/audit.js";
import { type Principal, visibleAgent } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import type { Page } from "../../base/page.js";
import type { WebhookStore } from "../../stores/ledger/ledger.js";

export interface WebhookParts {
  ledger: WebhookStore;
  audit: Audit;
}

/** The agent's own webhooks or, for an admin, the tenant's. */
export function listWebhooks(
  { ledger }: WebhookParts,
  principal: Principal,
  filter: Page & { status?: string },
): ReturnType<WebhookStore["listWebhooks"]> {
  return ledger.listWebhooks({ ...filter, tenant: principal.tenant, agent: visibleAgent(principal) });
}

export async function replayWebhook({ ledger, audit }: WebhookParts, principal: Principal, id: string): Promise<void> {
  if (!(await ledger.replayWebhook({ tenant: principal.tenant, agent: visibleAgent(principal), id }))) {
    throw new Refusal("not_found", `${principal.agent} has no webhook with the id ${id}.`);
  }
  await audit(principal, { action: "webhook.replay", subject: id });
}
