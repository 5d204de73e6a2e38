import type { Agent } from "./reach.js";

// Ten years is the longest expiry, so nothing in a fixture ages out.
export const KEEP_EVERYTHING = {
  limits: { context_days: 3650 },
  retention: { receipts_days: 36_500, audit_days: 36_500, totals_days: 36_500 },
};
export const RESEND = '{"capability":"pay","request_id":"paid","params":{"id":9223372036854775807,"note":"中文 😀"}}';

export interface Stored {
  operatorToken: string;
  clerkToken: string;
  revokedToken: string;
  contextRef: string;
  /** These two are in the fixtures from 0.2.0 on. */
  secretKey?: string;
  signedReceipt?: string;
}

/** All that a release stored for a fixture, as the public surface shows it. */
export async function readEverything(operator: Agent, clerk: Agent, { contextRef }: Stored): Promise<object> {
  const { admin, registry, invoke, router, callback, event, channel } = operator.client.rpc;
  const first = async (stream: AsyncIterable<object>) => {
    for await (const message of stream) return message;
  };
  const stop = new AbortController();
  const { signal } = stop;
  const read = {
    resend: (await clerk.invoke(RESEND)).body,
    declarations: (await registry.export({})).yaml,
    capabilities: (await registry.list({})).capabilities.map(({ name, owner, disabled, acceptedExamples }) => ({
      name,
      owner,
      disabled,
      acceptedExamples,
    })),
    tokens: await admin.listTokens({}),
    budgets: (await admin.listBudgets({})).budgets.map(({ agent, per, calls }) => ({ agent, per, calls })),
    approvals: await admin.listApprovals({}),
    channels: (await channel.listChannels({})).channels.map(({ name, kind, host }) => ({ name, kind, host })),
    learned: await router.listLearned({}),
    audit: await admin.listAudit({}),
    calls: await invoke.listCalls({}),
    refusals: await invoke.listRefusals({}),
    proposals: await router.listProposals({}),
    webhooks: await callback.listWebhooks({}),
    subscriptions: await event.listSubscriptions({}),
    context: await clerk.client.rpc.context.getContext({ snapshot: { case: "contextRef", value: contextRef } }),
    firstEvent: await first(event.subscribe({ capability: "pay", cursor: "0" }, { signal })),
    firstReceipt: await first(clerk.client.rpc.callback.watchReceipts({ cursor: "0" }, { signal })),
    webhookSecret: await clerk.client.rpc.callback.getWebhookSecret({}),
    keys: (await operator.get("/.well-known/jwks.json")).body,
  };
  stop.abort();
  return JSON.parse(
    JSON.stringify(read, (key, value) =>
      key === "$typeName" ? undefined : typeof value === "bigint" ? `${value}` : value,
    ),
  );
}
