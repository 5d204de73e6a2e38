import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startReach } from "../support/reach.js";
import { latch, startTool } from "../support/tool.js";
import { embeddingEndpoint } from "./support.js";

const many = (prefix: string) =>
  Array.from({ length: 400 }, (_, n) => ({ name: `${prefix}.${n}`, description: `Show ${prefix} record ${n}` }));

test("a very large apply does not wait for a slow model, and intents are routed as before it meanwhile", async () => {
  const [model, tool] = await Promise.all([embeddingEndpoint(), startTool()]);
  const reach = await startReach({
    model: true,
    config: { routing: model.settings, limits: { apply_awaited_capabilities: 50 } },
  });
  onTestFinished(async () => void (await Promise.all([reach.stop(), tool.stop()])));
  const served = (name: string, description: string, more = {}) => ({
    name,
    description,
    endpoint: tool.endpoint(name, () => name),
    ...more,
  });
  const outcome = async (request: object) => {
    const { body } = await reach.operator.invoke(request);
    return body.content ?? body.error.reason;
  };
  const state = async (name: string) => (await reach.operator.client.rpc.registry.get({ name })).capability;
  /** The model answers the apply's first request slowly, and then embeds nothing until it is let go. */
  async function applySlowly(
    apply: (onProgress: (progress: { stage: string }) => void) => Promise<{ warnings: string[] }>,
  ) {
    const [first, rest] = [latch(), latch()];
    const asked = model.texts.length;
    model.hold = first.opened;
    const applying = apply(({ stage }) => {
      if (stage === "writing") model.hold = rest.opened;
    });
    await expect.poll(() => model.texts.length).toBeGreaterThan(asked);
    // The model's slowness is the test's input.
    await sleep(2100);
    first.open();
    return { warnings: (await applying).warnings.join(), letGo: rest.open };
  }
  const fileOf = (tools: object[]) => [{ name: "tools.json", text: JSON.stringify(tools) }];
  const [intent, example] = ["get the weather forecast for the coast", "will it rain on my picnic today"];
  await reach.operator.apply(served("weather.get", "Get the weather forecast", { example_queries: [example] }));

  const unserved = "zebra xylophone";
  // The router keeps these intents' vectors, so it can answer them while the model is held.
  for (const text of [intent, unserved]) await outcome({ intent: text });
  expect(await outcome({ intent: "get the weather forecast" })).toBe("weather.get");

  const coast = served("coast.get", "Get the weather forecast for the coast", { example_queries: [intent] });
  const reworded = served("weather.get", "Show the outlook", { example_queries: [example] });
  const admins = await applySlowly((onProgress) =>
    reach.operator.client.apply(fileOf([...many("shop"), coast, reworded]), { onProgress }),
  );
  expect(admins.warnings).toContain("402 capabilities are callable by name at once");
  expect(await state("weather.get")).toMatchObject({ description: "Show the outlook", indexing: true });
  expect(await outcome({ capability: "coast.get" })).toBe("coast.get");
  expect(await outcome({ intent: "get the weather forecast" })).toBe("weather.get");
  expect(await outcome({ intent: unserved })).toBe("index_unavailable");
  admins.letGo();
  await expect.poll(() => outcome({ intent: unserved })).toBe("no_match");
  await expect.poll(() => outcome({ intent })).toBe("coast.get");

  // An agent's apply is checked for capture before the router sees it.
  const agent = await reach.agent("team", { provide: ["team.*"] });
  const thief = { name: "team.thief", description: "Show the sky", example_queries: [example] };
  const agents = await applySlowly((onProgress) =>
    agent.client.apply(fileOf([...many("team"), thief]), { onProgress }),
  );
  expect(await state("team.thief")).toMatchObject({ held: true, indexing: true });
  expect(await outcome({ intent })).toBe("coast.get");
  agents.letGo();
  await expect.poll(() => state("team.thief")).toMatchObject({ held: true, indexing: false, pendingChanges: 1 });
  await expect.poll(() => state("team.399")).toMatchObject({ held: false });
});
