import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { conductOf, conflictOf, readActions } from "../../src/routing/actions.js";
import { type LabelledSet, readLabelledSet } from "../../src/routing/eval/labelled.js";
import { openRouter } from "../../src/routing/router.js";
import { routingSettings } from "../../src/routing/settings.js";
import { textsOf } from "../../src/routing/texts.js";
import type { Routable, Router } from "../../src/routing/types.js";
import { createLogger } from "../../src/telemetry/log.js";
import { register, tool } from "./support.js";

let shop: LabelledSet;
let router: Router;

beforeAll(async () => {
  shop = await readLabelledSet("examples/shop", "bench/routing/shop-actions.jsonl");
  router = await openRouter({ settings: routingSettings.parse({}), cluster: false, log: createLogger("silent") });
  await register(router, shop.capabilities, "eval");
});
afterAll(() => router.close());

const route = (intent: string, params?: { order_id: string }) =>
  router.route({ ...shop.toRouteQuery({ intent, params, expect: [] }), explain: true });

test.each([
  "don't cancel my order",
  "Don’t cancel my order!",
  "不要取消订单",
  "can I undo the cancellation of my order",
  "change my order's address",
  "import orders from a spreadsheet",
  "do not export the customer list",
  "删除客户名单",
  "what is your refund policy",
  "为什么取消了我的订单",
])("%s runs nothing, with params or without", async (intent) => {
  expect((await route(intent)).decision).not.toBe("matched");
  expect((await route(intent, { order_id: "SO000001" })).decision).not.toBe("matched");
});

test.each([
  ["cancel my order", "order.cancel"],
  ["don't forget to cancel my order", "order.cancel"],
  ["这单我不要了", "order.cancel"],
  ["把订单取消，别发货了", "order.cancel"],
  ["I ordered days ago and haven't received it", "parcel.track"],
  ["都三天了怎么还没收到货", "parcel.track"],
])("%s still runs %s", async (intent, capability) => {
  const { decision, candidates } = await route(intent);
  expect([decision, candidates[0]?.capability]).toEqual(["matched", capability]);
});

test("the explanation says what held the winner back", async () => {
  expect((await route("don't cancel my order")).steps?.at(-1)?.summary).toContain("says what not to do");
});

const conflict = (intent: string, capability: Routable) =>
  conflictOf(readActions(intent), conductOf(textsOf(capability)));
const restart = tool("server.restart", "Restart a server");
const mute = tool("alerts.mute", "Silence alerts", { exampleQueries: ["don't page me tonight", "别吵我"] });

test.each([
  ["do not restart the server, it is fine", restart, "declined"],
  ["不要重启服务器", restart, "declined"],
  ["服务器没问题，别重启", tool("a", "重启一台服务器"), "declined"],
  ["I don't know what is wrong, restart the server", restart, undefined],
  ["restart the server but don't email anyone", restart, undefined],
  [
    "don't alert me this weekend",
    tool("pager.mute", "Silence alerts", { exampleQueries: mute.exampleQueries }),
    undefined,
  ],
  ["不要再提醒我", mute, undefined],
  ["don't send me the newsletter", tool("newsletter.unsubscribe", "Leave the mailing list"), undefined],
  ["don't cancel it, show me the order", tool("order.cancel", "Cancel an order and show the result"), "declined"],
])("%s, to a capability that the lexicon may have no word for", (intent, capability, expected) => {
  expect(conflict(intent, capability)).toBe(expected);
});

test("a capability's own example is never in conflict with it", () => {
  const words = "don't|cancel|import|show|refund|policy|why|my order|,|please|restart|不要|取消|修改|了吗|别".split(
    "|",
  );
  const sentence = fc.array(fc.constantFrom(...words), { minLength: 1, maxLength: 6 }).map((all) => all.join(" "));
  const property = fc.property(sentence, sentence, (description, example) => {
    expect(conflict(example, tool("order.cancel", description, { exampleQueries: [example] }))).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
