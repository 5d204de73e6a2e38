import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ReachClient } from "../../sdk/client.js";
import { ReachError } from "../../sdk/errors.js";
import type { CallRequest } from "../../sdk/types.js";

type Errand = [agent: string, meanGapSeconds: number, requests: CallRequest[], batch?: number];

const lookUp = (order_no: string): CallRequest => ({ intent: "show me the details of an order", params: { order_no } });

/** Some of these fail or find no tool, as some real ones do. */
const ERRANDS: Errand[] = [
  ["shop-assistant", 2, [{ intent: "我的快递到哪儿了", params: { 运单号: "WB20260001" } }]],
  ["shop-assistant", 2, ["TEA-01", "POT-02"].map((sku) => ({ intent: "is this item in stock", params: { sku } }))],
  ["shop-assistant", 4, [{ intent: "给我推荐几样东西", params: { customer_id: "C1" } }]],
  ["shop-assistant", 20, ["帮我开一张发票", "给这单开发票", "book a meeting room"].map((intent) => ({ intent }))],
  ["refund-clerk", 4, ["SO100001", "SO100002", "SO100003"].map(lookUp)],
  ["refund-clerk", 25, [lookUp("SO999999"), { intent: "cancel my order", params: { order_id: "SO100001" } }]],
  ["marketer", 6, [{ capability: "product.recommend", params: { customer_id: "C2" } }]],
  ["marketer", 90, [{ intent: "给新品写一段宣传文案", params: { product: "Celadon cup" } }], 6],
  ["marketer", 45, [{ capability: "mail.campaign", params: { segment: "gold", subject: "New tea is in" } }]],
  ["analyst", 12, [{ intent: "download all orders as CSV" }, { intent: "上个月卖得怎么样" }]],
];

/** The shop's agents go about their day until the signal, so that the console has real traffic to show. */
export async function runShopDay(
  clientOf: (agent: string) => Promise<ReachClient>,
  signal: AbortSignal,
): Promise<void> {
  setMaxListeners(0, signal);
  const agents = new Set(ERRANDS.map(([agent]) => agent));
  await Promise.all(
    [...agents].map(async (agent) => {
      const client = await clientOf(agent);
      await Promise.all(ERRANDS.filter(([whose]) => whose === agent).map((errand) => repeat(client, errand, signal)));
    }),
  );
}

async function repeat(client: ReachClient, [agent, gap, requests, batch]: Errand, signal: AbortSignal): Promise<void> {
  for (let turn = 0; ; turn++) {
    await sleep(-Math.log(1 - Math.random()) * gap * 1000, undefined, { signal }).catch(() => {});
    if (signal.aborted) return;
    const request = { ...requests[turn % requests.length], sessionId: `${agent}-${Math.floor(turn / 10)}`, signal };
    const sent = batch ? Array.from({ length: batch }, () => client.dispatch(request)) : [client.invoke(request)];
    await Promise.all(sent).catch((error: unknown) => {
      if (!(error instanceof ReachError) && !signal.aborted) throw error;
    });
  }
}
