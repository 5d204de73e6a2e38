import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import { newTenant } from "../trust/support.js";

const net = useNetwork({
  config: { retention: { receipts_days: 1 / 86_400 }, access: { tenant_token_bytes: 8192 } },
});
const statusOf = async (token: string) => (await net.reach.as(token).get("/v1/capabilities")).status;

test("revoked and expired tokens go and stay refused, but an expired one waits for its queued call", async () => {
  const { admin: agent } = await newTenant(net.reach);
  const { admin } = agent.client.rpc;
  await agent.apply({ name: "later", description: "Nobody serves it yet" });
  const create = (name: string, ms?: number) =>
    admin.createToken({ agent: name, grants: { scopes: ["*"] }, expiresIn: ms ? durationFromMs(ms) : undefined });
  const waiting = await create("waiting", 3000);
  await net.reach.as(waiting.secret).client.dispatch({ capability: "later" });
  const [expired, revoked] = [await create("expired", 3500), await create("revoked"), await create("kept")];
  await admin.revokeTokens({ tokens: { case: "agent", value: "revoked" } });
  const listed = async () => (await admin.listTokens({})).tokens.slice(1).map((token) => token.agent);
  await expect.poll(listed).toEqual(["waiting", "kept"]);
  for (const { secret } of [waiting, expired, revoked]) expect(await statusOf(secret)).toBe(401);

  await agent.apply({ name: "later", description: "Served at last", endpoint: net.tool.endpoint("later") });
  await expect.poll(() => net.tool.received("later").length).toBe(1);
  await expect.poll(listed).toEqual(["kept"]);
});

test("a tenant's tokens are bounded, also when made at once, and revoking makes room", async () => {
  const { admin } = (await newTenant(net.reach)).admin.client.rpc;
  const tries = await Promise.allSettled(Array.from({ length: 80 }, () => admin.createToken({ agent: "many" })));
  const made = tries.filter(({ status }) => status === "fulfilled").length;
  expect(made).toBeGreaterThan(10);
  expect(made).toBeLessThan(8192 / 200);
  const large = { agent: "large", grants: { scopes: Array.from({ length: 28 }, (_, n) => `${n}`.padEnd(250, "x")) } };
  await expect(admin.createToken(large)).rejects.toThrow("access.tenant_token_bytes");
  await net.reach.agent("elsewhere");
  await admin.revokeTokens({ tokens: { case: "agent", value: "many" } });
  expect(await statusOf((await admin.createToken(large)).secret)).toBe(200);
});
