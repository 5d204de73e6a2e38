import { expect, onTestFinished, test, vi } from "vitest";
import { startProgress } from "../../src/erasure/cursor.js";
import { Database } from "../../src/stores/ledger/database.js";
import type { Erasure } from "../../src/stores/ledger/ledger.js";
import { finish, HOUR_MS, newCall, onBothDialects, start, tenant } from "../stores/ledger-support.js";

onBothDialects((newStore) => {
  test("a late result that an erasure overtakes brings no text back, though retention had emptied the call", async () => {
    const ledger = await (await newStore()).open();
    await ledger.acceptCall(newCall("c", { start: start({}, -1) }));
    await ledger.sweepCalls();
    const retention = { receiptsMs: HOUR_MS, auditMs: HOUR_MS, totalsMs: HOUR_MS, payloadBytes: 0 };
    const afterRetention = () => ledger.trimLedger(retention).then(() => ledger.getCall({ callId: "c" }));
    await expect.poll(afterRetention).toMatchObject({ status: "unknown", erased: true });

    const erasure: Erasure = {
      tenant,
      target: { agent: "helpdesk" },
      confirm: true,
      counts: startProgress().counts,
      isCapability: () => true,
      noteCall() {},
      async noteProposals() {},
      async noteWordings() {},
    };
    // The erasure commits after the result has read the call, and before it writes.
    const { lookUp } = Database.prototype;
    const spy = vi.spyOn(Database.prototype, "lookUp").mockImplementationOnce(async function (this: Database, read) {
      const rows = await lookUp.call(this, read);
      await ledger.eraseBatch(erasure, "calls");
      return rows;
    });
    onTestFinished(() => spy.mockRestore());
    await finish(ledger, "c", { content: '"Anastasia"' });

    const call = await ledger.getCall({ callId: "c" });
    expect([call?.status, call?.terms.erased, call?.content]).toEqual(["success", true, undefined]);
  });
});
