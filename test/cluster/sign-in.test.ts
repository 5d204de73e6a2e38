import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Etcd3 } from "etcd3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { chromiumPath, HOW_TO_GET_CHROMIUM } from "../../scripts/chromium.mjs";
import { conformanceCommand } from "../ecosystem/conformance-suite.js";
import { inheritEnvironment } from "../support/environment.js";
import { signInAtIssuer } from "../support/issuer.js";
import { newPerson, type Person, signInMcpClient } from "../support/mcp-sign-in.js";
import { freePort } from "../support/ports.js";
import { skipBecause } from "../support/programs.js";
import { pythonWithMcp, signInPythonClient } from "../support/python-mcp.js";
import { CLI } from "../support/reach.js";
import { type Company, startCompany } from "./company.js";
import { range, readiness, reconfigure, showsWithinASecond } from "./support.js";

const LIST_TOOLS = { jsonrpc: "2.0", id: 1, method: "tools/list" };
const invoke = (capability: string) => ({ name: "reach_invoke", arguments: { capability } });

/** Starts a program, and gives the first address that it prints and, later, all that it printed. */
function run(program: string, args: string[], env = process.env) {
  const child = spawn(program, args, { env });
  onTestFinished(() => void child.kill());
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  return {
    page: () => vi.waitUntil(() => /^http\S+\?\S+(?=\n)/m.exec(output)?.[0], 30_000),
    ended: once(child, "close").then(([code]) => ({ code, output })),
  };
}

describe.skipIf(!chromiumPath && skipBecause(HOW_TO_GET_CHROMIUM))("signing in through the company's issuer", () => {
  let company: Company;
  let alice: Person;
  const folder = mkdtempSync(join(tmpdir(), "reach-sign-in-"));

  beforeAll(async () => {
    const crm = { type: "personal_key", agents: ["crm.*"], url_prefixes: ["https://crm.example"] };
    company = await startCompany(() => ({ credentials: { crm } }));
    const { tool, operator, browser, issuer } = company;
    const endpoint = tool.endpoint("hello", () => "hello");
    await operator.apply([
      { name: "hello", description: "Say hello", effect: "read", auth_required: false, endpoint },
      { name: "till", description: "Open the till", effect: "read", auth: { roles: ["cashier"] }, endpoint },
    ]);
    issuer.people.set("alice", { groups: ["Finance"] });
    alice = await newPerson(browser, "alice");
  });
  afterAll(async () => {
    await company?.stop();
    rmSync(folder, { recursive: true });
    const logs = company.replicas.map((replica) => replica.output()).join("");
    expect(
      logs.match(/.*("level":"error"(?!.*sealed with the secret key)|reach_(access|refresh|console)_).*/g),
    ).toBeNull();
  });

  const signInsOf = async (agent: string) => (await company.operator.client.rpc.admin.listSignIns({ agent })).signIns;
  const callersOf = async (capability: string) =>
    (await company.operator.client.rpc.invoke.listCalls({ capability })).receipts.map(({ caller }) => caller);
  async function statusesOnMcp(token: string): Promise<number[]> {
    const accept = "application/json, text/event-stream";
    const answers = company.replicas.map((replica) => replica.as(token).post("/mcp", LIST_TOOLS, { accept }));
    return (await Promise.all(answers)).map(({ status }) => status);
  }
  async function signedInClient(person: Person) {
    const signedIn = await signInMcpClient(`${company.url}/mcp`, person);
    onTestFinished(() => signedIn.client.close());
    return signedIn;
  }
  async function refreshAt(replica: number, client_id: string, refresh_token: string | undefined) {
    const body = new URLSearchParams({ grant_type: "refresh_token", client_id, refresh_token });
    const answer = await fetch(`${company.replicas[replica].url}/oauth/token`, { method: "POST", body });
    return { status: answer.status, ...(await answer.json()) };
  }

  test("the TypeScript client signs in, follows the person's groups across refreshes, and can be ended", async () => {
    const { client, tokens, spoilAccessToken } = await signedInClient(alice);
    expect((await client.callTool(invoke("till"))).structuredContent).toMatchObject({ status: "success" });
    expect(await callersOf("till")).toEqual(["staff:alice"]);
    // The tab that was signed in only to give consent is signed in no more.
    const [signIn, ...others] = await signInsOf("staff:alice");
    expect(others).toEqual([]);
    expect(signIn).toMatchObject({ kind: "mcp", client: "TypeScript client", displayName: "alice@example.com" });
    expect(Number(signIn.expiresAt?.seconds) - Date.now() / 1000).toBeGreaterThan(29 * 86_400);

    company.issuer.people.set("alice", { groups: [] });
    for (const refreshes of [1, 2]) {
      const before = tokens().refresh_token;
      spoilAccessToken();
      const results = await Promise.all(range(3).map(() => client.callTool(invoke("till"))));
      for (const result of results) expect(JSON.stringify(result)).toContain("permission_denied");
      expect(tokens().refresh_token).not.toBe(before);
      expect(company.issuer.state.refreshes).toBeGreaterThanOrEqual(refreshes);
    }

    const token = tokens().access_token;
    expect(await statusesOnMcp(token)).toEqual([200, 200]);
    await company.operator.client.rpc.admin.endSignIns({ signIns: { case: "id", value: signIn.id } });
    expect(await showsWithinASecond(async () => (await statusesOnMcp(token)).join() === "401,401")).toBe(true);
  });

  test.skipIf(!pythonWithMcp())("the Python client signs in and refreshes", async () => {
    const client = await signInPythonClient(`${company.url}/mcp?tools=plain`, alice);
    expect((await client.callTool(invoke("hello"))).structuredContent).toMatchObject({ status: "success" });
    const { refreshes } = company.issuer.state;
    client.spoilAccessToken();
    expect((await client.callTool(invoke("hello"))).structuredContent).toMatchObject({ status: "success" });
    expect(company.issuer.state.refreshes).toBe(refreshes + 1);
    expect(await callersOf("hello")).toEqual(["staff:alice", "staff:alice"]);
  });

  test("a refresh waits out the issuer's outage, is made once in a race, and ends with the person", async () => {
    const { issuer, browser } = company;
    const bob = await newPerson(browser, "bob");
    const { tokens, clientId } = await signedInClient(bob);
    const refresh = (token: string | undefined, replica = 0) => refreshAt(replica, clientId, token);
    issuer.state.down = true;
    const duringOutage = await refresh(tokens().refresh_token).finally(() => (issuer.state.down = false));
    expect(duringOutage).toMatchObject({ status: 503, error: "temporarily_unavailable" });
    const renewed = await refresh(tokens().refresh_token, 1);
    expect(renewed.status).toBe(200);

    issuer.people.delete("bob");
    expect(await refresh(renewed.refresh_token)).toMatchObject({ status: 400, error: "invalid_grant" });
    expect(await showsWithinASecond(async () => (await statusesOnMcp(renewed.access_token)).join() === "401,401")).toBe(
      true,
    );

    const again = await signedInClient(await newPerson(browser, "bob"));
    const { refreshes } = issuer.state;
    const body = new URLSearchParams({
      grant_type: "refresh_token",
      client_id: again.clientId,
      refresh_token: again.tokens().refresh_token,
    });
    const racing = await Promise.all(range(6).map(() => fetch(`${company.url}/oauth/token`, { method: "POST", body })));
    const given = await Promise.all(racing.map(async (answer) => (await answer.json()).access_token));
    expect(new Set(given).size).toBe(1);
    expect(await statusesOnMcp(given[0])).toEqual([200, 200]);
    expect(issuer.state.refreshes).toBe(refreshes + 1);
  });

  test("without a refresh token from the issuer, a client stays signed in for 12 hours", async () => {
    company.issuer.state.givesRefreshTokens = false;
    await signedInClient(alice).finally(() => (company.issuer.state.givesRefreshTokens = true));
    const [{ expiresAt }] = await signInsOf("staff:alice");
    expect(Math.round((Number(expiresAt?.seconds) - Date.now() / 1000) / 3600)).toBe(12);
    await expect
      .poll(() => company.replicas.map((replica) => replica.output()).join(""))
      .toContain("gave no refresh token");
  });

  test("the console comes back from the issuer to its page, and signing out ends the sign-in", async () => {
    const { page } = await newPerson(company.browser, "carol");
    const press = (name: string | RegExp) => page.getByRole("button", { name }).click();
    await page.goto(`${company.url}/#/access/sign-ins`);
    await press(/^Sign in with 127/);
    await signInAtIssuer(page, "");
    await page.getByText("The issuer did not sign you in (access_denied").waitFor();
    await press(/^Sign in with 127/);
    await signInAtIssuer(page, "carol");
    await page.getByRole("row", { name: /carol@example.com This console/ }).waitFor();
    expect(await page.getByRole("row").count()).toBe(2);
    expect(page.url()).toBe(`${company.url}/?tenant=default#/access/sign-ins`);

    const token = (await page.evaluate(() => sessionStorage.getItem("reach.token"))) as string;
    const me = await company.replicas[1].as(token).client.rpc.admin.whoAmI({});
    expect(me).toMatchObject({ agent: "staff:carol", signedInAtIssuer: true });
    await press("Sign out");
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    expect(await showsWithinASecond(async () => (await statusesOnMcp(token)).join() === "401,401")).toBe(true);
  });

  test("reach login signs commands in, which refresh one at a time, until reach logout", async () => {
    const inherited = inheritEnvironment(/^REACH_/);
    const env = {
      ...inherited,
      XDG_STATE_HOME: folder,
      XDG_DATA_HOME: folder,
      REACH_URL: company.url,
    };
    const reach = (...args: string[]) => run(process.execPath, [CLI, ...args], env);
    const login = reach("login", "--no-open");
    await alice.allow(await login.page());
    expect(await login.ended).toMatchObject({ code: 0, output: expect.stringContaining("as alice@example.com") });

    const saved = join(folder, "agent-reach/sign-ins");
    const file = join(saved, readdirSync(saved)[0]);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), renewAt: 0 }));
    const { refreshes } = company.issuer.state;
    const [me, list] = await Promise.all([reach("whoami").ended, reach("sign-ins", "list").ended]);
    expect(me.output).toContain("staff:alice");
    expect(list.output).toMatch(/sin_\w+ +staff:alice +alice@example.com +cli/);
    expect(company.issuer.state.refreshes).toBe(refreshes + 1);

    // The issuer cannot be asked about a client that this sign-in allows, so that gets none of its 30 days.
    const query = `client_id=reach-cli&response_type=code&code_challenge_method=S256&code_challenge=${"c".repeat(43)}`;
    const asked = await fetch(`${company.url}/oauth/authorize?${query}`, { redirect: "manual" });
    const request = asked.headers.get("location")?.split("request=")[1];
    const { rpc } = company.replicas[0].as(JSON.parse(readFileSync(file, "utf8")).accessToken).client;
    const { until } = await rpc.console.getClientRequest({ request });
    expect(Math.round((Number(until?.seconds) - Date.now() / 1000) / 3600)).toBe(12);

    // It may give the person's key, but a tab that it opens with `reach console` may not.
    await rpc.connection.setConnectionKey({ target: { credential: "crm" }, key: "the key of alice" });
    const { code } = await rpc.console.createSignInCode({});
    const tab = company.replicas[0].as((await rpc.console.signIn({ code })).token).client.rpc;
    expect(await tab.connection.listConnections({})).toMatchObject({
      mayConnect: false,
      connections: [{ credential: "crm" }],
    });

    expect((await reach("logout").ended).code).toBe(0);
    expect((await signInsOf("staff:alice")).map(({ kind }) => kind)).not.toContain("cli");
    expect(readdirSync(saved)).toEqual(["lock"]);
  });

  test.skipIf(!conformanceCommand())("the conformance suite's scenarios for an authorization server pass", async () => {
    const [node, script] = conformanceCommand() as [string, string];
    const port = await freePort();
    const body = JSON.stringify({ redirect_uris: [`http://127.0.0.1:${port}/callback`] });
    const { client_id } = await (await fetch(`${company.url}/oauth/register`, { method: "POST", body })).json();
    const out = join(folder, "conformance");
    const target = ["--url", company.url, "--resource", `${company.url}/mcp`, "--client-id", client_id];
    const suite = run(node, [script, "authorization", ...target, "--port", `${port}`, "-o", out]);
    await alice.allow(await suite.page());
    const { code, output } = await suite.ended;
    const checks = readdirSync(out).flatMap((one) => JSON.parse(readFileSync(join(out, one, "checks.json"), "utf8")));
    expect(code, output).toBe(0);
    expect(checks.map(({ id, status }) => `${id} ${status}`).sort()).toEqual([
      "authorization-code-grant SUCCESS",
      "authorization-server-metadata SUCCESS",
      "authorization-server-metadata-cimd SUCCESS",
    ]);
  });

  test("a reload says that a change to access needs a restart", async () => {
    const [replica] = company.replicas;
    await reconfigure(replica, (config) => Object.assign(config, { log_level: "info" }));
    expect(replica.output()).not.toContain("need a restart");
    await reconfigure(replica, (config) => Object.assign(config.access.sign_in, { registration: false }));
    expect(replica.output()).toMatch(/"settings":\["access"\].*need a restart/);
  });

  test("a sign-in goes on while the secret key is replaced, and never refreshes without the issuer", async () => {
    const { issuer, replicas, etcd } = company;
    const { tokens, clientId } = await signedInClient(alice);
    const [secret_key, { refreshes }] = [randomUUID(), issuer.state];
    await reconfigure(replicas[0], (config) => Object.assign(config, { secret_key }));
    // The other replica could not store the issuer's next token, and after a refresh it cannot read the present one.
    expect((await refreshAt(1, clientId, tokens().refresh_token)).status).toBe(503);
    const renewed = await refreshAt(0, clientId, tokens().refresh_token);
    expect((await refreshAt(1, clientId, renewed.refresh_token)).status).toBe(503);
    expect([await readiness(replicas[1]), ...(await statusesOnMcp(renewed.access_token))]).toEqual([200, 200, 200]);
    await reconfigure(replicas[1], (config) => Object.assign(config, { secret_key }));
    const last = await refreshAt(1, clientId, renewed.refresh_token);
    expect([last.status, issuer.state.refreshes]).toEqual([200, refreshes + 2]);

    // This is what `reach keys discard` does to them.
    const store = new Etcd3({ hosts: etcd.urls });
    onTestFinished(() => store.close());
    await store.delete().prefix(`${etcd.prefix}entries/secret/sign-in/`);
    await store.put(`${etcd.prefix}head`).value(randomUUID());
    expect((await refreshAt(0, clientId, last.refresh_token)).error).toBe("invalid_grant");
  });
});
