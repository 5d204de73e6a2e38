import { expect, test } from "vitest";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { useNetwork } from "../support/network.js";

const net = useNetwork();

test("a sign-in code works once, and its token has its maker's rights and ends with its maker's token", async () => {
  const agent = await net.reach.agent("viewer", { scopes: ["read.*"] });
  const { code } = await agent.client.rpc.console.createSignInCode({});
  expect((await net.reach.as(code).get("/v1/capabilities")).status).toBe(401);
  const anonymous = new ReachClient({ url: net.reach.url });
  const tries = await Promise.allSettled([1, 2, 3].map(() => anonymous.rpc.console.signIn({ code })));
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

test("an agent holds 20 codes and 20 sign-ins at most, and the oldest give way", async () => {
  const [{ client }, other] = await Promise.all([net.reach.agent("many-tabs"), net.reach.agent("one-tab")]);
  const newCode = async (of = client) => (await of.rpc.console.createSignInCode({})).code;
  const redeem = async (code: string) => (await client.rpc.console.signIn({ code }).catch(() => undefined))?.token;
  const works = async (token?: string) => (await net.reach.as(token as string).get("/v1/capabilities")).status === 200;
  const others = await redeem(await newCode(other.client));

  const codes = [];
  for (let n = 0; n < 22; n++) codes.push(await newCode());
  const tokens = [];
  for (const code of codes) tokens.push(await redeem(code));
  expect(tokens.splice(0, 2)).toEqual([undefined, undefined]);
  tokens.push(await redeem(await newCode()));
  expect(await Promise.all([...tokens, others].map(works))).toEqual([false, ...Array(21).fill(true)]);

  const racing = await Promise.all(Array.from({ length: 60 }, () => newCode().catch(() => "")));
  expect((await Promise.all(racing.map(redeem))).filter(Boolean).length).toBeLessThanOrEqual(20);
});
