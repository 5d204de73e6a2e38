import { expect, onTestFinished, test } from "vitest";
import { clusterConfig, startReach } from "../support/reach.js";
import { createShiftedClock } from "../support/shifted-clock.js";
import { latch, startTool } from "../support/tool.js";

const DAY_MS = 86_400_000;

test("replicas keep one time through a jump of PostgreSQL's clock, whatever their own clocks say", async () => {
  const config = await clusterConfig();
  const [database, ahead, tool] = await Promise.all([
    createShiftedClock(config.postgres.url),
    createShiftedClock(),
    startTool(),
  ]);
  await ahead.jump(30 * DAY_MS);
  const replicas = await Promise.all([startReach({ config }), startReach({ config, env: ahead.env })]);
  onTestFinished(async () => {
    await Promise.all(replicas.map((replica) => replica.stop()));
    await Promise.all([database.close(), ahead.close(), tool.stop()]);
  });
  const [first, second] = replicas.map(({ operator }) => operator);
  const finish = latch<object>();
  const endpoint = tool.endpoint("slow", () => finish.opened);
  await first.apply([
    { name: "slow", description: "Slow", idempotent: true, timeout_ms: 240_000, endpoint },
    { name: "later", description: "Nobody serves it" },
  ]);
  await first.client.dispatch({ capability: "slow", requestId: "running" });
  await first.client.dispatch({ capability: "later", requestId: "waiting", expiresIn: "4m" });
  await expect.poll(() => tool.received("slow").length).toBe(1);
  await expect.poll(async () => (await second.get("/v1/capabilities")).text).toContain("later");

  await database.jump(8 * DAY_MS);
  for (const [index, agent] of [second, first].entries()) {
    await agent.client.dispatch({ capability: "later", requestId: `brief-${index}`, expiresIn: "50ms" });
    await expect.poll(async () => (await agent.get(`/v1/calls/brief-${index}`)).body.status).toBe("failed");
  }
  expect((await second.get("/v1/calls/waiting")).body.status).toBe("queued");
  finish.open({});
  expect((await second.client.wait("running")).status).toBe("success");
  expect(tool.received("slow")).toHaveLength(1);
});
