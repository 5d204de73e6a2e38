import { afterAll, beforeAll, expect, test } from "vitest";
import { startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";

let reach: TestReach;
let tool: TestTool;
beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
});
afterAll(async () => {
  await Promise.all([reach.stop(), tool.stop()]);
  expect(reach.output()).not.toContain('"level":"error"');
});

test("an intent is routed, delivered and answered again from its receipt", async () => {
  await reach.operator.apply({
    name: "parcel.track",
    description: "Track a parcel by its waybill",
    example_queries: ["where is my parcel"],
    input_schema: { waybill_id: "string" },
    endpoint: tool.endpoint("track"),
  });
  const caller = await reach.agent("helpdesk", { scopes: ["parcel.*"] });
  const request = { intent: "where is my parcel", params: { waybill_id: "W1" }, request_id: "r1" };
  const first = await caller.invoke(request);
  expect(first.body).toMatchObject({ status: "success", tool_id: "parcel.track", content: { waybill_id: "W1" } });
  expect((await caller.invoke(request)).body).toEqual(first.body);
  expect((await caller.get("/v1/calls/r1")).body).toEqual(first.body);
  expect(tool.received("track")).toHaveLength(1);
});

test("a dispatch waits in the queue until its provider dials in", async () => {
  const provider = await reach.agent("writer", { provide: ["text.*"] });
  const caller = await reach.agent("editor", { scopes: ["text.*"] });
  const provide = () =>
    provider.client.provide({ name: "text.shout", description: "Shout a text" }, ({ params }) => `${params.text}!`);
  await (await provide()).close();
  const call = await caller.client.dispatch({ capability: "text.shout", params: { text: "hello" } });
  expect((await caller.invoke({ capability: "text.shout" })).body.error.reason).toBe("no_provider");
  const serving = await provide();
  expect((await call.wait()).content).toBe("hello!");
  expect((await caller.client.invoke({ capability: "text.shout", params: { text: "again" } })).content).toBe("again!");
  await serving.close();
});
