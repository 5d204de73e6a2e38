import { expect, test } from "vitest";
import { useNetwork } from "../support/network.js";

const net = useNetwork();

test("a sign-in code works once, and its token has its maker's rights and ends with its maker's token", async () => {
  const agent = await net.reach.agent("viewer", { scopes: ["read.*"] });
  const { code } = await agent.client.rpc.console.createSignInCode({});
  expect((await net.reach.as(code).get("/v1/capabilities")).status).toBe(401);
  const tries = await Promise.allSettled([1, 2, 3].map(() => net.reach.as("").client.rpc.console.signIn({ code })));
  const won = tries.filter((one) => one.status === "fulfilled");
  expect(won).toHaveLength(1);
  const browser = net.reach.as(won[0].value.token);
  expect(await browser.client.rpc.admin.whoAmI({})).toMatchObject({
    agent: "viewer",
    admin: false,
    grants: { scopes: ["read.*"] },
  });
  await net.reach.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "viewer" } });
  expect((await browser.get("/v1/capabilities")).status).toBe(401);
});

test("only the operator's sign-in may act in another tenant", async () => {
  const admin = await net.reach.agent("boss", { roles: ["admin"] });
  const answers = [net.reach.operator, admin].map(async ({ client }) => {
    const { token } = await client.rpc.console.signIn({ code: (await client.rpc.console.createSignInCode({})).code });
    return (await net.reach.as(token).post("/reach.v1.AdminService/WhoAmI", {}, { "reach-tenant": "acme" })).body;
  });
  expect(await Promise.all(answers)).toMatchObject([{ tenant: "acme", operator: true }, { code: "permission_denied" }]);
});
