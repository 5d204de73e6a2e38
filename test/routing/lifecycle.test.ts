import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { routingSettings } from "../../src/routing/settings.js";
import { openSqliteVectors } from "../../src/stores/embedded/vectors.js";
import type { VectorSpace, Vectors } from "../../src/stores/vectors.js";
import { ask, embeddingEndpoint, listen, newFolder, register, TOOLS, testRouter, tool } from "./support.js";

const WEATHER = ask("get the weather forecast for a city");

/** A real store that can be made to fail, and remembers the space in use. */
async function store() {
  const real = await openSqliteVectors(join(newFolder(), "vectors.db"));
  onTestFinished(() => real.close());
  const state = { real, down: false, space: {} as VectorSpace };
  const through =
    (method: "get" | "put" | "list" | "delete") =>
    (space: VectorSpace, argument?: never): never => {
      state.space = space;
      return (state.down ? Promise.reject(new Error("down")) : real[method](space, argument as never)) as never;
    };
  const vectors = { get: through("get"), put: through("put"), list: through("list"), delete: through("delete") };
  return Object.assign(state, {
    vectors: vectors as unknown as Vectors,
    stored: async () => [...(await real.list(state.space)).keys()],
  });
}

test("a restart embeds no capability again, and a repeated intent is embedded once", async () => {
  vi.stubEnv("REACH_MODEL_KEY", "secret");
  onTestFinished(() => void vi.unstubAllEnvs());
  const [endpoint, { vectors }] = await Promise.all([embeddingEndpoint(), store()]);
  await register(await testRouter(endpoint.settings, { vectors }), TOOLS);
  const restarted = await testRouter(endpoint.settings, { vectors });
  endpoint.texts = [];
  await register(restarted, TOOLS);
  for (const id of ["SO100001", "SO100002"]) await restarted.route(ask(`look up invoice ${id}`));
  expect(endpoint.texts).toEqual(["look up invoice"]);
  expect(endpoint.key).toBe("Bearer secret");
});

test("routing outlives the store, which is then filled in, refilled when wiped, and rid of unused vectors", async () => {
  const [endpoint, kept] = await Promise.all([embeddingEndpoint(), store()]);
  const settings = { ...endpoint.settings, reconcile_interval_ms: 20, vector_grace_ms: 100 };
  const router = await testRouter(settings, { vectors: kept.vectors });
  kept.down = true;
  await register(router, TOOLS);
  expect((await router.route(WEATHER)).decision).toBe("matched");
  kept.down = false;
  await expect.poll(kept.stored).toHaveLength(3);
  await kept.real.delete(kept.space, await kept.stored());
  await expect.poll(kept.stored).toHaveLength(3);
  router.update("t", "mail.send", undefined);
  await expect.poll(kept.stored).toHaveLength(2);
});

test("a model that fails gives index_unavailable, never no_match, and recovers unaided", async () => {
  const endpoint = await embeddingEndpoint();
  const router = await testRouter({ ...endpoint.settings, reconcile_interval_ms: 20 });
  await register(router, TOOLS.slice(1));
  endpoint.down = true;
  await register(router, TOOLS.slice(0, 1));
  await expect(router.route(WEATHER)).rejects.toMatchObject({ reason: "index_unavailable" });
  expect(router.status().available).toBe(false);
  endpoint.down = false;
  await expect.poll(async () => (await router.route(WEATHER)).candidates[0]?.capability).toBe("weather.get");
  expect(router.status().available).toBe(true);
});

test("without the default model an embedded server matches by words; a replica or a named model does not", async () => {
  const settings = { hub_url: await listen((_, response) => response.writeHead(403).end()), cache_dir: newFolder() };
  const embedded = await testRouter(settings);
  await register(embedded, TOOLS);
  expect(await embedded.route(WEATHER)).toMatchObject({ decision: "matched", matcher: "words" });
  for (const intent of ["tune my cello", "明天会下雨吗"])
    expect((await embedded.route(ask(intent))).decision).toBe("no_match");
  for (const router of [
    await testRouter(settings, { cluster: true }),
    await testRouter({ ...settings, model: newFolder() }),
  ]) {
    await register(router, TOOLS);
    expect(router.status().available).toBe(false);
    await expect(router.overlaps("t", TOOLS)).rejects.toMatchObject({ reason: "index_unavailable" });
    await expect(router.route(WEATHER)).rejects.toMatchObject({ reason: "index_unavailable" });
  }
});

test("a model that was missing at the start is taken up when it appears", async () => {
  const endpoint = await embeddingEndpoint();
  endpoint.down = true;
  const router = await testRouter({ ...endpoint.settings, reconcile_interval_ms: 20 });
  await register(router, TOOLS);
  endpoint.down = false;
  await expect.poll(() => router.route(WEATHER)).toMatchObject({ decision: "matched", matcher: "hashed-words" });
});

test("the old index answers until that of a new model is whole, and stays if the new one fails", async () => {
  const [before, after] = await Promise.all([embeddingEndpoint(), embeddingEndpoint()]);
  const router = await testRouter(before.settings);
  await register(router, TOOLS.slice(0, 2));
  const next = routingSettings.parse({ ...after.settings, model: "newer" });
  after.down = true;
  await expect(router.reconfigure(next)).rejects.toThrow("HTTP 500");
  let release = () => {};
  Object.assign(after, { down: false, hold: new Promise<void>((resolve) => (release = resolve)) });
  const switched = router.reconfigure(next);
  await register(router, TOOLS.slice(2));
  expect(await router.route(WEATHER)).toMatchObject({ decision: "matched", matcher: "hashed-words" });
  release();
  await switched;
  const routing = await router.route(ask("look up an invoice by its number"));
  expect(routing).toMatchObject({ decision: "matched", matcher: "newer" });
});

test("intents go ahead of bulk work, and past the limit are refused", async () => {
  const endpoint = await embeddingEndpoint();
  const router = await testRouter({ ...endpoint.settings, max_waiting_intents: 2 });
  await register(router, TOOLS);
  let release = () => {};
  Object.assign(endpoint, { texts: [], hold: new Promise<void>((resolve) => (release = resolve)) });
  const many = (tenant: string) =>
    register(
      router,
      Array.from({ length: 32 }, (_, i) => tool(`bulk${i}`, tenant)),
      tenant,
    );
  const bulk = Promise.all(["a", "b", "c", "d", "e", "f", "g", "h"].map(many));
  await expect.poll(() => endpoint.texts.length).toBe(80);
  const waiting = [router.route(ask("first")), router.route(ask("second"))];
  await expect(router.route(ask("third"))).rejects.toMatchObject({ reason: "overloaded" });
  release();
  await Promise.all([bulk, ...waiting]);
  expect(endpoint.texts.indexOf("second")).toBeLessThan(200);
});

test("a request is narrowed to its tenant, domain and tags, and by exclusion rules", async () => {
  const router = await testRouter({ model: "none" });
  const one = tool("mail.one", "Send mail", { domain: "crm", tags: ["mail"] });
  await register(router, [one, tool("mail.all", "Send mail", { domain: "ads", tags: ["mail", "broadcast"] })]);
  const found = async (intent: string, more: object) =>
    (await router.route(ask(intent, more))).candidates.map(({ capability }) => capability).sort();
  const exclusions = [{ whenIntentHas: ["One Person", "这位"], dropTags: ["broadcast"], dropCapabilities: [] }];
  expect(await found("send mail", { tenant: "other" })).toEqual([]);
  expect(await found("send mail", { domain: "ads" })).toEqual(["mail.all"]);
  expect(await found("send mail", { tags: ["mail", "broadcast"] })).toEqual(["mail.all"]);
  expect(await found("send mail to ONE  person", { exclusions })).toEqual(["mail.one"]);
  expect(await found("send mail给这位顾客", { exclusions })).toEqual(["mail.one"]);
  expect(await found("send mail to everyone personally", { exclusions })).toEqual(["mail.all", "mail.one"]);
});

test("a caller with few rights is shown what it may call, however far down that ranks", async () => {
  const router = await testRouter({ model: "none" });
  await register(router, [...Array.from({ length: 60 }, (_, i) => tool(`payroll${i}`, "Export salaries")), ...TOOLS]);
  const routing = await router.route(ask("export salaries", { mayCall: (name) => name === "mail.send" }));
  expect(routing).toMatchObject({ decision: "no_match", candidates: [{ capability: "mail.send" }] });
});

test("after any series of changes the index answers like a fresh one, with confidences that add up to at most 1", async () => {
  const router = await testRouter({ model: "none" });
  const word = fc.constantFrom("send", "mail", "订单", "refund", "the", "😀", "\ud800");
  const text = fc.array(word, { minLength: 1, maxLength: 5 }).map((words) => words.join(" "));
  const changes = fc.array(fc.tuple(fc.constantFrom("a", "b", "c", "d"), fc.option(text), fc.boolean()));
  let run = 0;
  const property = fc.asyncProperty(changes, text, async (steps, intent) => {
    const [changed, fresh] = [`changed${++run}`, `fresh${run}`];
    const last = new Map(steps.map(([name, description]) => [name, description]));
    for (const [name, description, wait] of steps) {
      router.update(changed, name, description === null ? undefined : tool(name, description));
      if (wait) await router.route(ask(intent, { tenant: changed }));
    }
    await router.settled(changed);
    await register(
      router,
      [...last].flatMap(([name, description]) => (description === null ? [] : tool(name, description))),
      fresh,
    );
    const routing = await router.route(ask(intent, { tenant: changed }));
    expect(routing).toEqual(await router.route(ask(intent, { tenant: fresh })));
    expect(routing.candidates.reduce((sum, { confidence }) => sum + confidence, 0)).toBeLessThanOrEqual(1 + 1e-9);
  });
  await fc.assert(property, { seed: 5, numRuns: 60 });
});
