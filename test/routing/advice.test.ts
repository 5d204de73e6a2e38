import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Agent, type Answer, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { chatEndpoint } from "./chat-endpoint.js";

let reach: TestReach;
let tool: TestTool;
let chat: Awaited<ReturnType<typeof chatEndpoint>>;
let caller: Agent;

const text = { type: "string" };
const outcome = ({ body }: Answer) => body.error?.reason ?? `${body.tool_id} by ${body.chosen_by ?? "name"}`;
const judged = () => chat.requests.filter(({ data }) => data.request);
const picks = (capability: string | null, params?: object) => {
  chat.script = () => ({ capability, params });
};

beforeAll(async () => {
  [tool, chat] = await Promise.all([startTool(), chatEndpoint(() => ({ capability: null }))]);
  reach = await startReach({
    embedded: true,
    config: { routing: { assistant: { ...chat.settings, judge_timeout_ms: 30_000 } } },
  });
  caller = await reach.agent("caller", { scopes: ["card.*"] });
  const form = (name: string, description: string, effect: string, properties = {}, more = {}) => ({
    name,
    description,
    effect,
    input_schema: { type: "object", properties, required: Object.keys(properties) },
    endpoint: tool.endpoint(name),
    ...more,
  });
  await reach.operator.apply([
    form("card.balance", "Show the balance of a card", "read", { pin: { ...text, writeOnly: true } }),
    form("card.branches", "List the branches that issue a card", "read", { city: text }),
    form("card.freeze", "Freeze a card", "write"),
    form("card.replace", "Replace a card", "write", {}, { auto_route: false }),
    form("card.close", "Close a card", "destructive"),
    form("staff.salaries", "Show the salaries of the staff", "read"),
  ]);
});
afterAll(() => Promise.all([reach.stop(), tool.stop(), chat.close()]));

test("a read that the assistant picks runs, with the params that it finds, and the receipt says so", async () => {
  picks("card.branches", { city: "Leeds" });
  const { body } = await caller.invoke({ intent: "a card near Leeds" });
  expect(body).toMatchObject({ chosen_by: "assistant", assistant: "scripted", inferred_params: ["city"] });
  expect(body.content).toEqual({ city: "Leeds" });
  const named = await caller.invoke({ intent: "any in Leeds", capability: "card.branches" });
  expect(named.body).toMatchObject({ assistant: "scripted", content: { city: "Leeds" } });
});

test("an answer of none, or one that cannot be used, runs nothing", async () => {
  picks(null);
  expect((await caller.invoke({ intent: "card" })).body.error).toMatchObject({
    reason: "ambiguous",
    assistant_answer: "none",
  });
  picks("staff.salaries");
  expect((await caller.invoke({ intent: "a card" })).body.error).toMatchObject({
    reason: "ambiguous",
    assistant_answer: "failed",
  });
  expect(tool.received("staff.salaries")).toEqual([]);
  expect(judged().some(({ text }) => text.includes("salaries"))).toBe(false);
});

test("it is not asked while a hidden capability leads", async () => {
  picks("card.branches", { city: "staff" });
  const before = judged().length;
  expect(["ambiguous", "no_match"]).toContain(
    outcome(await caller.invoke({ intent: "show the salaries of the staff" })),
  );
  expect(judged()).toHaveLength(before);
});

test("it never sees a secret, under any name or in the intent", async () => {
  picks(null);
  const before = judged().length;
  await caller.invoke({ intent: "freeze the card, pin 7391", params: { pin: "7391" } });
  await caller.invoke({ intent: "freeze a card with opensesame", params: { passphrase: "opensesame" } });
  expect(judged()).toHaveLength(before + 2);
  await caller.invoke({ intent: "show the balance of a card, my pin is 7391", capability: "card.balance" });
  await caller.invoke({ intent: "balance 7391" });
  for (const request of judged()) expect(request.text).not.toMatch(/7391|opensesame/);
});

test("an erasure clears the answers that it has cached", async () => {
  picks(null);
  const timesAsked = async () => {
    await caller.invoke({ intent: "a card for Ludmilla" });
    return judged().filter(({ text }) => text.includes("Ludmilla")).length;
  };
  expect([await timesAsked(), await timesAsked()]).toEqual([1, 1]);
  await reach.operator.client.erase({ containing: "Ludmilla", confirm: true });
  expect(await timesAsked()).toBe(2);
});

test("a write that it picks runs only under confirm_writes, and never against the owner's word", async () => {
  picks("card.freeze");
  const refused = await caller.invoke({ intent: "stop my card" });
  expect(refused.body.error.message).toContain("The assistant suggests card.freeze");
  expect(tool.received("card.freeze")).toEqual([]);

  const config = JSON.parse(readFileSync(reach.configFile, "utf8"));
  config.routing.assistant.confirm_writes = true;
  writeFileSync(reach.configFile, JSON.stringify(config));
  reach.signal("SIGHUP");
  await expect.poll(() => reach.output()).toContain("reloaded the configuration");
  expect(outcome(await caller.invoke({ intent: "stop my card" }))).toBe("card.freeze by assistant");
  for (const name of ["replace", "close"]) {
    picks(`card.${name}`);
    const { body } = await caller.invoke({ intent: `${name} my card` });
    expect(body.error).toMatchObject({ reason: "ambiguous", assistant_answer: `card.${name}` });
  }
});
