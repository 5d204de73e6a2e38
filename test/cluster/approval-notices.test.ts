import { expect, onTestFinished, test } from "vitest";
import { clusterConfig, startReach } from "../support/reach.js";
import { startTool } from "../support/tool.js";

test("two replicas tell of each request once, and a message that a crash cut off is sent by the other", async () => {
  const config = { ...(await clusterConfig()), webhooks: { timeout_ms: 3000 } };
  const [here, tool] = await Promise.all([startReach({ config }), startTool()]);
  onTestFinished(() => tool.stop());
  onTestFinished(async () => void (await here.stop()));
  let hangs = true;
  const { url } = tool.endpoint("hook", () => (hangs ? undefined : {}));
  const told = () => tool.received("hook").flatMap(({ body }) => body.data.requests.map((one) => one.approval_id));
  await here.operator.apply({ name: "pay", description: "Pay", requires_ticket: true, endpoint: tool.endpoint("pay") });
  await here.operator.client.rpc.channel.setChannel({ name: "hook", kind: "webhook", url });
  const { token } = await here.agent("clerk", { scopes: ["*"] });
  const ask = async (replica, n: number): Promise<string> =>
    (await replica.as(token).invoke({ capability: "pay", params: { n } })).body.error.approval_id;

  const first = await ask(here, -1);
  await expect.poll(told).toEqual([first]);
  await here.kill();
  hangs = false;
  const replicas = await Promise.all([startReach({ config }), startReach({ config })]);
  onTestFinished(async () => void (await Promise.all(replicas.map((one) => one.stop()))));
  await expect.poll(told).toEqual([first, first]);

  const ids = await Promise.all(Array.from({ length: 30 }, (_, n) => ask(replicas[n % 2], n)));
  await expect.poll(() => told().length).toBeGreaterThanOrEqual(32);
  const last = await ask(replicas[0], 30);
  await expect.poll(told).toContain(last);
  expect(told().slice(2).toSorted()).toEqual([...ids, last].toSorted());
  const { channel } = replicas[1].operator.client.rpc;
  expect((await channel.testChannel({ name: "hook" })).error).toBe("");
  expect((await channel.listChannels({})).channels).toMatchObject([{ failures: 0, lastSentAt: expect.anything() }]);
  await channel.removeChannel({ name: "hook" });
  expect((await replicas[0].operator.client.rpc.channel.listChannels({})).channels).toEqual([]);
});
