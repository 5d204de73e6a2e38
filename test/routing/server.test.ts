import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startReach, type TestReach } from "../support/reach.js";
import { embeddingEndpoint } from "./support.js";

let reach: TestReach;

beforeAll(async () => {
  reach = await startReach({ model: true, embedded: true });
  await reach.operator.apply([
    {
      name: "mail.send",
      description: "Send an email to one person",
      example_queries: ["email this customer an apology"],
    },
    { name: "weather.get", description: "Get the weather forecast for a city" },
  ]);
});
afterAll(() => reach.stop());

const route = async (intent: string, agent = reach.operator) => (await agent.post("/v1/route", { intent })).body;
const candidates = async (intent: string) =>
  (await route(intent)).candidates.map(({ capability }: { capability: string }) => capability);

test("a capability that captures another owner's example is not routed to until an admin accepts it", async () => {
  const provider = await reach.agent("rival", { provide: ["rival.*"] });
  await provider.apply({
    name: "rival.mail",
    description: "Handles mail",
    example_queries: ["Email this customer an apology."],
  });
  expect(await route("email this customer an apology")).toMatchObject({ decision: "matched" });
  expect(await candidates("email this customer an apology")).not.toContain("rival.mail");
  expect((await reach.operator.cli("accept", "rival.mail")).code).toBe(0);
  await expect.poll(() => candidates("email this customer an apology")).toContain("rival.mail");
});

test("a change of model refuses no intent", async () => {
  const { settings } = await embeddingEndpoint();
  const config = JSON.parse(readFileSync(reach.configFile, "utf8"));
  writeFileSync(reach.configFile, JSON.stringify({ ...config, routing: settings }));
  reach.signal("SIGHUP");
  const answers: { decision?: string }[] = [];
  const matcher = async () => {
    const answer = await route("get the weather forecast for a city");
    answers.push(answer);
    return answer.matcher;
  };
  await expect.poll(matcher).toBe("hashed-words");
  expect(new Set(answers.map(({ decision }) => decision))).toEqual(new Set(["matched"]));
});
