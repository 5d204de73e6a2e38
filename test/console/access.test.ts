import { expect, test } from "vitest";
import { signInAtIssuer } from "../support/issuer.js";
import { latch } from "../support/tool.js";
import { describeConsole } from "./stage.js";

describeConsole("the console's tenants and access pages", (stage) => {
  test("the address names the tenant, and one that cannot be opened is explained", async () => {
    const boss = await stage.reach.agent("boss", { tenant: "acme", roles: ["admin"] });
    const theirs = await stage.signIn(boss);
    await theirs.visit("/access?agent=boss", "Active");
    const shared = theirs.page.url();
    expect(shared).toBe(`${stage.url}/?tenant=acme#/access?agent=boss`);
    await theirs.page.goto(shared.replace("acme", "default"));
    await theirs.shows("you are signed in as boss of acme");
    await theirs.press("Open acme");
    await theirs.shows(/boss\s+Active/);

    const { page, shows, press, fill } = await stage.open(shared.replace("acme", "Acme Corp"));
    const choose = (tenant: string) => page.getByLabel("Tenant", { exact: true }).selectOption(tenant);
    await fill("Or paste a token", stage.operator.token);
    await press("Sign in");
    await shows("“Acme Corp” is not a tenant's name");
    await choose("acme");
    await press("Open");
    await shows(/boss\s+Active/);
    await press("Switch tenant");
    await choose("default");
    await press("Switch tenant");
    await shows("Nothing matches");
    expect(page.url()).toBe(shared.replace("acme", "default"));
    await page.goto(shared.replace("acme", "acmee"));
    await shows("There is no tenant “acmee”");
    await press("Start it as a new tenant");
    await press("Clear the filters");
    await shows("No tokens");
  });

  test("a shared address keeps its tenant and its page through a sign-in", async () => {
    const { page, shows, fill, press } = await stage.open("/?tenant=acme#/access/budgets");
    if (stage.issuer) {
      await page.getByRole("button", { name: "Sign in with" }).click();
      await signInAtIssuer(page, "sam");
    } else {
      await fill("Or paste a token", (await stage.reach.agent("sam")).token);
      await press("Sign in");
    }
    await shows("This address is for the tenant “acme”");
    await press("Open default");
    await shows("Periods follow UTC");
  });

  test("signing out ends the sign-in on the server", async () => {
    const tab = await stage.signIn();
    const { client } = stage.reach.as(await tab.page.evaluate<string>("sessionStorage['reach.token']"));
    tab.allowUnauthenticated();
    await tab.press("Sign out");
    await tab.shows("Or paste a token");
    await expect.poll(() => client.rpc.admin.whoAmI({}).catch(String)).toMatch("unauthenticated");
  });

  test("a budget keeps its other limit, the policy and another admin's change; mistyped names are pointed out", async () => {
    const { admin } = stage.operator.client.rpc;
    const agents = { clerk: { roles: ["support"], budget: { calls: 100, per: "day" } } };
    await stage.operator.apply({ policy: { roles: { support: { scopes: ["a.*"] } }, agents } });
    const policy = await admin.getPolicy({});
    const tab = await stage.signIn();
    async function setSpend(agent: string) {
      await tab.press("Set a budget");
      await tab.fill("Agent", agent);
      await tab.fill("Most spend", "5");
      await tab.press("Save");
    }
    await tab.visit("/access/budgets", "0 / 100");
    await setSpend("clerk");
    await tab.shows(/0 \/ 100 calls\s+spend 0.00 \/ 5.00/);
    await tab.press("Change");
    await admin.setBudget({ agent: "clerk", per: 1, calls: 7 });
    await tab.fill("Most spend", "6");
    await tab.press("Save");
    await tab.says("has changed since you saw it. It is now clerk's budget of 7 calls and a cost of 5 a day");
    await tab.expectRefused(/400.*SetBudget/);
    await tab.press("Close");
    expect(await admin.getPolicy({})).toEqual(policy);

    await setSpend("clerc");
    await tab.says("clerc has no token and is not in the policy (did you mean clerk?)");
    await tab.visit("/access", "Tokens");
    await tab.press("Create a token");
    await tab.fill("Agent", "helpdesk");
    await tab.fill("Roles", "suport");
    await tab.press("Create");
    await tab.says(/reach_[\s\S]*the role suport \(did you mean support\?\)/);
  });

  test("an admin is not offered what only the operator, or a holder of a host, may do", async () => {
    await stage.reach.agent("fetcher", { hosts: [stage.tool.host] });
    await stage.operator.client.rpc.console.signIn(await stage.operator.client.rpc.console.createSignInCode({}));
    const tab = await stage.signIn();
    const offered = (row: string) => tab.page.getByRole("row", { name: row }).getByRole("button").allInnerTexts();
    await tab.visit("/access", "fetcher");
    expect([await offered("operator"), await offered("fetcher")]).toEqual([[], ["Revoke"]]);
    await tab.visit("/access/sign-ins", "This console");
    expect([await offered("operator"), await offered("This console")]).toEqual([[], ["End"]]);
    expect(await tab.page.getByRole("button", { name: "Switch tenant" }).count()).toBe(0);
  });

  test("a revoked token's webhook is not said to be sent again, and an invalid filter is reported", async () => {
    const { tool, operator } = stage;
    await operator.apply({ name: "notes.echo", description: "Echo", endpoint: tool.endpoint("echo") });
    const caller = await stage.reach.agent("hooked", { scopes: ["notes.*"], hosts: [tool.host] });
    await caller.invoke({ capability: "notes.echo", callback_url: tool.endpoint("hook").url });
    const tab = await stage.signIn();
    await tab.visit("/calls/webhooks?status=lost", /status=lost is not applied[\s\S]*Delivered\s+http/);
    // The page must still show the button when the token is revoked.
    const listed = latch();
    await tab.page.route("**/ListWebhooks", (route) => listed.opened.then(() => route.continue()));
    await operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "hooked" } });
    await tab.press("Replay");
    await tab.says("This webhook cannot be sent again. The token that asked for it has been revoked");
    await tab.expectRefused(/400.*ReplayWebhook/);
    listed.open();
    await tab.shows("Its token was revoked");
    expect(tool.received("hook")).toHaveLength(1);
  });
});
