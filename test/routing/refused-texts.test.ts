import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { routingSettings } from "../../src/routing/settings.js";
import { openSqliteVectors } from "../../src/stores/embedded/vectors.js";
import { ask, embeddingEndpoint, listen, newFolder, register, TOOLS, testRouter, tool } from "./support.js";

const WEATHER = "get the weather forecast for a city";
const MATCHED = { decision: "matched", leader: "weather.get" };

type Objection = { status: number; headers?: Record<string, string> } | false | undefined;

/** A router whose embeddings endpoint first puts each request to `object`. */
async function setUp(object: (texts: string[]) => Objection = () => undefined) {
  const endpoint = await embeddingEndpoint();
  const state = { object, requests: [] as string[][], logged: [] as Record<string, unknown>[] };
  const url = await listen(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const { input } = JSON.parse(body);
    state.requests.push(input);
    const objection = state.object(input);
    if (objection) response.writeHead(objection.status, objection.headers).end('{"error": {"message": "not so"}}');
    else response.end(await (await fetch(`${endpoint.settings.endpoint}/embeddings`, { method: "POST", body })).text());
  });
  const log = pino({ level: "warn" }, { write: (line) => void state.logged.push(JSON.parse(line)) });
  const router = await testRouter({ model: "picky", endpoint: url }, { log });
  return Object.assign(state, { router });
}

test.each([400, 413, 500])("a text that is refused with %i for its length is shortened, and named", async (status) => {
  const { router, logged } = await setUp((texts) => texts.some((text) => text.length > 300) && { status });
  await register(router, [...TOOLS, tool("contract.review", `Review a contract ${"审阅合同条款".repeat(92)}`)]);
  expect(await router.route(ask(WEATHER))).toMatchObject(MATCHED);
  expect((await router.route(ask("review a contract"))).leader).toBe("contract.review");
  expect((await router.route(ask(`${WEATHER} ${"请".repeat(550)}`))).leader).toBe("weather.get");
  expect(logged).toMatchObject([
    { tenant: "t", capability: "contract review", cause: expect.stringContaining("not so") },
  ]);
  expect(router.status().available).toBe(true);
});

test("a text that is refused at any length is skipped, and such an intent fails alone", async () => {
  const { router, logged } = await setUp((texts) => texts.some((text) => text.startsWith("poison")) && { status: 400 });
  await register(router, [...TOOLS, tool("poison.list", "List toxic substances", { exampleQueries: ["poison ivy"] })]);
  expect(logged).toMatchObject([
    { kept: 0, capability: "poison list" },
    { kept: 0, text: "poison ivy" },
  ]);
  const [refused, weather, toxic] = await Promise.allSettled(
    ["poison pill", WEATHER, "list toxic substances"].map((intent) => router.route(ask(intent))),
  );
  expect(refused).toMatchObject({ reason: { reason: "invalid_request" } });
  expect(weather).toMatchObject({ value: MATCHED });
  expect(toxic).toMatchObject({ value: { leader: "poison.list" } });
});

test("an endpoint that refuses every text has failed, and no text is skipped for it", async () => {
  const state = await setUp();
  state.object = () => ({ status: 400 });
  await register(state.router, TOOLS);
  await expect(state.router.route(ask(WEATHER))).rejects.toMatchObject({ reason: "index_unavailable" });
  state.object = () => undefined;
  await expect.poll(() => state.router.route(ask(WEATHER))).toMatchObject(MATCHED);
});

test.each([400, 429, 500])("one answer of %i fails no intent and shortens none", async (status) => {
  const state = await setUp();
  await register(state.router, TOOLS);
  let answers = 0;
  state.object = () => answers++ === 0 && { status };
  const intents = Array.from({ length: 100 }, (_, index) => `${WEATHER} ${index}`);
  for (const routing of await Promise.all(intents.map((intent) => state.router.route(ask(intent)))))
    expect(routing.leader).toBe("weather.get");
  expect(
    state.requests
      .slice(-answers)
      .flat()
      .filter((text) => ![...intents, "ready"].includes(text)),
  ).toEqual([]);
});

test("intents wait out a short Retry-After, and are told of a long one without asking the endpoint", async () => {
  const state = await setUp();
  await register(state.router, TOOLS);
  const times: number[] = [];
  state.object = () => times.push(performance.now()) === 1 && { status: 429, headers: { "retry-after": "1" } };
  expect(await state.router.route(ask(WEATHER))).toMatchObject(MATCHED);
  expect((times[1] as number) - (times[0] as number)).toBeGreaterThan(990);

  Object.assign(state, { requests: [], object: () => ({ status: 429, headers: { "retry-after": "60" } }) });
  for (const intent of ["first", "second"]) {
    const refusal = await state.router.route(ask(intent)).catch((error) => error);
    expect(refusal.reason).toBe("index_unavailable");
    expect(refusal.details.retryAfterMs).toBeGreaterThan(30_000);
  }
  expect(state.requests).toEqual([["first"]]);
  expect(await state.router.route(ask(WEATHER))).toMatchObject(MATCHED);
  // Bulk work waits, and must not keep the router from closing.
  state.router.update("t", "late", tool("late", "Arrives during the pause"));
  await state.router.route(ask(WEATHER));
});

test.each([
  [{ model: "intfloat/multilingual-e5-large" }, "query: ", "passage: "],
  [{ model: "nomic-embed-text:v1.5" }, "search_query: ", "search_document: "],
  [{ model: "e5-small-v2", text_prefix: "" }, "", ""],
  [{ text_prefix: "q: " }, "q: ", "q: "],
  [{ text_prefix: "q: ", document_prefix: "" }, "q: ", ""],
])("with %j, requests get the prefix %j and descriptions %j", async (settings, query, document) => {
  const endpoint = await embeddingEndpoint();
  const router = await testRouter({ ...endpoint.settings, ...settings });
  endpoint.texts = [];
  await register(router, [tool("mail", "Send mail", { exampleQueries: ["write to Ann"] })]);
  await router.route(ask("write to Bob"));
  expect(endpoint.texts).toEqual([`${document}mail: Send mail`, `${query}write to Ann`, `${query}write to Bob`]);
});

test("a model's vectors are kept while any replica uses it, and collected after the last has changed", async () => {
  const endpoint = await embeddingEndpoint();
  const store = await openSqliteVectors(join(newFolder(), "vectors.db"));
  onTestFinished(() => store.close());
  const turns: Parameters<typeof store.collectRetired>[0][] = [];
  // While the vectors must be kept, no stall may let their mark run out.
  let leewayMs = 600_000;
  const collectRetired: typeof store.collectRetired = (inUse, keepMs) =>
    store.collectRetired(inUse, keepMs + leewayMs).finally(() => turns.push(inUse));
  const settings = { ...endpoint.settings, reconcile_interval_ms: 20, vector_grace_ms: 500 };
  const vectors = { ...store, collectRetired };
  const [first, second] = [await testRouter(settings, { vectors }), await testRouter(settings, { vectors })];
  await Promise.all([register(first, TOOLS), register(second, TOOLS)]);
  await expect.poll(() => turns[0]).toBeDefined();
  const stored = () => store.list({ model: "", dimensions: 0, ...turns[0], tenant: "t" });
  const before = await stored();
  expect(before.size).toBe(3);

  const newer = routingSettings.parse({ ...settings, model: "newer" });
  await first.reconfigure(newer);
  await expect.poll(() => turns.filter((turn) => turn?.model !== turns[0]?.model).length).toBeGreaterThan(0);
  expect(await stored()).toEqual(before);
  leewayMs = 0;
  // The other replica goes on renewing the old model's mark. One turn may be under way already.
  const renewals = () => turns.filter((turn) => turn?.model === turns[0]?.model).length;
  await expect.poll(renewals).toBeGreaterThan(renewals() + 2);
  await second.reconfigure(newer);
  await expect.poll(stored).toEqual(new Map());
});
