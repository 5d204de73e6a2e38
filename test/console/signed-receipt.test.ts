import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { verifyReceipt } from "../../dist/src/sdk/index.js";
import { describeConsole } from "./stage.js";

describeConsole("a signed receipt in the console", (stage) => {
  test("is downloaded as a file that verifies", async () => {
    const endpoint = stage.tool.endpoint("quote", () => ({ price: 5 }));
    await stage.operator.apply({ name: "quote", description: "Quote a price", endpoint });
    const { callId } = await stage.operator.client.invoke({ capability: "quote" });
    const tab = await stage.signIn();
    await tab.visit(`/calls/${callId}`, "Download the signed receipt");
    const [file] = await Promise.all([
      tab.page.waitForEvent("download"),
      tab.doubleClick("Download the signed receipt"),
    ]);
    const keys = (await stage.operator.get("/.well-known/receipt-keys.json")).body;
    const { claims } = await verifyReceipt(await text(await file.createReadStream()), { keys, result: { price: 5 } });
    expect([claims.call_id, file.suggestedFilename()]).toEqual([callId, `${callId}.jws`]);
  });
});
