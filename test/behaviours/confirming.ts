import type { Behaviours } from "./scene.js";

const paying = (bill: string) => ({ intent: `pay ${bill}`, params: { bill } });

export const confirming: Behaviours = {
  async "choose confirms a write, and its wording then runs at once"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "pay" });
    const first = await caller("invoke", { ...paying("B1"), request_id: "r", pick: 0 });
    expect(first).toMatchObject({ request_id: "r", tool_id: "pay", content: { bill: "B1" } });
    expect((await caller("invoke", { ...paying("B1"), request_id: "r", pick: 0 })).call_id).toBe(first.call_id);
    expect(await caller("route", paying("B2"))).toMatchObject({ decision: "matched", chosen_by: "learned" });
    expect(await caller("invoke", { ...paying("B2"), pick: 0 })).toMatchObject({ chosen_by: "learned" });
    expect(await caller("log")).toEqual(["pay: write"]);
    await logged("paid", "paid");
  },

  async "choose confirms a dispatch by a candidate's name"({ caller, provider, expect }) {
    await provider("provide", { name: "pay" });
    expect(await caller("dispatch", { ...paying("B1"), pick: "pay" })).toMatchObject({ tool_id: "pay" });
    expect((await caller("handle_wait")).content).toEqual({ bill: "B1" });
  },

  async "nothing runs when choose picks none, or one that it was not offered"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "pay" });
    const request = { ...paying("B1"), request_id: "r" };
    const refused = { reason: "ambiguous", request_id: "r", candidates: [{ capability: "pay", effect: "write" }] };
    await expect(caller("invoke", request)).rejects.toMatchObject(refused);
    await expect(caller("invoke", { ...request, pick: null })).rejects.toMatchObject(refused);
    await expect(caller("invoke", { ...request, pick: "refund" })).rejects.toMatchObject({
      reason: "invalid_request",
      request_id: "r",
      fields: [{ field: "choose" }],
    });
    expect(await caller("route", paying("B1"))).toMatchObject({ reason: expect.stringContaining("pay") });
    await logged();
  },

  async "choose is not asked about any other refusal"({ caller, provider, expect }) {
    await provider("provide", { name: "pay" });
    await expect(caller("invoke", { capability: "payy", pick: 0 })).rejects.toMatchObject({
      reason: "no_match",
      candidates: [{ capability: "pay" }],
    });
    expect(await caller("log")).toEqual([]);
  },

  async "a read's effect is inferred, and its missing id is taken from the intent"({ caller, provider, expect }) {
    await provider("provide", { name: "find" });
    expect(await caller("capabilities")).toMatchObject([{ effect: "read", effect_inferred: true }]);
    expect(await caller("invoke", { intent: "find an order SO100001" })).toMatchObject({
      content: "SO100001",
      inferred_params: ["order_id"],
    });
  },
};
