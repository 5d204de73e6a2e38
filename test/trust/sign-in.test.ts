import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { exportJWK, generateKeyPair, type JWTPayload, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, describe, test } from "vitest";
import { useNetwork } from "../support/network.js";
import { newTenant, reasonOf } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "reach-issuer-"));
afterAll(() => rmSync(folder, { recursive: true }));
const [first, second, stranger] = await Promise.all([1, 2, 3].map(() => generateKeyPair("ES256")));
const published = [{ ...(await exportJWK(first.publicKey)), kid: "first" }];

const net = useNetwork(() => {
  const { tool } = net;
  const token_file = join(folder, "token");
  writeFileSync(token_file, "reader\n");
  for (const name of ["people", "cluster", "subjects", "others", "shared"]) {
    tool.endpoint(`${name}/.well-known/openid-configuration`, () => ({ jwks_uri: `${tool.url}/${name}/keys` }));
    tool.endpoint(`${name}/keys`, () => ({ keys: published }));
  }
  tool.endpoint("down/.well-known/openid-configuration", (_, response) => void response.writeHead(500).end());
  const issuer = (name: string) => ({ issuer: `${tool.url}/${name}`, audience: "reach" });
  const oidc = [
    {
      ...issuer("people"),
      tenant: "acme",
      agent_claim: "email",
      roles_claim: "groups",
      roles: { Finance: ["finance"] },
    },
    issuer("subjects"),
    issuer("others"),
    { ...issuer("shared"), agent_prefix: "" },
    {
      ...issuer("cluster"),
      token_file,
      tenant_claim: "kubernetes.io.namespace",
      agent_claim: "kubernetes.io.serviceaccount.name",
      agent_prefix: "k8s:",
    },
    issuer("down"),
  ];
  const crm = {
    type: "oauth",
    token_url: `${tool.url}/oauth`,
    client_id: "reach",
    client_secret: "client-secret",
    agents: ["crm"],
    url_prefixes: [`${tool.url}/crm`],
  };
  return { config: { access: { oidc }, credentials: { crm } } };
});

const now = () => Math.floor(Date.now() / 1000);
const claimsOf = (claims: JWTPayload) => ({
  iss: `${net.tool.url}/people`,
  aud: "reach",
  iat: now(),
  exp: now() + 600,
  email: "mei@acme.example",
  email_verified: true,
  ...claims,
});
const sign = (claims: JWTPayload = {}, key = first.privateKey, kid = "first") =>
  new SignJWT(claimsOf(claims)).setProtectedHeader({ alg: "ES256", kid }).sign(key);
const signAt = (issuer: string, sub: string, claims: JWTPayload = {}) =>
  sign({ iss: `${net.tool.url}/${issuer}`, sub, email: undefined, ...claims });
const prefixOf = (issuer: string) => `oidc:http+3A+2F+2F127.0.0.1+3A${new URL(net.tool.url).port}+2F${issuer}:`;
const whoAmI = async (token: string | Promise<string>) => net.reach.as(await token).client.rpc.admin.whoAmI({});

describe.concurrent("an OIDC token", () => {
  test("names a person's agent and tenant, and gives only the roles that are mapped", async ({ expect }) => {
    const me = await whoAmI(sign({ groups: ["Finance", "admin", "constructor"], nbf: now() + 20 }));
    expect(me).toMatchObject({
      tenant: "acme",
      agent: `${prefixOf("people")}mei@acme.example`,
      admin: false,
      grants: { roles: ["finance"] },
    });
  });

  test("of a Kubernetes service account gets its rights from its namespace's policy", async ({ expect }) => {
    const { name: namespace, admin } = await newTenant(net.reach);
    await admin.apply([
      { name: "echo", description: "Say it again", endpoint: net.tool.endpoint("echo") },
      { policy: { agents: { "k8s:billing": { scopes: ["echo"] } } } },
    ]);
    const claims = {
      iss: `${net.tool.url}/cluster`,
      aud: ["reach"],
      sub: `system:serviceaccount:${namespace}:billing`,
    };
    const jwt = await sign({
      ...claims,
      "kubernetes.io": { namespace, serviceaccount: { name: "billing", uid: "1" } },
    });
    expect((await net.reach.as(jwt).invoke({ capability: "echo" })).body).toMatchObject({
      status: "success",
      caller: "k8s:billing",
    });
    expect(net.tool.received("cluster/keys")[0].headers.authorization).toBe("Bearer reader");
  });

  test("is refused unless all of it is right", async ({ expect }) => {
    const wrong = {
      audience: sign({ aud: "other" }),
      issuer: sign({ iss: `${net.tool.url}/unlisted` }),
      expired: sign({ exp: now() - 1 }),
      endless: sign({ exp: undefined }),
      early: sign({ nbf: now() + 3600 }),
      key: sign({}, stranger.privateKey),
      unsigned: new UnsecuredJWT(claimsOf({})).encode(),
      shared: new SignJWT(claimsOf({}))
        .setProtectedHeader({ alg: "HS256", kid: "first" })
        .sign(Buffer.from(JSON.stringify(published[0]))),
      unverified: sign({ email_verified: false }),
      "not said to be verified": sign({ email_verified: undefined }),
      nameless: signAt("subjects", ""),
      "half a character": signAt("subjects", "a\ud800"),
      operator: signAt("shared", "operator"),
      peer: signAt("shared", "peer:acme"),
      "another issuer's name": signAt("shared", "k8s:billing"),
      "another issuer's default name": signAt("shared", `${prefixOf("subjects")}mei`),
      garbage: "a.b.c",
    };
    for (const [fault, token] of Object.entries(wrong))
      expect(await reasonOf(whoAmI(token)), fault).toBe("unauthenticated");
    expect(net.tool.received("unlisted/.well-known/openid-configuration")).toEqual([]);
    expect(await reasonOf(whoAmI(sign({ iss: `${net.tool.url}/down` })))).toBe("store_unavailable");
  });

  test.for([
    ["auth0|6543abc", "auth0+7C6543abc"],
    ["repo:acme/app:ref:refs/heads/main", "repo:acme+2Fapp:ref:refs+2Fheads+2Fmain"],
    ["spiffe://acme.example/ns/shop", "spiffe:+2F+2Facme.example+2Fns+2Fshop"],
    ["-Xq9_k", "-Xq9_k"],
  ])("with the subject %s is an agent that policy and revocation can name", async ([sub, written], { expect }) => {
    const { operator } = net.reach;
    const agent = prefixOf("subjects") + written;
    const jwt = await signAt("subjects", sub);
    expect(await whoAmI(jwt)).toMatchObject({ agent, displayName: sub });
    const { name: tenant, admin } = await newTenant(net.reach);
    await admin.apply({ policy: { agents: { [`k8s:${written}`]: { roles: ["named"] } } } });
    const inTenant = signAt("cluster", "", { "kubernetes.io": { namespace: tenant, serviceaccount: { name: sub } } });
    expect((await whoAmI(inTenant)).grants?.roles).toEqual(["named"]);
    expect(await operator.cli("token", "revoke", "--agent", agent)).toMatchObject({ code: 0 });
    expect(await reasonOf(whoAmI(jwt))).toBe("unauthenticated");
    expect(await reasonOf(whoAmI(signAt("others", sub)))).toBe("allowed");
  });

  test.for(["okta|00u7", "repo:acme/site"])(
    "is revoked by its subject %s, and is sent to the policy for a right",
    async (sub, { expect }) => {
      const jwt = await signAt("subjects", sub);
      const denied = await net.reach.as(jwt).post("/reach.v1.AdminService/ListTokens", {});
      expect(denied.body.message).toContain("in the policy, by giving this agent: role admin");
      expect(await net.reach.operator.cli("token", "revoke", "--agent", sub)).toMatchObject({ code: 0 });
      expect(await reasonOf(whoAmI(jwt))).toBe("unauthenticated");
      expect(await reasonOf(whoAmI(signAt("subjects", `${sub}2`)))).toBe("allowed");
    },
  );

  test("is neither the token agent of the same name nor another issuer's subject", async ({ expect }) => {
    const { operator } = net.reach;
    const bot = await net.reach.agent("billing-bot");
    await operator.apply({ policy: { agents: { "billing-bot": { roles: ["cashier"] } } } });
    const jwts = await Promise.all(["subjects", "others", "shared"].map((issuer) => signAt(issuer, "billing-bot")));
    expect(await Promise.all(jwts.map(whoAmI))).toMatchObject([
      { agent: `${prefixOf("subjects")}billing-bot`, grants: { roles: [] } },
      { agent: `${prefixOf("others")}billing-bot`, grants: { roles: [] } },
      // An empty prefix asks for the tokens' names.
      { agent: "billing-bot", grants: { roles: ["cashier"] } },
    ]);
    await expect(net.reach.agent(`${prefixOf("subjects")}billing-bot`)).rejects.toThrow("kept for sign-ins");
    await operator.post("/reach.v1.AdminService/RevokeTokens", { agent: "billing-bot" });
    expect(await Promise.all([bot.token, ...jwts].map((token) => reasonOf(whoAmI(token))))).toEqual([
      "unauthenticated",
      "allowed",
      "allowed",
      "unauthenticated",
    ]);
  });

  test("shows a readable name beside its agent, and never an address that is not verified", async ({ expect }) => {
    const claims = { email: "boss@acme.example", email_verified: undefined, name: "Wang\nMei\u202e" };
    const mei = net.reach.as(await signAt("subjects", "1042", claims));
    const agent = `${prefixOf("subjects")}1042`;
    expect((await mei.cli("whoami")).stdout).toMatch(/name:? +Wang Mei\n/);
    await mei.client.rpc.console.createSignInCode({});
    expect((await net.reach.operator.client.rpc.admin.listAudit({ agent })).rows).toMatchObject([
      { displayName: "Wang Mei", tokenId: `${net.tool.url}/subjects` },
    ]);
    expect((await net.reach.operator.cli("audit", "--agent", agent)).stdout).toContain(`${agent} (Wang Mei)`);
    const verified = signAt("subjects", "1042", { ...claims, email_verified: true });
    expect(await whoAmI(verified)).toMatchObject({ agent, displayName: "boss@acme.example" });
  });

  test("works with a key that the issuer has added since", async ({ expect }) => {
    await whoAmI(sign());
    published.push({ ...(await exportJWK(second.publicKey)), kid: "second" });
    await expect.poll(() => reasonOf(whoAmI(sign({}, second.privateKey, "second"))), { interval: 250 }).toBe("allowed");
  });

  test("stops working when its subject is revoked, as 0.1.0 named it, until the next sign-in", async ({ expect }) => {
    const email = "li@acme.example";
    const jwt = await sign({ email });
    await whoAmI(jwt);
    await net.reach.operator.post("/reach.v1.AdminService/RevokeTokens", { agent: email }, { "reach-tenant": "acme" });
    expect(await reasonOf(whoAmI(jwt))).toBe("unauthenticated");
    await expect.poll(() => reasonOf(whoAmI(sign({ email })))).toBe("allowed");
  });
});

describe.concurrent("a token", () => {
  test("ends at its expiry, and so do its streams", async ({ expect }) => {
    const { secret } = await net.reach.operator.client.rpc.admin.createToken({
      agent: "brief",
      expiresIn: durationFromMs(2000),
    });
    const watch = async (token: string) => {
      for await (const _ of net.reach.as(token).client.rpc.registry.watch({}));
    };
    for (const ended of await Promise.all(
      [secret, await sign({ exp: now() + 3 })].map((token) => reasonOf(watch(token))),
    ))
      expect(ended).toBe("unauthenticated");
    await expect(whoAmI(secret)).rejects.toThrow("expired");
  });

  test("works beside its successor for the overlap, and no longer", async ({ expect }) => {
    const { admin } = net.reach.operator.client.rpc;
    const old = await admin.createToken({ agent: "rotated", grants: { scopes: ["a.*"] } });
    const next = await admin.rotateToken({ id: old.token?.id });
    for (const { secret } of [old, next])
      expect(await whoAmI(secret)).toMatchObject({ agent: "rotated", grants: { scopes: ["a.*"] } });
    const last = await admin.rotateToken({ id: next.token?.id, overlap: durationFromMs(200) });
    await expect.poll(() => reasonOf(whoAmI(next.secret))).toBe("unauthenticated");
    expect(await reasonOf(whoAmI(last.secret))).toBe("allowed");
  });

  test("that is rotated twice passes on the lifetime that it was made with", async ({ expect }) => {
    const { admin } = net.reach.operator.client.rpc;
    for (const days of [undefined, 90]) {
      const expiresIn = days === undefined ? undefined : durationFromMs(days * 86_400_000);
      const { id } = (await admin.createToken({ agent: "rotated-twice", expiresIn })).token;
      await admin.rotateToken({ id });
      const { createdAt, expiresAt } = (await admin.rotateToken({ id })).token;
      expect(expiresAt && Math.round(Number(expiresAt.seconds - createdAt.seconds) / 86_400)).toBe(days);
    }
  });

  test("of an admin gives no hold on the operator or on another tenant", async ({ expect }) => {
    const { admin } = (await net.reach.agent("deputy", { roles: ["admin"] })).client.rpc;
    const [{ id }] = (await admin.listTokens({ agent: "operator" })).tokens;
    expect(await reasonOf(admin.revokeTokens({ tokens: { case: "id", value: id } }))).toBe("permission_denied");
    expect(await reasonOf(admin.revokeTokens({ tokens: { case: "agent", value: "operator" } }))).toBe(
      "permission_denied",
    );
    expect(await reasonOf(admin.rotateToken({ id }))).toBe("invalid_request");
    expect(await reasonOf(admin.createToken({ agent: "operator" }))).toBe("invalid_request");
    expect(await reasonOf(admin.createToken({ agent: "x", tenant: "acme" }))).toBe("permission_denied");
    const there = await net.reach.operator.post("/reach.v1.AdminService/WhoAmI", {}, { "reach-tenant": "acme" });
    expect(there.body).toMatchObject({ tenant: "acme", admin: true, operator: true });
  });
});

test("OAuth client credentials are exchanged once, kept from the caller, and bound to their tenant", async ({
  expect,
}) => {
  const { tool, reach } = net;
  tool.endpoint("oauth", () => ({ access_token: "upstream-token", token_type: "Bearer", expires_in: 3600 }));
  const declaration = {
    name: "crm",
    description: "Look up a customer",
    endpoint: { ...tool.endpoint("crm", ({ headers }) => headers.authorization), credential: "crm" },
  };
  await reach.operator.apply(declaration);
  for (const _ of [1, 2]) {
    const { body, text } = await reach.operator.invoke({ capability: "crm" });
    expect(body.status).toBe("success");
    expect(text).not.toContain("upstream-token");
  }
  expect(tool.received("crm")[1].headers.authorization).toBe("Bearer upstream-token");
  expect(tool.received("oauth")).toMatchObject([
    { text: "grant_type=client_credentials", headers: { authorization: `Basic ${btoa("reach:client-secret")}` } },
  ]);
  await expect((await newTenant(reach)).admin.apply(declaration)).rejects.toThrow("crm");
  expect(reach.output()).not.toMatch(/upstream-token|client-secret/);
});
