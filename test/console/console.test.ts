import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { signInAtIssuer } from "../support/issuer.js";
import { listenForRedirect } from "../support/mcp-sign-in.js";
import type { Agent } from "../support/reach.js";
import { BIG, CONFIG, MARKUP, type Network, startNetwork } from "./network.js";
import { describeConsole, type Stage } from "./stage.js";

describeConsole("the console", definePages, { config: CONFIG });

function definePages(stage: Stage): void {
  const { signIn } = stage;
  let network: Network;
  let operator: Agent;

  beforeAll(async () => {
    network = await startNetwork(stage);
    operator = stage.operator;
  });
  afterAll(() => network?.stop());

  const acceptedExamples = async () =>
    (await operator.client.rpc.registry.get({ name: "parcel.track" })).capability?.acceptedExamples;

  /** Each page, with something that only its real data can put there, in either language. */
  const pages = (): [string, string | RegExp][] => [
    ["/", /66\.7%[\s\S]*0\.25[\s\S]*bank\.transfer/],
    ["/catalogue", /Track a parcel[\s\S]*\b64 /],
    ["/catalogue?q=parcel", /parcel\.track\s+Track a parcel[\s\S]*\d%/],
    ["/catalogue/capability?name=parcel.track", /0\.25[\s\S]*alice[\s\S]*我的快递到哪儿了/],
    ["/catalogue/capability?name=trip.plan", /planner[\s\S]*(Instance|实例)/],
    ["/calls", /print\.label[\s\S]*payroll\.run/],
    ["/calls/refused", /ticket_required[\s\S]*weather forecast/],
    ["/calls/webhooks", `${network.tool.url}/hook`],
    [
      `/calls/${network.calls.routed}`,
      /Webhook[\s\S]*where is my parcel[\s\S]*\d%[\s\S]*tracking_no → waybill[\s\S]*mood/,
    ],
    [`/calls/${network.calls.parent}`, /(Child call|子调用)[\s\S]*export\.orders/],
    [`/calls/${network.calls.unknown}`, /bank\.transfer[\s\S]*connection_lost/],
    ["/routing?intent=where+is+my+parcel", /(Narrow|缩小范围)[\s\S]*(Decide|决策)[\s\S]*parcel\.track/],
    ["/routing/proposals", "has the courier been"],
    ["/governance", /(Who calls what|谁在调用什么)[\s\S]*parcel\.track/],
    ["/governance/failures", /payroll\.run[\s\S]*bob 1/],
    ["/governance/unmatched", "xylophone tuning"],
    ["/governance/overlaps", /export\.(orders|purchases)\s+export\./],
    ["/governance/unused", "zone.z100"],
    ["/access", /alice[\s\S]*planner/],
    ["/access/roles", /support\s+parcel\.\*/],
    ["/access/budgets", "2 / 100"],
    ["/access/sign-ins", /This console|当前控制台/],
    ["/access/storage", /alice\s+519 B/],
    ["/access/approvals", '"amount": 38'],
    ["/access/peers", /acme[\s\S]*export\.\*/],
    ["/connections", /crm\.example[\s\S]*crm\s+alice/],
    ["/access/audit", "token.create"],
    ["/access/keys", /[\da-f]{8}[\s\S]*Webhook\s+1/],
  ];

  test.each([
    ["on a laptop, in English, light", { colorScheme: "light" }],
    ["on a phone, in Chinese, dark", { colorScheme: "dark", locale: "zh-CN", viewport: { width: 390, height: 800 } }],
  ] as const)("shows every page %s, with no serious axe finding", { timeout: 600_000 }, async (_, options) => {
    const { page, visit, seriousFindings } = await signIn(operator, options);
    for (const [path, text] of pages()) {
      await visit(path, text);
      expect.soft(await seriousFindings(), path).toEqual([]);
      expect
        .soft(await page.evaluate("document.documentElement.scrollWidth - innerWidth"), path)
        .toBeLessThanOrEqual(0);
    }
  });

  test("reach console signs in once, on the page asked for, and leaves no secret in a URL", async () => {
    const { stdout, stderr } = await operator.cli("console", "--no-open", "http://other.example/#/calls?agent=bob");
    expect(stdout, stderr).toContain(`${network.reach.url}/#code=`);
    const link = stdout.trim().replace(network.reach.url, stage.url);
    const { page, shows, requested } = await stage.open(link);
    await shows("payroll.run");
    expect(page.url()).toBe(`${stage.url}/?tenant=default#/calls?agent=bob`);
    expect(await page.evaluate("JSON.stringify([sessionStorage, localStorage])")).not.toContain(operator.token);
    expect(requested.slice(1).join()).not.toContain("code=");
    await page.reload();
    await shows("payroll.run");

    const again = await stage.open(link);
    await again.shows("That link has been used");
    await again.expectRefused(/401.*SignIn/);
    expect(await again.seriousFindings()).toEqual([]);
  });

  test("a client's consent page goes through the issuer or, with none, takes a token or an open console's sign-in", async () => {
    const { url } = stage;
    const context = await stage.browser.newContext({ locale: "en-US", ignoreHTTPSErrors: true });
    onTestFinished(() => context.close());
    const [consoleTab, page] = [await context.newPage(), await context.newPage()];
    async function ask(): Promise<{ answer: Promise<URLSearchParams> }> {
      const { url: redirect_uri, answer } = await listenForRedirect();
      const body = JSON.stringify({ client_name: MARKUP, redirect_uris: [redirect_uri] });
      const { client_id } = await (await fetch(`${network.reach.url}/oauth/register`, { method: "POST", body })).json();
      const pkce = { code_challenge: "c".repeat(43), code_challenge_method: "S256" };
      await page.goto(`${url}/oauth/authorize?${new URLSearchParams({ client_id, response_type: "code", ...pkce })}`);
      return { answer };
    }

    const denied = await ask();
    if (stage.issuer) {
      stage.issuer.people.set("ada", { groups: ["Platform"] });
      await signInAtIssuer(page, "ada");
    } else {
      await page.getByLabel("Or paste a token").fill(network.alice.token);
      await page.keyboard.press("Enter");
    }
    await page.getByText(MARKUP.slice(0, 100)).waitFor();
    await page.getByRole("button", { name: "Deny" }).click();
    expect((await denied.answer).get("error")).toBe("access_denied");

    await consoleTab.goto(`${url}/#code=${(await operator.client.rpc.console.createSignInCode({})).code}`);
    await consoleTab.getByRole("navigation").first().waitFor();
    const allowed = await ask();
    await page.getByText("You are an admin").waitFor();
    await page.getByRole("button", { name: "Allow" }).dblclick();
    expect((await allowed.answer).has("code")).toBe(true);
  });

  test("a pasted token signs in, and is signed out when it is revoked", async () => {
    const carol = await network.reach.agent("carol");
    const { shows, fill, press, allowUnauthenticated } = await stage.open("/#/calls");
    await fill("Or paste a token", ` ${carol.token} `);
    await press("Sign in");
    await shows("No calls yet");
    allowUnauthenticated();
    await operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "carol" } });
    await shows("expired or been revoked");
  });

  test("the operator rotates the network's keys, and an agent its webhook secret", async () => {
    const { page, visit, press, shows } = await signIn(operator);
    await visit("/access/keys", "Sealed with");
    await press("Rotate keys");
    await press("Rotate");
    await shows(/Signing\s+2\s+Next[\s\S]*Callback\s+1\s+Previous/);
    await visit("/calls/webhooks", "/hook");
    await press("Rotate my secret");
    await press("Rotate");
    const shown = await page.getByText(/^whsec_/).innerText();
    expect(await operator.client.rpc.callback.getWebhookSecret({})).toMatchObject({ secret: shown });
  });

  test("markup is shown as text, under a policy that refuses inline script", async () => {
    const { page, main, visit, expectRefused } = await signIn();
    for (const path of ["/catalogue", "/catalogue/capability?name=notes.echo", `/calls/${network.calls.markup}`]) {
      await visit(path, MARKUP);
      expect(await main.locator("img, b").count()).toBe(0);
    }
    expect(await page.getByRole("region", { name: "Result" }).innerText()).toContain(JSON.stringify(MARKUP));
    await expect(page.evaluate("document.body.innerHTML = '<b></b>'")).rejects.toThrow("TrustedHTML");
    await expectRefused(/TrustedHTML/);
    const policy = (await operator.get("/")).headers.get("content-security-policy");
    expect(policy).toContain("default-src 'none'; script-src 'self'; style-src 'self'");
  });

  test("an agent that is no admin sees only its own, and no request of its pages fails", async () => {
    const { main, visit } = await signIn(network.alice);
    for (const [path, text] of [
      ["/", /made by alice[\s\S]*Calls\s+2\s/],
      ["/catalogue", "3 in all"],
      ["/catalogue/capability?name=parcel.track", /May I call it[\s\S]*Allowed/],
      ["/calls", /Latest calls[\s\S]*parcel\.track/],
      [`/calls/${network.calls.routed}`, BIG],
      ["/calls/refused", "weather forecast"],
      ["/calls/webhooks", "/hook"],
      ["/routing?intent=pay+the+salaries", "Decide"],
      ["/routing/proposals", "No proposal waits"],
      ["/governance", "Who calls what"],
      ["/governance/failures", "No call failed"],
      ["/governance/unmatched", "weather forecast"],
      ["/governance/overlaps", "No overlaps"],
      ["/access", /My rights[\s\S]*support/],
      ["/access/budgets", "2 / 100"],
      ["/access/approvals", "Someone else must decide"],
      ["/access/audit", "No such page"],
    ] as const) {
      await visit(path, text);
      expect(await main.innerText(), path).not.toMatch(/bob|payroll|xylophone|export\./);
    }
  });

  test("the keyboard reaches a call; language and theme are remembered", async () => {
    const { page, main, shows, press } = await signIn();
    await page.keyboard.type("gl");
    await shows(/Request or call id[\s\S]*payroll\.run/);
    await page.keyboard.type("/alice\n");
    await expect.poll(() => main.innerText()).not.toContain("payroll.run");
    expect(page.url()).toContain("#/calls?agent=alice");
    const focused = () => page.evaluate("document.activeElement.textContent");
    for (let tabs = 0; tabs < 15 && (await focused()) !== "parcel.track"; tabs++) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows("Timeline");
    const { traceId } = await operator.client.getCall({ callId: network.calls.routed });
    const trace = page.getByRole("link", { name: "Open the trace" });
    expect(await trace.getAttribute("href")).toBe(`https://traces.example/trace/${traceId}`);

    await press("Dark theme");
    await press("中文");
    await shows("时间线");
    await page.reload();
    await shows("时间线");
    expect(await page.evaluate("getComputedStyle(document.body).colorScheme")).toBe("dark");
  });

  test("the catalogue pages, and new calls appear by themselves", async () => {
    const { main, visit, shows, press } = await signIn();
    await visit("/calls?session=later", "Nothing matches");
    await network.bob.invoke({ capability: "zone.z120", session_id: "later" });
    await shows("zone.z120");
    await visit("/catalogue", "bank.transfer");
    await expect.poll(() => main.innerText()).not.toContain("zone.z154");
    await press("Next page");
    await shows("zone.z154");
  });

  test("a capability is tried with exactly what was typed, and a refusal says why", async () => {
    const { page, visit, shows, fill, press, expectRefused } = await signIn();
    await visit("/catalogue/capability?name=parcel.track", "Try it");
    await fill("waybill", BIG);
    await fill("note", "007");
    await page.getByLabel("speed").selectOption('"fast"');
    await press("Invoke");
    await shows(`"waybill": ${BIG}`);
    expect(network.tool.received("parcel.track").at(-1)?.text.replaceAll(" ", "")).toBe(
      `{"waybill":${BIG},"speed":"fast","note":"007"}`,
    );
    await press("JSON");
    await fill("Params, as JSON", '{"waybill": "none"}');
    await press("Invoke");
    await shows(/invalid_params[\s\S]*waybill/);
    await expectRefused(/400.*Invoke/);
  });

  test("a version is tried, given a share and rolled back", async () => {
    const offer = (version: string, weight?: number) => ({
      name: "tax.rate",
      description: "Look up a tax rate",
      endpoint: network.tool.endpoint(`tax-${version}`),
      version,
      weight,
    });
    await operator.apply([offer("1"), offer("2", 0)]);
    const { page, visit, shows, fill, press, seriousFindings } = await signIn();
    await visit("/catalogue/capability?name=tax.rate", /1\s+Online\s+100%[\s\S]*2\s+Online\s+0%/);
    await page.getByLabel("Version to call").selectOption("2");
    await press("Invoke");
    await shows(/2\s+Online\s+0%\s+1\s+100%[\s\S]*version 2/);
    await press("Move calls");
    await fill("Percent", "10");
    await page.getByRole("dialog").getByRole("button", { name: "Move calls" }).click();
    await shows(/1\s+Online\s+90%[\s\S]*2\s+Online\s+10%/);
    await press("Roll back");
    expect(await seriousFindings()).toEqual([]);
    await page.getByRole("dialog").getByRole("button", { name: "Roll back" }).click();
    await shows(/1\s+Online\s+100%[\s\S]*2\s+Online\s+0%/);
    await operator.client.rpc.registry.delete({ selector: { capability: "tax.rate" } });
  });

  test("a tried call's question is shown as text, and answered", async () => {
    const { client } = await network.reach.agent("desk", { provide: ["desk.*"] });
    const provider = await client.provide(
      { name: "desk.book", description: "Book a seat" },
      async ({ ask }) => (await ask({ message: MARKUP, schema: { seat: "integer" } })).content,
    );
    const { visit, shows, fill, press, seriousFindings } = await signIn();
    await visit("/catalogue/capability?name=desk.book", "Try it");
    await press("Invoke");
    await shows(MARKUP);
    expect(await seriousFindings()).toEqual([]);
    await fill("seat", BIG);
    await press("Answer");
    await shows(`"seat": ${BIG}`);
    await provider.close();
  });

  test("calls are cancelled and resolved, and a webhook is replayed", async () => {
    const { page, visit, shows, fill, press, seriousFindings } = await signIn();
    const receipt = (callId: string) => operator.client.getCall({ callId });
    await visit(`/calls/${network.calls.queued}`, "print.label");
    await press("Cancel the call");
    await page.getByRole("dialog").getByRole("button", { name: "Cancel the call" }).click();
    await shows("Cancelled");
    expect((await receipt(network.calls.queued)).status).toBe("cancelled");

    await visit(`/calls/${network.calls.unknown}`, "may have had its effect");
    await press("Resolve");
    await page.getByLabel("What happened").selectOption("success");
    await fill("Result, as JSON", `{"transfer":${BIG}}`);
    expect(await seriousFindings()).toEqual([]);
    await press("Resolve");
    await shows(`"transfer": ${BIG}`);
    expect(await receipt(network.calls.unknown)).toMatchObject({
      status: "success",
      contentJson: `{"transfer":${BIG}}`,
    });

    await visit("/calls/webhooks", "410");
    network.hook.works = true;
    await press("Replay");
    await expect.poll(() => page.getByRole("table").innerText()).toContain("Delivered");
  });

  test("an example is accepted, an approval granted and a budget set", async () => {
    const { page, visit, shows, fill, press } = await signIn();
    const { admin } = operator.client.rpc;
    await visit("/routing/proposals", "has the courier been");
    await press("Accept");
    await shows("No proposal waits");
    await expect.poll(acceptedExamples).toEqual(["has the courier been"]);

    await visit("/access/approvals", "alice asks to call refund.create");
    await press("Grant");
    await page.getByRole("dialog").getByRole("button", { name: "Grant" }).click();
    await shows("No request is waiting");
    const ticket = (await admin.listApprovals({})).approvals[0]?.id;
    const refund = await network.alice.invoke({ capability: "refund.create", params: { amount: 38 }, ticket });
    expect(refund.body.status, refund.text).toBe("success");

    await visit("/access/budgets", "/ 100");
    await press("Set a budget");
    await fill("Agent", "bob");
    await fill("Most spend", "12.5");
    await press("Save");
    await shows("/ 12.50");
  });

  test("another agent's offer is found from the overview, shown as text, and accepted", async () => {
    await operator.apply({ name: "shared.work", description: "Do shared work" });
    const guest = await network.reach.agent("guest", { provide: ["shared.*"] });
    await guest.apply({ name: "shared.work", description: "Mine", agent: "guest", endpoint_hint: `${MARKUP}\u200b` });
    const { page, visit, shows, press, seriousFindings } = await signIn();
    await visit("/", "Capabilities with changes that wait");
    await visit("/catalogue", "guest@1 offers to serve it");
    await page.getByRole("link", { name: "shared.work" }).first().click();
    await shows("\\u200b");
    expect(await seriousFindings()).toEqual([]);
    await press("Accept");
    await page.getByRole("dialog").getByRole("button", { name: "Accept" }).click();
    await shows("Offer by guest");
    await operator.client.rpc.registry.delete({ selector: { capability: "shared.work" } });
  });

  test("an agent's storage is freed", async () => {
    const { page, visit, press } = await signIn();
    const hoarder = await network.reach.agent("hoarder");
    const { contextRef } = await hoarder.client.context.put({ sessionId: "s", fields: {} });
    await visit("/access/storage", "hoarder");
    await page.getByRole("row", { name: "hoarder" }).getByRole("button", { name: "Free" }).click();
    await press("Delete and cancel");
    await page.getByRole("row", { name: "hoarder" }).waitFor({ state: "detached" });
    await expect(hoarder.client.context.get(contextRef)).rejects.toMatchObject({ reason: "not_found" });
  });

  test("proposals are accepted in bulk, as they were listed, and a learned wording is forgotten", async () => {
    const { page, visit, shows, press, seriousFindings } = await signIn();
    const { router } = operator.client.rpc;
    const propose = (intent: string) => router.feedback({ intent, capability: "parcel.track" });
    await Promise.all(["is it on the van", "when will it come"].map(propose));
    await visit("/routing/proposals", "is it on the van");
    await press("Accept all");
    await propose("came in late");
    await page.getByRole("dialog").getByRole("button", { name: "Accept all" }).click();
    await expect.poll(acceptedExamples).toEqual(expect.arrayContaining(["is it on the van", "when will it come"]));
    await page.getByRole("dialog", { name: "Accept" }).waitFor({ state: "detached" });
    await shows("came in late");
    expect(await acceptedExamples()).not.toContain("came in late");

    await visit("/routing/learned?agent=alice", MARKUP);
    expect(await seriousFindings()).toEqual([]);
    await press("Forget");
    await shows("Nothing matches");
  });

  test("a token is created, shown once, and revoked", async () => {
    const { page, visit, shows, fill, press } = await signIn();
    await visit("/access?agent=dave", "Nothing matches");
    await press("Create a token");
    await fill("Agent", "dave");
    await fill("Scopes", "notes.*，export.*");
    await press("Create");
    const dave = network.reach.as(await page.getByRole("dialog").locator("code").innerText());
    expect((await dave.client.rpc.admin.whoAmI({})).grants?.scopes).toEqual(["notes.*", "export.*"]);
    await press("Done");
    await shows("scope: notes.*");
    await expect.poll(() => page.content()).not.toContain(dave.token);
    await press("Revoke");
    await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
    await shows("Revoked");
    // The console may have told the other replica.
    await expect.poll(async () => (await dave.invoke({ capability: "notes.echo" })).status).toBe(401);
  });

  test("the operator switches to an empty tenant, whose pages say what to do; so does a lost server", async () => {
    const { page, shows, press, visit, expectRefused } = await signIn(operator);
    await network.reach.agent("erin", { tenant: "华东" });
    await press("Switch tenant");
    await page.getByLabel("Tenant", { exact: true }).selectOption("华东");
    await press("Switch tenant");
    await shows(/tenant 华东[\s\S]*reach apply/);
    await page.context().setOffline(true);
    await visit("/catalogue", "Reach did not answer");
    await page.context().setOffline(false);
    await shows("No capabilities");
    await expectRefused(/ERR_INTERNET_DISCONNECTED/);
  });
}
