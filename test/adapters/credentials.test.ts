import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createCredentials, credentialSettings } from "../../src/adapters/credentials.js";
import { createSecret, redactOutcome } from "../../src/adapters/secret.js";
import { call, content, openAdapters, serve, tempFolder } from "./support.js";

const SECRET = "s3cr/et+K=y";
const settings = (setting: object, prefix: string) =>
  credentialSettings.parse({ vendor: { agents: ["cour*"], url_prefixes: [prefix], ...setting } });

function caller(setting: object, url: string) {
  const adapters = openAdapters({ credentials: createCredentials(settings(setting, url)) });
  return (more = {}) => call(adapters, { type: "http", method: "POST", url, credential: "vendor" }, {}, more);
}

test.each([
  [{ type: "bearer", token: SECRET }, `Bearer ${SECRET}`],
  [{ type: "header", name: "X-Vendor-Key", value: SECRET }, `"x-vendor-key":"${SECRET}"`],
  [{ type: "query", name: "key", value: SECRET }, "?key=s3cr%2Fet%2BK%3Dy"],
  [{ type: "basic", username: "me", password: SECRET }, `Basic ${btoa(`me:${SECRET}`)}`],
])("%j is sent, and never comes back in a result or an error", async (setting, sent) => {
  for (const status of [200, 403]) {
    const tool = await serve((response, seen) => {
      response.writeHead(status).end(JSON.stringify(seen).replaceAll("+", "\\u002B").replaceAll("/", "\\/"));
    });
    const outcome = JSON.stringify(await caller(setting, tool.url)());
    expect(JSON.stringify(tool.last())).toContain(sent);
    expect(outcome).toContain("[redacted]");
    expect(outcome).not.toMatch(new RegExp(`s3cr|${btoa("me:s3c")}`));
  }
});

test("a kept header does not repeat the credential", async () => {
  const tool = await serve((response, { url }) => response.setHeader("link", `<${url}&page=2>`).end("{}"));
  expect(await caller({ type: "query", name: "key", value: SECRET }, tool.url)()).toMatchObject({
    responseHeaders: { link: "</?key=[redacted]&page=2>" },
  });
});

test("a long error is cut only after the secret is out", async () => {
  const tool = await serve((response) => response.writeHead(500).end(`${"x".repeat(1945)}${SECRET.repeat(9)}`));
  expect(JSON.stringify(await caller({ type: "bearer", token: SECRET }, tool.url)())).not.toContain("s3");
});

test("redaction changes nothing else in a result", () => {
  const secret = createSecret([SECRET], {});
  const keepsTheRest = fc.property(fc.json(), (json) => {
    const outcome = redactOutcome({ kind: "success", contentJson: `[${json},1.10,"a ${SECRET}"]` }, secret);
    expect(outcome).toEqual({ kind: "success", contentJson: `[${json},1.10,"a [redacted]"]` });
  });
  fc.assert(keepsTheRest, { seed: 1 });
});

test("a redirect's target never sees the credential", async () => {
  const other = await serve();
  const tool = await serve((response) => response.writeHead(307, { location: other.url }).end());
  const outcome = await caller({ type: "header", name: "X-Vendor-Key", value: SECRET }, tool.url)();
  expect(outcome).toMatchObject({ reason: "redirect" });
  expect(other.seen).toEqual([]);
});

test("a credential serves only its tenant, agents and URLs", async () => {
  const credentials = createCredentials(settings({ type: "bearer", token: SECRET }, "https://api.example.com/v1"));
  const use = { name: "vendor", tenant: "default", agent: "courier", url: "https://API.example.com:443/v1/{id}?x=1" };
  credentials.check(use);
  const paths = [
    "/v10",
    "/v1/../admin",
    "/v1/..%2Fadmin",
    "/v1/..;/admin",
    ".evil.test/v1",
    "@evil.test/v1",
    ":8443/v1",
  ];
  const urls = ["http://api.example.com/v1", ...paths.map((path) => `https://api.example.com${path}`)];
  for (const change of [
    { tenant: "acme" },
    { agent: "other" },
    { name: "toString" },
    ...urls.map((url) => ({ url })),
  ]) {
    expect(() => credentials.check({ ...use, ...change }), JSON.stringify(change)).toThrow(/The credential/);
  }
  credentials.replace({});
  expect(() => credentials.check(use)).toThrow("does not exist");

  const tool = await serve();
  const outcome = await caller({ type: "bearer", token: SECRET }, tool.url)({ provider: "other" });
  expect(outcome).toMatchObject({ kind: "not_sent", permanent: true, reason: "permission_denied" });
});

test("a secret's file is followed, however it was saved", async () => {
  const file = `${tempFolder()}/token`;
  writeFileSync(file, "\ufefffirst\r\n");
  const tool = await serve();
  const send = caller({ type: "bearer", token: { file } }, tool.url);
  const sent = () => send().then(() => tool.last().headers.authorization);
  expect(await sent()).toBe("Bearer first");
  writeFileSync(file, "second\n");
  await expect.poll(sent).toBe("Bearer second");
});

test("a missing variable or file is named at start", () => {
  const load = (token: object) => () => createCredentials(settings({ type: "bearer", token }, "https://a.test"));
  expect(load({ env: "REACH_TEST_UNSET" })).toThrow("credentials.vendor: the variable REACH_TEST_UNSET is not set");
  expect(load({ file: "no/such" })).toThrow("cannot read the file no/such");
});

test("an OAuth token is fetched once, shared, and replaced when refused", async () => {
  let refuse = false;
  const issuer = await serve((response) => {
    if (refuse) response.writeHead(401).end(`{"error":"invalid_client","got":"${SECRET}"}`);
    else response.end(`{"access_token":"token-${issuer.seen.length}","expires_in":3600}`);
  });
  let valid = "Bearer token-1";
  const tool = await serve((it, { headers }) => it.writeHead(headers.authorization === valid ? 200 : 401).end("{}"));
  const oauth = { type: "oauth", token_url: issuer.url, client_id: "id", client_secret: SECRET, scopes: ["a", "b"] };
  const send = caller(oauth, tool.url);
  (await Promise.all([send(), send(), send()])).forEach(content);
  expect(issuer.seen.map((it) => `${it.body}`)).toEqual(["grant_type=client_credentials&scope=a+b"]);

  valid = "Bearer token-2";
  expect(await send()).toMatchObject({ kind: "failed", reason: "provider_unauthorized" });
  content(await send());

  refuse = true;
  expect(await caller(oauth, tool.url)()).toEqual({
    kind: "not_sent",
    reason: "credential_unavailable",
    message: 'The credential "vendor" is not available: its token_url answered 401 with invalid_client',
  });
});
