import { expect, test } from "vitest";
import { describeConsole } from "./stage.js";

describeConsole("masked values in the console", (stage) => {
  test("stay hidden until an admin reveals them, which is audited once", async () => {
    const { operator, tool } = stage;
    await operator.apply([
      { name: "hr.file", description: "Read a file", effect: "read", endpoint: tool.endpoint("file") },
      { policy: { masks: [{ capability: "hr.*", detect: ["email"] }] } },
    ]);
    const caller = await stage.reach.agent("clerk", { scopes: ["hr.*"] });
    const { call_id: callId } = (await caller.invoke({ capability: "hr.file", params: { to: "wei@corp.cn" } })).body;

    const own = await stage.signIn(caller);
    await own.visit(`/calls/${callId}`, "email (2)");
    expect(await own.page.getByRole("button", { name: "Reveal" }).count()).toBe(0);

    const tab = await stage.signIn();
    await tab.visit(`/calls/${callId}`, "email (2)");
    expect(await tab.page.content()).not.toContain("wei@corp.cn");
    await tab.page.getByRole("button", { name: "Reveal" }).click();
    await tab.doubleClick(tab.page.getByRole("dialog").getByRole("button", { name: "Reveal" }));
    await tab.says("wei@corp.cn");
    const { rows } = await operator.client.rpc.admin.listAudit({ subject: "hr.file", outcome: "done" });
    expect(rows.filter(({ action }) => action === "call.reveal")).toHaveLength(1);
    await tab.page.getByRole("button", { name: "Hide" }).click();
    expect(await tab.page.content()).not.toContain("wei@corp.cn");
  });
});
