import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { statusOf } from "./support.js";

let reach: TestReach;
let tool: TestTool;
let atStart: Record<string, number>;

/** Reach's own series, by name and labels. */
async function scrape(): Promise<Record<string, number>> {
  const { text } = await reach.as("no token").get("/metrics");
  return Object.fromEntries(
    [...text.matchAll(/^(reach_\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
  );
}

/** Checks that just these counters move, and by this much. */
async function expectCounts(action: () => Promise<unknown>, counts: Record<string, number>): Promise<void> {
  const before = await scrape();
  await action();
  const moved = async () =>
    Object.entries(await scrape())
      .filter(([name, value]) => /_total|_count/.test(name) && value !== before[name])
      .map(([name, value]) => [name.replace(/^reach_|_total|\w+="|"/g, ""), value - (before[name] ?? 0)]);
  await expect.poll(async () => Object.fromEntries(await moved())).toEqual(counts);
}

beforeAll(async () => {
  const env = { NODE_OPTIONS: `--import ${new URL("report-connections.mjs", import.meta.url)}` };
  [reach, tool] = await Promise.all([startReach({ embedded: true, env }), startTool()]);
  atStart = await scrape();
  const busyOnce = tool.endpoint("busy", (_, response) =>
    tool.received("busy").length > 1 ? {} : response.writeHead(503).end(),
  );
  await reach.operator.apply([
    { name: "parcel.track", description: "Track a parcel", endpoint: tool.endpoint("track") },
    { name: "busy", description: "Busy", idempotent: true, endpoint: busyOnce },
    { name: "mute", description: "Mute", timeout_ms: 2000, endpoint: tool.endpoint("mute", () => undefined) },
    { name: "away", description: "Away" },
  ]);
});
afterAll(() => Promise.all([reach?.stop(), tool?.stop()]));

test("every metric is there from the start, at rest, and is in the manual", () => {
  expect(Object.entries(atStart).filter(([name, value]) => /_total|_count/.test(name) && value !== 0)).toEqual([]);
  expect(atStart).toMatchObject({ reach_ready: 1, reach_index_available: 1, reach_callback_timeout_total: 0 });
  const names = new Set(Object.keys(atStart).map((name) => name.replace(/(_bucket|_sum|_count)?(\{.*)?$/, "")));
  const manual = readFileSync(new URL("../../docs/metrics.md", import.meta.url), "utf8");
  expect(new Set([...manual.matchAll(/^\| `(reach_\w+)/gm)].map(([, name]) => name))).toEqual(names);
});

test("a call counts once, and its resend as a resend", async () => {
  const send = () => reach.operator.invoke({ capability: "parcel.track", request_id: "once" });
  await expectCounts(send, { "messages{invoke}": 1, "calls_ended{success}": 1, roundtrip_seconds_count: 1 });
  await expectCounts(send, { "messages{resend}": 1 });
});

test("retries, webhooks, timeouts and refusals are counted", async () => {
  const { operator } = reach;
  await expectCounts(
    () => operator.post("/v1/dispatch", { capability: "busy", callback_url: tool.endpoint("hook").url }),
    {
      "messages{dispatch}": 1,
      retries: 1,
      "calls_ended{success}": 1,
      roundtrip_seconds_count: 1,
      "webhook_tries{delivered}": 1,
    },
  );
  await expectCounts(() => operator.invoke({ capability: "mute" }), {
    "messages{invoke}": 1,
    callback_timeout: 1,
    "calls_ended{unknown}": 1,
    roundtrip_seconds_count: 1,
  });
  const noMatch = { "route_failures{no_match}": 1, "refusals{no_match}": 1 };
  await expectCounts(() => operator.invoke({ capability: "parcel.trace" }), noMatch);
  await expectCounts(() => operator.invoke({ intent: "tune my cello" }), { ...noMatch, route_seconds_count: 1 });
  await expectCounts(() => reach.as("wrong").invoke({ capability: "busy" }), { "refusals{unauthenticated}": 1 });
});

test("the queue's gauges rise and fall, and no use adds a series", async () => {
  await reach.operator.post("/v1/dispatch", { capability: "away", request_id: "waits" });
  await expect.poll(() => reach.metric("reach_queue_oldest_seconds")).toBeGreaterThan(0);
  expect(await reach.metric("reach_queued_calls")).toBe(1);
  await reach.operator.post("/v1/calls/waits/cancel");
  expect(await statusOf(reach.operator, "waits")).toBe("cancelled");
  await expect.poll(scrape).toMatchObject({ reach_queued_calls: 0, reach_queue_oldest_seconds: 0 });
  expect(Object.keys(await scrape())).toEqual(Object.keys(atStart));
});

test("with no OTEL_ variable, a trace id still reaches the tool, and nothing but the tool is contacted", async () => {
  const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  await reach.operator.post(
    "/v1/invoke",
    { capability: "parcel.track" },
    { traceparent, tracestate: "a=1, no good,b=2" },
  );
  expect(tool.received("track").at(-1)?.headers).toMatchObject({ traceparent, tracestate: "a=1,b=2" });
  await reach.operator.post("/v1/invoke", { capability: "parcel.track" }, { tracestate: "a=1" });
  const begun = tool.received("track").at(-1)?.headers;
  expect([begun?.traceparent, begun?.tracestate]).toEqual([expect.stringMatching(/^00-\w{32}-\w{16}-00$/), undefined]);
  expect(await reach.shutDown()).toBe(0);
  expect(new Set(reach.output().match(/(?<=^connecting to ).*/gm))).toEqual(new Set([tool.host]));
});
