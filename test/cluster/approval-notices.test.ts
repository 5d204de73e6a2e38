import { expect, onTestFinished, test } from "vitest";
import { clusterConfig, startReach } from "../support/reach.js";
import { type Received, startTool } from "../support/tool.js";

const CRASHING_URL = "https://crashing.example.test";

test("two replicas tell of each request once, and a message that a crash cut off is sent by the other", async () => {
  const stores = await clusterConfig();
  // A short timeout makes the claim of the replica that crashes short too. The others must not time out and send again.
  const crashing = { ...stores, public_url: CRASHING_URL, webhooks: { timeout_ms: 3000 } };
  const config = { ...stores, webhooks: { timeout_ms: 120_000 } };
  const [here, tool] = await Promise.all([startReach({ config: crashing }), startTool()]);
  onTestFinished(() => tool.stop());
  onTestFinished(async () => void (await here.stop()));
  // A message's links say which replica sent it. The first one gets no answer, however often it tries.
  const isCutOff = ({ text }: Received): boolean => text.includes(CRASHING_URL);
  const { url } = tool.endpoint("hook", (message) => (isCutOff(message) ? undefined : {}));
  const told = ({ cutOff = false } = {}) =>
    tool
      .received("hook")
      .filter((message) => isCutOff(message) === cutOff)
      .flatMap(({ body }) => body.data.requests.map((one) => one.approval_id));
  await here.operator.apply({ name: "pay", description: "Pay", requires_ticket: true, endpoint: tool.endpoint("pay") });
  await here.operator.client.rpc.channel.setChannel({ name: "hook", kind: "webhook", url });
  const { token } = await here.agent("clerk", { scopes: ["*"] });
  const ask = async (replica, n: number): Promise<string> =>
    (await replica.as(token).invoke({ capability: "pay", params: { n } })).body.error.approval_id;

  const first = await ask(here, -1);
  await expect.poll(() => told({ cutOff: true })).toContain(first);
  await here.kill();
  const replicas = await Promise.all([startReach({ config }), startReach({ config })]);
  onTestFinished(async () => void (await Promise.all(replicas.map((one) => one.stop()))));
  await expect.poll(told).toEqual([first]);

  const ids = await Promise.all(Array.from({ length: 30 }, (_, n) => ask(replicas[n % 2], n)));
  await expect.poll(() => told().length).toBeGreaterThanOrEqual(31);
  const last = await ask(replicas[0], 30);
  await expect.poll(told).toContain(last);
  expect(told().slice(1).toSorted()).toEqual([...ids, last].toSorted());
  const { channel } = replicas[1].operator.client.rpc;
  expect((await channel.testChannel({ name: "hook" })).error).toBe("");
  expect((await channel.listChannels({})).channels).toMatchObject([{ failures: 0, lastSentAt: expect.anything() }]);
  await channel.removeChannel({ name: "hook" });
  expect((await replicas[0].operator.client.rpc.channel.listChannels({})).channels).toEqual([]);
});
