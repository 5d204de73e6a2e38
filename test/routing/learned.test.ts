import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Learned, Routing } from "../../src/routing/types.js";
import { TermBag, WordIndex } from "../../src/routing/word-index.js";
import { openSqliteVectors } from "../../src/stores/embedded/vectors.js";
import { ask, embeddingEndpoint, newFolder, register, TOOLS, testRouter, tool } from "./support.js";

const PING = { intent: "ping the usual suspects about the weather", capability: "mail.send" };
const taught = (...examples: Learned["examples"]): Learned => ({ caller: "ann", examples });
const verdict = ({ decision, leader }: Routing) => `${decision} ${leader}`;

async function setUp(model: "endpoint" | "none" = "endpoint") {
  const endpoint = await embeddingEndpoint();
  const router = await testRouter(model === "none" ? { model } : endpoint.settings);
  await register(router, TOOLS);
  return { endpoint, router, route: (learned?: Learned) => router.route(ask(PING.intent, { learned })) };
}

test.each(["endpoint", "none"] as const)("a learned example counts for its caller alone (model: %s)", async (model) => {
  const { router, route } = await setUp(model);
  const before = await route();
  expect(before.leader).toBe("weather.get");
  const learned = taught(PING);
  await router.learn("t", learned);
  expect(await route(learned)).toMatchObject({
    decision: "matched",
    leader: "mail.send",
    leaderUnlearned: "weather.get",
  });
  expect(await route()).toEqual(before);
  expect(await route({ caller: "bob", examples: [] })).toEqual(before);
  expect(await route(taught())).toEqual(before);
});

test("a query does not wait for examples that are being embedded, and one forgotten meanwhile never counts", async () => {
  const { endpoint, router, route } = await setUp();
  const before = await route();
  let release = () => {};
  endpoint.hold = new Promise((resolve) => {
    release = resolve;
  });
  const learning = router.learn("t", taught(PING));
  await expect.poll(() => endpoint.texts.filter((text) => text === PING.intent)).toHaveLength(2);
  expect(await route(taught(PING))).toEqual(before);
  const forgotten = taught();
  await route(forgotten);
  release();
  await learning;
  expect(await route(forgotten)).toEqual(before);
});

test("the examples of a deleted capability count for nothing, also for one that takes its place", async () => {
  const { router, route } = await setUp();
  const learned = taught(PING);
  await router.learn("t", learned);
  expect(verdict(await route(learned))).toBe("matched mail.send");
  router.update("t", "mail.send", undefined);
  await register(router, [tool("door.open", "Open a door")]);
  expect(await route(learned)).toEqual(await route());
});

test("only new examples are embedded, also after a restart, and forgotten ones leave the store", async () => {
  const endpoint = await embeddingEndpoint();
  const vectors = await openSqliteVectors(join(newFolder(), "vectors.db"));
  onTestFinished(() => vectors.close());
  const deleted = vi.spyOn(vectors, "delete");
  const start = async () => {
    const router = await testRouter({ ...endpoint.settings, reconcile_interval_ms: 10 }, { vectors });
    await register(router, TOOLS);
    endpoint.texts.length = 0;
    return router;
  };
  const first = await start();
  await first.learn("t", taught(PING));
  await first.close();
  const second = await start();
  await second.learn("t", taught(PING, { intent: "find that bill", capability: "invoice.lookup" }));
  expect(endpoint.texts).toEqual(["find that bill"]);
  await second.learn("t", taught());
  await expect.poll(() => deleted.mock.calls.flatMap(([, hashes]) => hashes)).toHaveLength(2);
});

test("words that are added for one search score as if they were indexed", () => {
  const documents = [["a", "b"], ["b", "c", "c"], ["d"]];
  const [shared, whole, bag] = [new WordIndex(), new WordIndex(), new TermBag()];
  bag.add(["c", "d", "e"]);
  for (const [slot, terms] of documents.entries()) {
    shared.add(slot, terms);
    whole.add(slot, slot === 1 ? [...terms, "c", "d", "e"] : terms);
  }
  const query = ["b", "c", "d", "e"];
  expect(shared.scores(query, new Map([[1, bag]]))).toEqual(whole.scores(query));
});

test("written examples rank, cannot be captured, and capture as declared ones do", async () => {
  const { router, route } = await setUp();
  const mail = tool("mail.send", "Send an email to one person", {
    exampleQueries: ["write to my dear colleague"],
    writtenExamples: [PING.intent],
  });
  await register(router, [mail]);
  expect((await route()).leader).toBe("mail.send");
  const captured = async (more: object) =>
    (await router.overlaps("t", [tool("games", "Play board games", more)])).flatMap((one) => one.capturedExamples);
  expect(await captured({ exampleQueries: [PING.intent] })).toEqual([]);
  expect(await captured({ writtenExamples: ["roll dice", "write to my dear colleague"] })).toEqual(mail.exampleQueries);
});
