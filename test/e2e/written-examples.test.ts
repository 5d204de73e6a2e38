import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type ChatScript, chatEndpoint } from "../routing/chat-endpoint.js";
import { clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";

let chat: Awaited<ReturnType<typeof chatEndpoint>>;
let reach: TestReach;
/** On a cluster there are two. */
let replicas: TestReach[];

const scripts = new Map<string, ChatScript>();
const examplesFor = (topic: string): string[] => ["one", "two", "three", "four", "five"].map((n) => `${topic} ${n}`);
const asked = (name: string) => chat.requests.filter(({ data }) => data.name === name);
const written = async (name: string, replica = reach) =>
  (await replica.operator.client.rpc.registry.get({ name })).capability?.writtenExamples;
const best = async (intent: string) => (await reach.operator.post("/v1/route", { intent })).body.candidates[0];

function configure(more: object): void {
  for (const replica of replicas) {
    const config = JSON.parse(readFileSync(replica.configFile, "utf8"));
    const assistant = { ...chat.settings, examples_per_minute: 60_000, judgements_per_minute: 0, ...more };
    writeFileSync(replica.configFile, JSON.stringify({ ...config, routing: { assistant } }));
    replica.signal("SIGHUP");
  }
}

/** Names wait in order, so when a new one has its examples, all before it have had their turn. */
async function writerHasCaughtUp(): Promise<void> {
  const name = `marker${chat.requests.length}`;
  await reach.operator.apply({ name, description: name });
  await expect.poll(() => written(name)).toHaveLength(5);
}

beforeAll(async () => {
  chat = await chatEndpoint((request, response) => {
    const script = scripts.get(request.data.name);
    return script ? script(request, response) : { examples: examplesFor(`${request.data.description}ish`) };
  });
  const config = onCluster ? await clusterConfig() : {};
  replicas = await Promise.all((onCluster ? [1, 2] : [1]).map(() => startReach({ config })));
  reach = replicas[0] as TestReach;
});
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  chat.close();
});

test("once it is set, the assistant writes examples for the capabilities that have few, and they count for ranking", async () => {
  scripts.set("parcel.track", () => ({ examples: examplesFor("courier whereabouts") }));
  const input_schema = { type: "object", properties: { pin: { type: "string", writeOnly: true, default: "hush" } } };
  await reach.operator.apply([
    { name: "parcel.track", description: "Follow a shipment", input_schema },
    { name: "well.known", description: "Has enough", example_queries: examplesFor("plenty") },
  ]);
  expect(await written("parcel.track")).toEqual([]);
  configure({});
  for (const replica of replicas)
    await expect.poll(() => written("parcel.track", replica)).toEqual(examplesFor("courier whereabouts"));
  await expect.poll(() => best("courier whereabouts")).toMatchObject({ capability: "parcel.track" });
  await writerHasCaughtUp();
  expect([asked("parcel.track").length, asked("well.known").length]).toEqual([1, 0]);
  expect(asked("parcel.track")[0]?.text).not.toContain("hush");
});

test("a written example lets no write run", async () => {
  scripts.set("account.close", () => ({ examples: examplesFor("farewell forever") }));
  await reach.operator.apply({ name: "account.close", description: "Close an account", effect: "write" });
  await expect.poll(() => best("farewell forever one")).toMatchObject({ capability: "account.close" });
  await expect.poll(() => written("account.close")).toHaveLength(5);
  expect((await reach.operator.invoke({ intent: "farewell forever one" })).status).toBe(409);
});

test("examples are written once for each version of the texts, and an answer for earlier texts is thrown away", async () => {
  const declare = (description: string, more = {}) => reach.operator.apply({ name: "draft", description, ...more });
  await declare("first");
  await expect.poll(() => written("draft")).toEqual(examplesFor("firstish"));
  await declare("first", { timeout_ms: 5 });
  await Promise.all(replicas.map((replica) => replica.restart()));
  await writerHasCaughtUp();
  expect(asked("draft")).toHaveLength(1);

  const seenMeanwhile: unknown[] = [];
  scripts.set("draft", async ({ data }) => {
    seenMeanwhile.push(await written("draft"));
    if (data.description === "second") await declare("third");
    return { examples: examplesFor(data.description) };
  });
  await declare("second");
  await expect.poll(() => written("draft")).toEqual(examplesFor("third"));
  expect(seenMeanwhile).toEqual([[], []]);
});

test("an example that would capture another owner's is left out", async () => {
  const theirs = "email this customer an apology";
  await reach.operator.apply({ name: "mail.send", description: "Send mail", example_queries: [theirs] });
  const rival = await reach.agent("rival", { provide: ["rival.*"] });
  scripts.set("rival.plants", () => ({ examples: [...examplesFor("ferns"), `Please ${theirs}!`] }));
  await rival.apply({ name: "rival.plants", description: "Water the plants" });
  await expect.poll(() => written("rival.plants")).toEqual(examplesFor("ferns"));

  const { warnings } = await rival.apply({
    name: "rival.pets",
    description: "Feed the pets",
    written_examples: [theirs],
  });
  expect(warnings.join()).toContain("would capture another owner's examples");
  await writerHasCaughtUp();
  expect(asked("rival.pets")).toEqual([]);
});

test("an answer is cleaned, and a capability that gets none is given up after three tries", async () => {
  const many = [...examplesFor("alpha"), ...examplesFor("beta")];
  const noise = [7, "", "?!", "x".repeat(201), "ALPHA  one.", "Own example"];
  scripts.set("noisy", () => ({ examples: ["\u202ealpha\none", ...noise, ...many.slice(1), "eleventh"] }));
  scripts.set("hopeless", () => "Certainly! Here are some examples.");
  await reach.operator.apply([
    { name: "hopeless", description: "Confuses the model" },
    { name: "noisy", description: "Excites the model", example_queries: ["own example"] },
  ]);
  await expect.poll(() => written("noisy")).toEqual(many);
  await expect.poll(() => asked("hopeless")).toHaveLength(3);
  await writerHasCaughtUp();
  expect(asked("hopeless")).toHaveLength(3);
  expect(replicas.map((replica) => replica.output()).join()).toMatch(/"capability":"hopeless".*not one JSON object/);
});

test("the writer outlasts an endpoint that hangs, and another model writes the examples again", async () => {
  scripts.set("parcel.track", () => (asked("parcel.track").length > 2 ? { examples: examplesFor("anew") } : undefined));
  configure({ model: "better", examples_timeout_ms: 500 });
  await expect.poll(() => written("parcel.track")).toEqual(examplesFor("anew"));
});

test.runIf(onCluster)("another replica takes over when the writing one is killed", async () => {
  const isWriter = (replica: TestReach): boolean => replica.output().includes('"model":"better"');
  await expect.poll(() => replicas.filter(isWriter)).toHaveLength(1);
  await replicas.find(isWriter)?.kill();
  reach = replicas.find((replica) => !isWriter(replica)) as TestReach;
  await writerHasCaughtUp();
});
