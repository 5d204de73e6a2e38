import { beforeAll, expect, test } from "vitest";
import type { Agent } from "../support/reach.js";
import type { ToolHandler } from "../support/tool.js";
import { describeConsole, PHONE } from "./stage.js";

const refuse: ToolHandler = (_, response) => void response.writeHead(422).end();

describeConsole("the console's figures and lists", (stage) => {
  const serve = (name: string, declaration: object = {}, handler?: ToolHandler) =>
    stage.operator.apply({
      name,
      description: name,
      auth_required: false,
      endpoint: stage.tool.endpoint(name, handler),
      ...declaration,
    });
  let ann: Agent;
  let callId: string;

  beforeAll(async () => {
    await serve("small", { cost_per_call: 0.1 });
    await serve("dear", { cost_per_call: 900 });
    await serve("broken", {}, refuse);
    await serve("table.book", { effect: "write", description: "Reserve a table at a restaurant" });
    await stage.operator.apply({ name: "later", description: "Later", auth_required: false });
    ann = await stage.reach.agent("ann");
    for (let n = 0; n < 5; n++) await ann.invoke({ capability: "broken" });
    // These push the agent who spends the most out of the first rows of a ranking by calls.
    for (let n = 0; n < 6; n++) {
      const agent = await stage.reach.agent(`busy-${n}`);
      await Promise.all([1, 2].map(() => agent.invoke({ capability: "small" })));
    }
    await (await stage.reach.agent("whale")).invoke({ capability: "dear" });
    callId = (await ann.invoke({ capability: "small", request_id: "first", session_id: "s-1" })).body.call_id;
    await ann.post("/v1/dispatch", { capability: "later", request_id: "withdrawn" });
    await ann.post("/v1/calls/withdrawn/cancel", {});
    await ann.invoke({ intent: "reserve a table for the train" });
    await ann.invoke({ capability: "small", request_id: "misspelt", parms: {} });
  });

  test("agree from page to page, and with reach report", async () => {
    const { visit, shows, press, seriousFindings } = await stage.signIn();
    await visit("/", /Success rate\s+73\.7%[\s\S]*Capabilities whose latest calls failed\s+broken/);
    await shows(/ended since \w+ \d+/);
    await visit("/catalogue", /broken[^\n]*\s+(\S+\s+){0,4}Failing/);
    await visit("/governance", /Success rate\s+73\.7%[\s\S]*900\.00 by whale/);
    expect((await stage.operator.cli("report", "overview")).stdout).toContain("73.7%");
    await shows("6 of 8");
    await press("By spend");
    await shows(/By agent\s+Agent\s+Calls\s+Failed\s+Spend\s+whale/);
    expect(await seriousFindings()).toEqual([]);
    await visit("/governance/unmatched", "reserve a table for the train");
  });

  test("find a call by either id, and a malformed request by the id that was typed", async () => {
    const { page, visit, fill, press, shows } = await stage.signIn();
    await visit(`/calls?request=${callId}`, /small\s+Success/);
    await fill("Request or call id", "misspelt");
    await press("Filter");
    await shows("Nothing matches");
    await page.getByRole("link", { name: "Refused" }).click();
    await shows(/invalid_request\s+misspelt\s+small\s+parms is not a known key/);
    expect(await page.getByLabel("Request id").inputValue()).toBe("misspelt");
    expect(await page.getByRole("row").count()).toBe(2);
    await visit("/calls/refused?request=none", "Nothing matches");
  });

  test("say so when a filter is invalid or not allowed", async () => {
    const { main, visit } = await stage.signIn(ann);
    await visit("/calls?status=broke", "status=broke is not applied");
    await visit("/calls?agent=whale", "agent=whale is not applied, because you may not use it");
    await visit("/calls/refused?agent=whale", "agent=whale is not applied");
    await visit("/?hours=5", "hours=5 is not applied");
    await visit("/governance?days=2&by=name", /days=2 is not applied[\s\S]*by=name is not applied/);
    // The page before names this capability too, so the text alone does not show that the page has changed.
    await visit("/calls?agent=ann", /Accepted[\s\S]*Refused[\s\S]*broken/);
    await expect.poll(() => main.innerText()).not.toContain("not applied");
  });

  test("stay live after a link in the list is followed by keyboard, and Back", async () => {
    const { page, visit, shows } = await stage.signIn();
    await visit("/calls?status=failed", "broken");
    await page.keyboard.press("Tab");
    await page.getByRole("link", { name: "ann", exact: true }).first().focus();
    await shows("Still while you are in the list");
    await page.keyboard.press("Enter");
    await shows("s-1");
    // The row of this link is gone from the page that Back returns to.
    await page.getByRole("link", { name: "s-1" }).focus();
    await page.goBack();
    await (await stage.reach.agent("newcomer")).invoke({ capability: "broken" });
    await shows(/Live[\s\S]*newcomer/);
  });

  test("show outcomes and times on a phone", async () => {
    const { page, visit } = await stage.signIn(ann, PHONE);
    for (const [path, outcome] of [
      ["/calls?capability=broken", /Latest calls[\s\S]*Failed[\s\S]*422/],
      ["/calls/refused", "invalid_request"],
    ] as const) {
      await visit(path, outcome);
      expect(await page.locator("tbody time").first().isVisible()).toBe(true);
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(PHONE.viewport.width);
    }
  });

  test("cancel a call once, and offer Resolve only to an admin", async () => {
    await serve("torn", {}, (_, response) => void response.destroy());
    const unknown = (await ann.invoke({ capability: "torn" })).body.call_id;
    const queued = (await ann.post("/v1/dispatch", { capability: "later" })).body.call_id;
    const tab = await stage.signIn(ann);
    await tab.visit(`/calls/${unknown}`, "may have had its effect");
    expect(await tab.page.getByRole("button", { name: "Resolve" }).count()).toBe(0);
    await tab.visit(`/calls/${queued}`, "Queued");
    await tab.press("Cancel the call");
    await tab.doubleClick(tab.page.getByRole("dialog").getByRole("button", { name: "Cancel the call" }));
    await tab.says("The call has stopped.");
    expect(tab.sent("Cancel")).toBe(1);
  });

  test("say that child calls are left out, keep the failed one, and list them all", async () => {
    const batch = { name: "batch", description: "Batch", timeout_ms: 100_000 };
    const provider = await stage.operator.client.provide(batch, async ({ callId: parent_call_id }) => {
      const child = (capability: string) => stage.operator.invoke({ capability, parent_call_id });
      for (let round = 0; round < 4; round++) await Promise.all(Array.from({ length: 50 }, () => child("small")));
      return (await child("broken")).body.status;
    });
    const { body } = await stage.operator.invoke({ capability: "batch", timeout_ms: 100_000 });
    await provider.close();
    const { page, visit, shows } = await stage.signIn();
    await visit(`/calls/${body.call_id}`, /broken\s+Failed[\s\S]*200 of 201 child calls/);
    await page.getByRole("link", { name: "List them all" }).click();
    await shows(/Parent call[\s\S]*broken\s+Failed[\s\S]*Next page/);
  });

  test("tell an approver of a call that waits, and link its page to the request", async () => {
    await serve("pay.wire", { requires_ticket: true });
    const { body } = await ann.post("/v1/dispatch", { capability: "pay.wire", wait_for_approval: true });
    const approver = await stage.signIn(await stage.reach.agent("cy", { approve: ["pay.*"] }));
    await approver.visit("/", /1\s+Approvals waiting\s+pay\.wire/);
    const { page, visit, shows } = await stage.signIn(ann);
    await visit(`/calls/${body.call_id}`, "This call waits for an approval");
    await page.getByRole("link", { name: "Open the request for approval" }).click();
    await shows(/pay\.wire[\s\S]*Someone else must decide/);
    expect(page.url()).toContain(body.approval_id);
  });

  test("offer a call's signed receipt, and say when its payload is erased", async () => {
    const { body } = await ann.invoke({ capability: "small", subject: "customer-7" });
    const { page, visit, press, shows } = await stage.signIn();
    await visit(`/calls/${body.call_id}`, "Params");
    const [download] = await Promise.all([page.waitForEvent("download"), press("Download the signed receipt")]);
    expect(download.suggestedFilename()).toBe(`${body.call_id}.jws`);
    await stage.operator.client.rpc.erasure.erase({ target: { case: "subject", value: "customer-7" }, confirm: true });
    await page.reload();
    await shows("The params and the result have been erased.");
  });
});
