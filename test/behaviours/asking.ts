import type { Behaviours } from "./scene.js";

const ASK = { capability: "ask", request_id: "r" };

export const asking: Behaviours = {
  async "a handler's question is put to the caller's function"({ caller, provider, expect }) {
    await provider("provide", { name: "ask" });
    const receipt = await caller("invoke", { ...ASK, reply: { action: "accept", content: { seat: 7 } } });
    expect(receipt.content).toEqual(["accept", { seat: 7 }]);
    expect(await caller("log")).toEqual(["Which seat?"]);
  },

  async "with no such function it is an error, and is answered later, across an outage"(scene) {
    const { caller, provider, expect } = scene;
    await provider("provide", { name: "ask" });
    await expect(caller("invoke", ASK)).rejects.toMatchObject({
      kind: "InputRequiredError",
      reason: "input_required",
      question: { id: "1.1", message: "Which seat?", schema: { required: ["seat"] } },
    });
    provider.network.cut();
    provider.network.heal();
    expect(await caller("answer", { call: "r", question_id: "1.1", action: "decline" })).toMatchObject({
      applied: true,
    });
    expect(await caller("wait", { call: "r" })).toMatchObject({ content: ["decline", null], attempts: 1 });
  },

  async "a cancel ends a handler that waits for an answer"({ caller, provider, expect, receipt }) {
    await provider("provide", { name: "ask" });
    await caller("dispatch", ASK);
    await expect(caller("handle_wait")).rejects.toMatchObject({ reason: "input_required" });
    await caller("handle_cancel");
    await expect.poll(async () => (await receipt("r")).status).toBe("cancelled");
  },
};
