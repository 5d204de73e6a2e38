import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startCollector, type TestCollector } from "../support/otlp.js";
import { startReach, type TestReach } from "../support/reach.js";
import { asking } from "./asking.js";
import { calling } from "./calling.js";
import { confirming } from "./confirming.js";
import { type Driver, SDKS, type Sdk, startDriver, unavailable } from "./drivers.js";
import { providing } from "./providing.js";
import { createScene } from "./scene.js";

let reach: TestReach;
let collector: TestCollector;
const drivers = {} as Record<Sdk, Driver>;

beforeAll(async () => {
  collector = await startCollector();
  for (const sdk of SDKS) if (!unavailable(sdk)) drivers[sdk] = startDriver(sdk, collector.env);
  reach = await startReach({ env: collector.env });
});
afterAll(async () => {
  await Promise.all([...Object.values(drivers), reach, collector].map((part) => part.stop()));
  expect(reach.output()).not.toContain('"level":"error"');
});

for (const sdk of SDKS) {
  describe.skipIf(unavailable(sdk)).concurrent(sdk, () => {
    for (const [name, behaviour] of Object.entries({ ...calling, ...confirming, ...asking, ...providing })) {
      test(name, async (context) => behaviour(await createScene(reach, drivers[sdk], context)));
    }
  });
}

test.skipIf(unavailable("python")).concurrent.for<Sdk[]>([
  ["python", "typescript", "async python"],
  ["typescript", "python", "typescript"],
  ["typescript", "async python", "python"],
])("%s calls %s, which calls %s, in one trace", async ([first, second, third], context) => {
  const { caller, join, expect } = await createScene(reach, drivers[first], context);
  await (await join("middle", undefined, drivers[second]))("provide", { name: "relay" });
  await (await join("last", undefined, drivers[third]))("provide", { name: "add" });
  const params = { capability: "add", params: { a: 1 } };
  const { content, trace_id } = await caller("invoke", { capability: "relay", params });
  expect(content).toBe(2);

  /** The SDKs' spans on the way from the trace's root to the last handler. */
  function path(): string[] {
    const spans = collector.spans().filter((span) => span.traceId === trace_id);
    const names = [];
    let span = spans.find(({ name }) => name === "reach.handle add");
    for (; span; span = spans.find(({ spanId }) => spanId === span?.parentSpanId)) {
      if (span.service in drivers) names.unshift(`${span.service}: ${span.name}`);
    }
    return names;
  }
  await expect
    .poll(path)
    .toEqual([
      `${first}: reach.invoke`,
      `${second}: reach.handle relay`,
      `${second}: reach.invoke`,
      `${third}: reach.handle add`,
    ]);
});
