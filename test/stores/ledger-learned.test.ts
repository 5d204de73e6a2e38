import { expect, test } from "vitest";
import { WORDINGS_KEPT } from "../../src/stores/ledger/learned.js";
import { capability, finish, HOUR_MS, newCall, onBothDialects, range, tenant } from "./ledger-support.js";

const caller = "helpdesk";
const wording = (id: string, more = {}) => ({ id, tenant, caller, capability, intent: `say ${id}`, ...more });

onBothDialects((newStore) => {
  test("a wording is learned with its call's success, and is there for a Ledger that opens later", async () => {
    const store = await newStore();
    const ledger = await store.open();
    await Promise.all(["a", "b", "c"].map((id) => ledger.acceptCall(newCall(id, { wording: wording(id) }))));
    await Promise.all([finish(ledger, "a"), finish(ledger, "b", { status: "failed" })]);
    const later = await store.open();
    expect(await later.readLearned({ tenant, caller, since: 0 })).toMatchObject({
      total: 1,
      wordings: [{ intent: "say a" }],
    });
    expect(await later.readWordingUse("a")).toEqual({ learned: capability, only: capability });
    expect(await later.readWordingUse("b")).toEqual({ only: capability });
    expect(await later.forgetLearned({ tenant: "another", ids: ["a"] })).toBe(0);
    expect(await later.forgetLearned({ tenant, caller, ids: [] })).toBe(1);
  });

  test("two capabilities for one wording contest it, also within one transaction", async () => {
    const ledger = await (await newStore()).open();
    await Promise.all(
      [wording("a"), wording("a"), wording("a", { capability: "other" }), wording("a")].map(ledger.noteWording),
    );
    expect(await ledger.readWordingUse("a")).toEqual({});
  });

  test("an agent's oldest wordings go past the bound, and no other agent's", async () => {
    const store = await newStore();
    const ledger = await store.open();
    await ledger.noteWording(wording("theirs", { caller: "quiet" }));
    await ledger.noteWording(wording("oldest"));
    const noted = ledger.now();
    await expect.poll(ledger.now).toBeGreaterThan(noted);
    await Promise.all(range(WORDINGS_KEPT + 600).map((n) => ledger.noteWording(wording(`w${n}`))));
    await ledger.trimLedger({ receiptsMs: HOUR_MS, auditMs: HOUR_MS, totalsMs: HOUR_MS, payloadBytes: 1e9 });
    const [{ kept }] = await store.query(`select count(*) as kept from wordings where caller = '${caller}'`);
    expect(Number(kept)).toBe(WORDINGS_KEPT);
    expect(await ledger.readWordingUse("oldest")).toBeUndefined();
    expect(await ledger.readWordingUse(`w${WORDINGS_KEPT + 599}`)).toBeDefined();
    expect(await ledger.readWordingUse("theirs")).toBeDefined();
  });
});
