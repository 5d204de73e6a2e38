import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { beforeAll, expect, test } from "vitest";
import type { Agent } from "../support/reach.js";
import { describeConsole } from "./stage.js";

describeConsole("the approvals page", (stage) => {
  let clerk: Agent;
  let mei: Agent;
  beforeAll(async () => {
    const endpoint = stage.tool.endpoint("wire");
    await stage.operator.apply({ name: "wire", description: "Wire money", endpoint, context_fields: ["account"] });
    await stage.operator.apply({ policy: { approvals: [{ capability: "wire" }] } });
    clerk = await stage.reach.agent("clerk", { scopes: ["wire"] });
    mei = await stage.reach.agent("mei", { approve: ["wire"] });
  });
  const wire = (amount: number, contextRef?: string) =>
    clerk.client.dispatch({ capability: "wire", params: { amount }, waitForApproval: true, contextRef });

  test("decides the request that its dialog shows, once, however the list moves", async () => {
    const [small, large] = [await wire(5), await wire(999_999)];
    const tab = await stage.signIn(mei);
    const dialog = tab.page.getByRole("dialog");
    await tab.visit("/access/approvals", "999999");
    await tab.main.getByRole("button", { name: "Grant" }).first().click();
    expect(await dialog.innerText()).toMatch(/Grant clerk's call to wire\?[\s\S]*"amount": 5\s/);
    expect(await tab.seriousFindings()).toEqual([]);
    await stage.operator.client.rpc.admin.decideApproval({ id: small.receipt.approvalId, grant: false });
    await expect.poll(() => tab.main.innerText()).not.toContain(small.receipt.approvalId);
    await dialog.getByRole("button", { name: "Grant" }).click();
    await tab.says("has already denied this request");
    expect(await dialog.getByRole("button", { name: "Grant" }).count()).toBe(0);
    await tab.expectRefused(/DecideApproval/);
    await tab.press("Close");
    expect(stage.tool.received("wire")).toEqual([]);

    await tab.press("Grant");
    await tab.doubleClick(dialog.getByRole("button", { name: "Grant" }));
    await tab.shows("No request is waiting");
    await large.wait();
    expect(tab.sent("DecideApproval")).toBe(2);
    expect(stage.tool.received("wire").map(({ body }) => body)).toEqual([{ amount: 999_999 }]);
  });

  test("says in Chinese that another approver was first, and gives an approver no advice for admins", async () => {
    const { receipt } = await wire(6);
    const tab = await stage.signIn(mei, { locale: "zh-CN" });
    await tab.visit("/", "目前没有你可以调用的能力");
    expect(await tab.main.innerText()).not.toContain("reach apply");
    await tab.visit("/access/approvals", receipt.approvalId);
    await tab.press("批准");
    const boss = await stage.reach.agent("boss", { approve: ["wire"] });
    await boss.client.rpc.admin.decideApproval({ id: receipt.approvalId, grant: false });
    await tab.dialogButton("批准").click();
    await tab.says("boss 已拒绝这条申请。你的操作未生效。");
    await tab.expectRefused(/DecideApproval/);
    expect(await tab.page.getByRole("dialog").innerText()).not.toMatch(/invalid_request|already/);
  });

  test("shows one request at its own address, and what has become of it", async () => {
    const { contextRef } = await clerk.client.context.put({ sessionId: "s", fields: { account: "A-1" }, share: ["*"] });
    const call = await wire(7, contextRef);
    const tab = await stage.signIn(mei);
    await tab.page.goto(`${stage.url}/?tenant=default#/access/approvals?id=${call.receipt.approvalId}`);
    await tab.shows(/"amount": 7[\s\S]*Context[\s\S]*"account": "A-1"/);
    await tab.press("Deny");
    await expect.poll(() => tab.page.getByRole("dialog").innerText()).toContain('"account": "A-1"');
    expect(await tab.seriousFindings()).toEqual([]);
    await tab.fill("Note", "Wrong account");
    await tab.press("Deny");
    await tab.shows(/Denied[\s\S]*mei[\s\S]*Wrong account/);
    await expect(call.wait()).rejects.toThrow("Wrong account");

    const short = { caller: "clerk", capability: "wire", expiresIn: durationFromMs(1) };
    const { ticket } = await mei.client.rpc.admin.createTicket(short);
    await tab.visit(`/access/approvals?id=${ticket}`, "Expired");
    expect(await tab.main.innerText()).not.toContain("Granted");
    await tab.visit("/access/approvals?id=tkt_none", "No such request");
  });
});
