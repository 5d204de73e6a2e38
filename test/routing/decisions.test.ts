import { afterAll, beforeAll, expect, test } from "vitest";
import type { JsonObject } from "../../src/base/json.js";
import { type LabelledSet, readLabelledSet } from "../../src/routing/eval/labelled.js";
import { measure } from "../../src/routing/eval/metrics.js";
import { openRouter } from "../../src/routing/router.js";
import { routingSettings } from "../../src/routing/settings.js";
import type { RouteQuery, Router, Routing } from "../../src/routing/types.js";
import { createLogger } from "../../src/telemetry/log.js";
import { ask, register, TOOLS, tool } from "./support.js";

let router: Router;
let shop: LabelledSet;
let tenants = 0;

beforeAll(async () => {
  router = await openRouter({ settings: routingSettings.parse({}), cluster: true, log: createLogger("warn") });
  shop = await readLabelledSet("examples/shop", "bench/routing/shop-requests.jsonl");
  await register(router, shop.capabilities, "eval");
});
afterAll(() => router.close());

const inShop = (intent: string, params?: JsonObject, more: Partial<RouteQuery> = {}) =>
  router.route({ ...shop.toRouteQuery({ intent, params, expect: [] }), ...more });
const verdict = ({ decision, candidates }: Routing) => `${decision} ${candidates[0]?.capability}`;
const names = ({ candidates }: Routing) => candidates.map(({ capability }) => capability);

async function catalogue(...capabilities: Parameters<typeof register>[1]) {
  const tenant = `t${++tenants}`;
  await register(router, capabilities, tenant);
  return Object.assign((intent: string, more = {}) => router.route(ask(intent, { tenant, ...more })), { tenant });
}

test("seven in eight plain requests to the shop run, in English and Chinese, and unrelated ones do not", async () => {
  const outcomes = [];
  for (const query of shop.queries) outcomes.push({ ...query, routing: await inShop(query.intent), elapsedMs: 0 });
  const { coverage, precision, refused } = measure(outcomes);
  expect(coverage).toBeGreaterThanOrEqual(0.88);
  expect(precision).toBeGreaterThanOrEqual(0.98);
  expect(refused).toBeGreaterThanOrEqual(0.95);
});

test("an intent finds a capability that is described in the other language", async () => {
  const route = await catalogue(...TOOLS, tool("t1", "把一段文字翻译成另一种语言"));
  expect(verdict(await route("北京今天天气怎么样"))).toBe("matched weather.get");
  expect(verdict(await route("translate this text into another language"))).toBe("matched t1");
});

test.each(["都三天了怎么还没收到货", "我的包裹怎么还没送到", "my package still has not arrived"])(
  "a casual question about a delivery goes to tracking: %s",
  async (intent) => expect(verdict(await inShop(intent))).toBe("matched parcel.track"),
);

test.each(["写封邮件告诉这位顾客退款到账了", "给李先生写封邮件道个歉", "write an email to one buyer about the delay"])(
  "one mail does not go to the campaign mailer, even with no exclusion rule: %s",
  async (intent) => expect(verdict(await inShop(intent, undefined, { exclusions: [] }))).toBe("matched mail.send"),
);

test.each(["导出来给我", "export it", "帮我导出一下"])(
  "a vague request returns the three that fit: %s",
  async (intent) => {
    const routing = await inShop(intent);
    expect(routing.decision).toBe("ambiguous");
    expect(names(routing).slice(0, 3).sort()).toEqual(["export.customers", "export.orders", "export.products"]);
  },
);

test("an unrelated intent is no match, however poor the best hit and however small the catalogue", async () => {
  const small = await catalogue(...TOOLS);
  for (const routing of [await inShop("tune my cello"), await small("tune my cello"), await small("😀")]) {
    expect(routing.decision).toBe("no_match");
    expect(routing.candidates[0]?.confidence).toBeLessThan(0.2);
  }
  const lone = await catalogue(tool("weather.get", "Get the weather forecast for a city"));
  expect((await lone("send an email")).decision).toBe("no_match");
  expect((await lone("what's the weather in Paris")).decision).toBe("matched");
});

test("a clear winner keeps the call when it lacks a param that the runner-up does not need", async () => {
  for (const intent of ["refund this order please", "给这个订单退款", "where is my parcel"]) {
    const routing = await inShop(intent, { order_id: "SO100234" });
    expect(verdict(routing)).toMatch(/^matched (refund.create|parcel.track)$/);
    expect(routing.candidates[0]?.fits).toBe(false);
  }
});

test("twins are a close race, which the one that fits wins, value by value", async () => {
  const twin = (name: string) => tool(name, "Look up an invoice", { inputSchemas: [{ properties: { id: {} } }] });
  const route = await catalogue(twin("invoice_a"), twin("invoice_b"), ...TOOLS.slice(0, 2));
  const fitting = (...valid: string[]) => ({
    params: {
      names: ["id"],
      fit: (name: string) =>
        name.startsWith("invoice")
          ? { valid: valid.includes(name), used: 1, unused: 0, missing: 0 }
          : { valid: false, used: 0, unused: 1, missing: 1 },
    },
  });
  expect((await route("look up an invoice")).decision).toBe("ambiguous");
  expect((await route("look up an invoice", fitting("invoice_a", "invoice_b"))).decision).toBe("ambiguous");
  expect(verdict(await route("look up an invoice", fitting("invoice_a")))).toBe("matched invoice_a");
  expect(verdict(await route("look up an invoice", fitting("invoice_b")))).toBe("matched invoice_b");
});

test("a forbidden winner is neither a candidate nor in the steps, and hands the call to nobody", async () => {
  const routing = await inShop("export the orders", undefined, {
    mayCall: (n) => n !== "export.orders",
    explain: true,
  });
  expect(routing.decision).toBe("ambiguous");
  expect(routing.candidates).toHaveLength(5);
  expect(JSON.stringify([routing.candidates, routing.steps])).not.toContain("export.orders");
  expect(routing.steps?.[0]?.remaining).toBe(shop.capabilities.length - 1);
});

test("an accepted example takes effect, and not_for counts against", async () => {
  const route = await catalogue(...TOOLS);
  const change = (more: object) =>
    register(router, [tool("mail.send", "Send an email to one person", more)], route.tenant);
  expect((await route("ping the usual suspects")).decision).not.toBe("matched");
  await change({ exampleQueries: ["ping the usual suspects"] });
  expect(verdict(await route("ping the usual suspects"))).toBe("matched mail.send");
  expect(verdict(await route("send an email to everyone"))).toBe("matched mail.send");
  await change({ notFor: ["send an email to everybody"] });
  expect((await route("send an email to everyone")).decision).not.toBe("matched");
});

test("an explanation has the four steps and says why the runner-up lost", async () => {
  const { steps = [] } = await inShop("cancel my order", { order_id: "SO100234" }, { explain: true });
  expect(steps.map(({ name }) => name)).toEqual(["narrow", "recall", "fit", "decide"]);
  expect(steps[2]?.survivors[0]).toMatchObject({ capability: "order.cancel", note: "Fits; 1 used, 0 unused." });
  expect(steps[3]?.survivors[1]?.note).toMatch(/behind order.cancel, mostly because/);
});

test("the largest intent and the largest declaration are routed", async () => {
  const padding = "lorem ipsum dolor sit amet ".repeat(9000);
  const route = await catalogue(...TOOLS, tool("padded", `weather email invoice ${padding}`));
  expect(verdict(await route("send an email to Bob"))).toBe("matched mail.send");
  expect(names(await route(`Send an email to Bob that says: ${"好".repeat(31_000)} Send the email now.`))[0]).toBe(
    "mail.send",
  );
});

test("overlaps name a look-alike and every capability whose example is copied, and spare an honest neighbour", async () => {
  const thief = tool("games", "Play board games", {
    exampleQueries: ["roll the dice", "Refund this order!", "我的快递到哪儿了"],
  });
  const captured = (await router.overlaps("eval", [thief])).filter((one) => one.capturedExamples.length > 0);
  expect(captured.map(({ other }) => other).sort()).toEqual(["parcel.track", "refund.create"]);
  const honest = tool("order.address", "Change the delivery address of an order", {
    exampleQueries: ["改一下收货地址"],
  });
  expect(await router.overlaps("eval", [honest])).toEqual([]);
  const { tenant } = await catalogue(...TOOLS);
  const lookAlike = tool("weather.forecast", "Get a city's weather forecast");
  expect(await router.overlaps(tenant, [lookAlike])).toMatchObject([{ other: "weather.get", capturedExamples: [] }]);
});

test("texts are grouped by meaning", async () => {
  const texts = [
    "book a meeting room",
    "what is the euro exchange rate",
    "reserve a room for a meeting",
    "欧元汇率是多少",
  ];
  expect(await router.group(texts)).toEqual([
    [0, 2],
    [1, 3],
  ]);
});

test("the explanation says that an unseen capability led, and does not name it", async () => {
  const { steps } = await inShop("cancel my order", undefined, {
    explain: true,
    mayCall: (name) => name !== "order.cancel",
  });
  expect(steps?.at(-1)?.summary).toContain("took the lead");
  expect(JSON.stringify(steps)).not.toContain("order.cancel");
});

test("a param that few schemas list finds its capability among many that list the others", async () => {
  const onRepository = (name: string, description: string, ...more: string[]) =>
    tool(name, description, {
      inputSchemas: [{ properties: Object.fromEntries(["owner", "repo", ...more].map((key) => [key, {}])) }],
    });
  const settings = ["archived", ...Array.from({ length: 20 }, (_, index) => `setting${index}`)];
  const route = await catalogue(
    onRepository("settings.update", "Change settings", ...settings),
    ...Array.from({ length: 40 }, (_, index) => onRepository(`archive${index}`, "Download an archive of a repository")),
  );
  const fit = (name: string) => ({
    valid: true,
    missing: 0,
    ...(name === "settings.update" ? { used: 3, unused: 0 } : { used: 2, unused: 1 }),
  });
  const routing = await route("archive the repository", {
    params: { names: ["owner", "repo", "archived"], fit },
    limit: 41,
  });
  expect(routing.candidates.find(({ capability }) => capability === "settings.update")?.confidence).toBeGreaterThan(0);
});
