import { expect, onTestFinished, test } from "vitest";
import { startReach } from "../support/reach.js";
import { createShiftedClock } from "../support/shifted-clock.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startLink, stopLinks } from "./support.js";

const DAY_MS = 86_400_000;

test("a jump of the clock makes Link neither forget a cancelled dispatch nor give up a waiting one", async () => {
  const [reach, clock] = await Promise.all([startReach(), createShiftedClock()]);
  const proxy = await startTcpProxy(reach.port);
  onTestFinished(() => Promise.all([stopLinks(), reach.stop(), proxy.stop()]).then(clock.close));
  proxy.cut();
  await reach.operator.apply({ name: "later", description: "Nobody serves it" });
  const agent = await reach.agent("plant", { scopes: ["*"] });
  const link = await startLink({ url: `http://127.0.0.1:${proxy.port}`, token: agent.token, env: clock.env });
  const dispatch = (id: string) => link.post("/v1/dispatch", { capability: "later", request_id: id, expires_in: "1h" });
  const stateOf = async (id: string) => (await link.get(`/v1/calls/${id}`)).body.outbox;
  await dispatch("waiting");
  await dispatch("cancelled");
  await link.post("/v1/calls/cancelled/cancel");

  const heldUpBy = async () => (await link.get("/v1/calls/waiting")).text;
  await expect.poll(heldUpBy).toContain("no contact");

  // The cut connection leaves the dispatch in doubt, and 8 days would be too long to resend it.
  await clock.jump(8 * DAY_MS);
  await link.restart();
  proxy.heal();
  await expect.poll(heldUpBy).toContain("The clock has jumped");
  expect(await stateOf("cancelled")).toBe("cancelled");
  await clock.jump(-8 * DAY_MS);
  await expect.poll(async () => (await agent.get("/v1/calls/waiting")).body.status).toBe("queued");

  await link.shutDown();
  await clock.reboot(DAY_MS);
  await link.restart();
  await dispatch("after-reboot");
  expect(await stateOf("cancelled")).toBe("cancelled");

  await link.shutDown();
  await clock.pass(8 * DAY_MS);
  await link.restart();
  await expect.poll(async () => (await link.get("/v1/calls/cancelled")).status).toBe(404);
});
