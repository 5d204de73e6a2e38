import { expect, test } from "vitest";
import { capability, finish, HOUR_MS, newCall, plan, range, type Store, tenant } from "./ledger-support.js";

const call = { callId: "c", tenant, capability };
const asking = { ...call, attempt: 1, number: 1, question: { message: "Sure?", timeoutMs: HOUR_MS }, holdMs: 1000 };
const answering = { ...call, questionId: "1.1", answer: { action: "accept" }, note: "by me" } as const;

export function questionsSuite(newStore: () => Promise<Store>): void {
  test("an answered attempt is resumed once, and not at all after a restore", async () => {
    const ledger = await (await newStore()).open();
    await ledger.acceptCall(newCall("c"));
    const take = (holder: string) => ledger.takeContinuation({ ...call, holder: `replica:${holder}`, holdMs: 1000 });
    await ledger.storeQuestion({ ...asking, continuation: "state" });
    expect([await ledger.listResumable(), await take("early")]).toEqual([[], undefined]);
    await ledger.storeAnswer(answering);
    const taken = await Promise.all(range(4).map((at) => take(`${at}`)));
    expect(taken.filter(Boolean)).toMatchObject([{ continuation: "state", answer: { action: "accept" } }]);
    await ledger.storeQuestion({ ...asking, continuation: "state" });
    expect(await ledger.listResumable()).toEqual([]);

    await ledger.storeQuestion({ ...asking, number: 2, continuation: "later" });
    await ledger.doubtOpenWork();
    expect(await ledger.storeAnswer({ ...answering, questionId: "1.2" })).toBe(false);
    expect(await ledger.sweepCalls()).toMatchObject([{ status: "unknown" }]);
  });

  test("a question ends with its attempt", async () => {
    const ledger = await (await newStore()).open();
    await ledger.acceptCall(newCall("c", { plan: plan({ idempotent: true }) }));
    await ledger.storeQuestion(asking);
    expect((await ledger.getCall(call))?.question?.id).toBe("1.1");
    await finish(ledger, "c", { status: "failed", retry: { delayMs: 0 } });
    const requeued = await ledger.getCall(call);
    expect([requeued?.question, await ledger.storeAnswer(answering)]).toEqual([undefined, false]);
    expect(requeued?.history.map(({ event }) => event)).toEqual(["asked", "requeued"]);
  });

  test("a lost reply goes to one taker, with the same owner and payload, for 60 seconds", async () => {
    const store = await newStore();
    const ledger = await store.open();
    const lost = { owner: "acme/me", payloadHash: "h" };
    expect(await ledger.hasLostReplies(lost.owner)).toBe(false);
    for (const requestId of ["fresh", "old"]) await ledger.noteLostReply({ ...lost, requestId });
    await store.query("update lost_replies set at = at - 60001 where request_id = 'old' returning at");
    expect(await Promise.all([lost.owner, "acme/you"].map(ledger.hasLostReplies))).toEqual([true, false]);
    expect(await ledger.takeLostReply({ ...lost, payloadHash: "other" })).toBeUndefined();
    expect((await Promise.all(range(4).map(() => ledger.takeLostReply(lost)))).filter(Boolean)).toEqual(["fresh"]);
    expect(await ledger.hasLostReplies(lost.owner)).toBe(false);
  });
}
