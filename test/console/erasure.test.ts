import { expect, test } from "vitest";
import { describeConsole } from "./stage.js";

describeConsole("erasure", (stage) => {
  test("an admin erases what was previewed, once, whatever the form says by then", async () => {
    const { operator, tool } = stage;
    await operator.apply({ name: "echo", description: "Repeat", endpoint: tool.endpoint("echo") });
    const call = (name: string) => operator.client.invoke({ capability: "echo", params: { name }, subject: name });
    const [gone, kept] = [await call("Ottoline"), await call("Perpetua")];
    const tab = await stage.signIn();
    await tab.visit("/access/erasure", "Find by");
    const [title, field] = await Promise.all(
      [tab.main.getByRole("heading", { name: "Erasure" }), tab.page.getByLabel("Find by")].map((one) =>
        one.boundingBox(),
      ),
    );
    expect(field?.x).toBe(title?.x);
    await tab.page.getByLabel("Id or text").fill("Ottoline");
    await tab.doubleClick("Preview");
    await tab.says(gone.callId);
    expect(tab.page.url()).not.toContain("Ottoline");

    await tab.page.getByLabel("Id or text").fill("Perpetua");
    await tab.page.getByRole("button", { name: "Erase", exact: true }).click();
    await tab.doubleClick("Erase for good");
    await tab.says("The erasure is complete.");
    const receipts = await Promise.all([gone, kept].map((one) => operator.client.getCall(one)));
    expect(receipts.map(({ payloadErased }) => payloadErased)).toEqual([true, false]);
    const { rows } = await operator.client.rpc.admin.listAudit({ subject: "by subject" });
    expect(rows.filter(({ action }) => action === "erasure.start")).toHaveLength(1);
  });
});
