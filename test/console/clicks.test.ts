import { expect, test } from "vitest";
import { CallStatus } from "../../dist/gen/reach/v1/invoke_pb.js";
import { feishuHook } from "../support/chat-hooks.js";
import { latch } from "../support/tool.js";
import { describeConsole, PHONE } from "./stage.js";

describeConsole("a click in the console", (stage) => {
  const tokensOf = async (agent: string) => (await stage.operator.client.rpc.admin.listTokens({ agent })).tokens;
  const revoke = (value: string) => stage.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value } });

  test("makes one token and leaves its secret on show, when it is double or Enter is held", async () => {
    const tab = await stage.signIn();
    await tab.visit("/access", "Tokens");
    const presses = [() => tab.doubleClick("Create", 150), () => tab.doubleClick("Create", 450), tab.holdEnter];
    for (const [index, press] of presses.entries()) {
      await tab.doubleClick("Create a token");
      await tab.fill("Agent", `twice-${index}`);
      await press();
      await tab.says(/shown only once[\s\S]*reach_/);
      expect(await tokensOf(`twice-${index}`)).toHaveLength(1);
      await tab.doubleClick("Done");
      expect(await tab.page.getByRole("dialog").count()).toBe(0);
    }
    expect(tab.sent("CreateToken")).toBe(3);
  });

  test("adds a channel, shows why its test fails, and follows its message to the request", async () => {
    const { operator, tool } = stage;
    const [signed, open] = [feishuHook(tool, "a secret"), feishuHook(tool)];
    const tab = await stage.signIn(operator);
    await tab.visit("/access/channels", "No channels");
    for (const [name, { url }] of Object.entries({ signed, open })) {
      await tab.press("Add a channel");
      await tab.fill("Name", name);
      await tab.page.getByLabel("Kind").selectOption("feishu");
      await tab.fill("URL", url);
      await tab.press("Add");
      await tab.says(`${name} is added`);
    }
    await tab.rowButton("signed", "Send a test").click();
    await tab.says("The test message to signed failed");
    await tab.shows(/19021[\s\S]*Failed/);
    expect(await tab.seriousFindings()).toEqual([]);
    expect(await tab.page.content()).not.toContain(signed.url);

    await operator.apply({ name: "told", description: "Told", requires_ticket: true, endpoint: tool.endpoint("told") });
    await (await stage.reach.agent("teller", { scopes: ["told"] })).invoke({ capability: "told" });
    await expect.poll(() => open.messages).toHaveLength(1);
    for (const name of ["signed", "open"]) await operator.client.rpc.channel.removeChannel({ name });
    const { pathname, search, hash } = new URL(open.messages[0].links[0]);
    await tab.page.goto(new URL(pathname + search + hash, stage.url).href);
    await tab.shows("teller asks to call told");
  });

  test("rotates a token once, and a phone tells the old one from the new", async () => {
    await stage.reach.agent("turned");
    const tab = await stage.signIn(undefined, PHONE);
    await tab.visit("/access?agent=turned", "Active");
    await tab.press("Rotate");
    await tab.doubleClick(tab.dialogButton("Rotate"));
    await tab.says("shown only once");
    await tab.press("Done");
    await tab.shows(/turned\s+Active[\s\S]*turned\s+Rotated/);
    expect(await tokensOf("turned")).toHaveLength(2);
    expect(await tab.rowButton("turned", "Rotate").count()).toBe(1);
  });

  test("cancels a call once, and says so when another admin has resolved one first", async () => {
    const dropped = stage.tool.endpoint("wire", (_, response) => void response.destroy());
    await stage.operator.apply([
      { name: "print.label", description: "Print" },
      { name: "bank.wire", description: "Wire", endpoint: dropped },
    ]);
    const queued = (await stage.operator.post("/v1/dispatch", { capability: "print.label" })).body.call_id;
    const callId = (await stage.operator.invoke({ capability: "bank.wire" })).body.call_id;
    const tab = await stage.signIn();
    await tab.visit(`/calls/${queued}`, "print.label");
    await tab.press("Cancel the call");
    await tab.doubleClick(tab.dialogButton("Cancel the call"));
    await tab.shows("Cancelled");
    expect(tab.sent("Cancel")).toBe(1);

    await tab.visit(`/calls/${callId}`, "may have had its effect");
    await tab.press("Resolve");
    await tab.page.getByLabel("What happened").selectOption("success");
    await stage.operator.client.rpc.admin.resolveCall({ callId, status: CallStatus.FAILED });
    await tab.refresh();
    await tab.shows("found that the call failed");
    await tab.doubleClick(tab.dialogButton("Resolve"));
    await tab.says("already settled as failed. Your action had no effect");
    expect(tab.sent("ResolveCall")).toBe(1);
    await tab.expectRefused(/400.*ResolveCall/);
  });

  test("does not reach a row that has moved under the pointer", async () => {
    await Promise.all(["moved-a", "moved-b"].map((name) => stage.reach.agent(name)));
    const tab = await stage.signIn();
    await tab.visit("/access?agent=moved-", "moved-b");
    await tab.rowButton("moved-a", "Revoke").hover();
    await revoke("moved-a");
    await tab.refresh();
    await tab.shows(/moved-b[\s\S]*moved-a\s+Revoked/);
    // However long the pointer has rested there, the first click was aimed at the row before.
    await tab.page.locator("[data-moved]").first().waitFor({ state: "detached" });
    await tab.page.mouse.down();
    await tab.page.mouse.up();
    await tab.says("The page changed under the pointer");
    expect(await tab.page.getByRole("dialog", { name: "Revoke" }).count()).toBe(0);
    await tab.rowButton("moved-b", "Revoke").click();
    await tab.says("Revoke the token of moved-b");
  });

  test("does not reach a row that moved while the hand was on its way", async () => {
    await Promise.all(["slid-a", "slid-b"].map((name) => stage.reach.agent(name)));
    const tab = await stage.signIn();
    await tab.visit("/access?agent=slid-", "slid-b");
    // The click is made in the page, so that it follows the move at once on a busy machine too.
    await tab.rowButton("slid-a", "Revoke").evaluate((button) => {
      const { x, y } = button.getBoundingClientRect();
      const click = new MouseEvent("click", { bubbles: true, detail: 1, clientX: x + 9, clientY: y + 9 });
      new MutationObserver((_, observer) => {
        observer.disconnect();
        document.elementFromPoint(click.clientX, click.clientY)?.dispatchEvent(click);
      }).observe(button.closest("tbody"), { childList: true });
    });
    await revoke("slid-a");
    await tab.refresh();
    await tab.says("The page changed under the pointer");
    expect(await tab.page.getByRole("dialog", { name: "Revoke" }).count()).toBe(0);
  });

  test("keeps a dialog's verb and subject when another admin acts first, and closes it on Back", async () => {
    const { registry } = stage.operator.client.rpc;
    await stage.operator.apply({ name: "lamp.on", description: "Light", endpoint: stage.tool.endpoint("lamp") });
    await stage.operator.apply({ name: "lamp.off", description: "Dark", endpoint: stage.tool.endpoint("dark") });
    const tab = await stage.signIn();
    await tab.visit("/catalogue/capability?name=lamp.on", "Try it");
    await tab.visit("/catalogue/capability?name=lamp.off", "Dark");
    await tab.press("Disable");
    await tab.says("Disable lamp.off");
    await tab.page.goBack();
    await tab.dialogButton("Disable").waitFor({ state: "detached" });
    await tab.shows("Light");
    await tab.press("Disable");
    await registry.setEnabled({ selector: { capability: "lamp.on" }, enabled: false });
    await tab.refresh();
    await tab.shows("Disabled");
    expect(await tab.page.getByRole("dialog").innerText()).toContain("Disable lamp.on");
    await tab.dialogButton("Disable").click();
    await tab.dialogButton("Disable").waitFor({ state: "detached" });
    expect((await registry.get({ name: "lamp.on" })).capability?.disabled).toBe(true);
  });

  test("closes a dialog that has no answer, and shows the secret when it comes", async () => {
    const tab = await stage.signIn();
    const answer = latch();
    await tab.page.route("**/CreateToken", (route) => answer.opened.then(() => route.continue()));
    await tab.visit("/access", "Tokens");
    await tab.press("Create a token");
    await tab.fill("Agent", "late");
    await tab.press("Create");
    await tab.press("Close");
    await tab.says("it is not known whether this was done");
    await tab.visit("/access/roles", "The whole policy");
    answer.open();
    await tab.says(/shown only once[\s\S]*reach_/);
  });

  test("gives up on a server that hangs, and says that the outcome is not known", async () => {
    const tab = await stage.signIn();
    await tab.page.clock.install();
    await tab.visit("/access", "Tokens");
    await tab.page.route("**/CreateToken", () => {});
    await tab.press("Create a token");
    await tab.fill("Agent", "never");
    await tab.press("Create");
    await expect.poll(() => tab.sent("CreateToken")).toBe(1);
    await tab.page.clock.fastForward(5_000);
    await tab.says("Reach is slow to answer");
    await tab.page.clock.fastForward(16_000);
    await tab.says("Reach did not answer. It is not known whether this was done");

    await tab.press("Close");
    await tab.page.mouse.move(0, 0);
    await tab.visit("/calls", /\bLive\b/);
    await tab.page.route("**/ListCalls", () => {});
    await Promise.all([tab.page.waitForRequest("**/ListCalls"), tab.refresh()]);
    await tab.page.clock.fastForward(5_000);
    await expect.poll(() => tab.main.innerText()).not.toMatch(/\bLive\b/);
  });

  test.each([
    ["a laptop", { viewport: { width: 1024, height: 800 } }],
    ["a phone", PHONE],
  ])("finds every action and every column on %s, beside a long name", async (_, options) => {
    await stage.reach.agent(`long-${"w".repeat(120)}`, { scopes: ["x".repeat(200)] });
    const tab = await stage.signIn(undefined, options);
    await tab.visit("/access?agent=long-", "long-www");
    const row = tab.page.getByRole("row", { name: "long-www" }).first();
    for (const part of [row.getByRole("button", { name: "Revoke" }), row.locator("time").first()]) {
      const box = await part.boundingBox();
      expect(box && box.x + box.width).toBeLessThanOrEqual(options.viewport.width);
      expect(box?.width).toBeGreaterThan(30);
    }
  });
});
