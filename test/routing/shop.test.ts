import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";

const SHOP = new URL("../../examples/shop/", import.meta.url);
const net = useNetwork({ model: true });
let caller: Agent;

beforeAll(async () => {
  const files = readdirSync(SHOP).filter((name) => name.endsWith(".yaml"));
  const text = (name: string) =>
    readFileSync(new URL(name, SHOP), "utf8").replaceAll("http://127.0.0.1:9100", net.tool.url);
  await net.reach.operator.client.apply(files.map((name) => ({ name, text: text(name) })));
  caller = await net.reach.agent("helpdesk", { scopes: ["*"] });
});

const route = async (intent: string, agent = caller) => (await agent.post("/v1/route", { intent })).body;

test("scenario 3: a casual question about a delivery goes to parcel tracking", async () => {
  const { body } = await caller.invoke({ intent: "都三天了怎么还没收到货", params: { waybill_id: "WB20260001" } });
  expect(body).toMatchObject({ status: "success", tool_id: "parcel.track" });
});

test("scenario 6: one mail to one person goes to the single mailer, and the policy's rule drops the campaign mailer", async () => {
  const { decision, candidates } = await route("写封邮件告诉这位顾客退款到账了");
  expect([decision, candidates[0].capability]).toEqual(["ambiguous", "mail.send"]);
  expect(candidates.map(({ capability }) => capability).join()).not.toContain("campaign");
});

test("scenario 10: a vague request gets the three, and the caller's pick runs and steers no other caller until it is accepted", async () => {
  const request = { intent: "导出来给我", request_id: "export" };
  const asked = await caller.invoke(request);
  const names = asked.body.error.candidates.slice(0, 3).map(({ capability }) => capability);
  expect([asked.status, asked.body.error.reason]).toEqual([409, "ambiguous"]);
  expect(names.filter((name) => name.includes("export"))).toHaveLength(3);

  const pick = names[2];
  expect((await caller.invoke({ ...request, capability: pick })).body).toMatchObject({
    status: "success",
    tool_id: pick,
  });
  const { router } = net.reach.operator.client.rpc;
  await expect
    .poll(async () => (await router.listProposals({})).proposals)
    .toMatchObject([{ capability: pick, intent: request.intent, proposedBy: "helpdesk" }]);
  const [{ id }] = (await router.listProposals({})).proposals;
  const other = await net.reach.agent("other", { scopes: ["*"] });
  expect((await route(request.intent, other)).decision).toBe("ambiguous");
  await expect(caller.client.rpc.router.decideProposal({ id, accept: true })).rejects.toThrow("No proposal");

  await router.decideProposal({ id, accept: true });
  expect((await route(request.intent, other)).candidates[0].capability).toBe(pick);
  await router.decideProposal({ id, accept: false });
  expect((await route(request.intent, other)).candidates[0].capability).toBe(names[0]);
});

test("a correction becomes a proposal that the capability's owner may accept", async () => {
  const owner = await net.reach.agent("gifts", { provide: ["gift.*"] });
  await owner.apply({ name: "gift.wrap", description: "Add gift wrapping to a purchase", agent_id: "gifts" });
  const intent = "make it look festive with a ribbon";
  const before = (await route(intent)).candidates.find(({ capability }) => capability === "gift.wrap")?.confidence ?? 0;
  const { proposalId } = await caller.client.feedback({ intent, capability: "gift.wrap" });
  await owner.client.rpc.router.decideProposal({ id: proposalId, accept: true });
  const after = await route(intent);
  expect(after).toMatchObject({ decision: "matched" });
  expect([after.candidates[0].capability, after.candidates[0].confidence > before]).toEqual(["gift.wrap", true]);
});

test("promise 5: a clear winner that is forbidden, offline or short of a param never hands the call on", async () => {
  const intent = "where is my parcel";
  expect((await caller.invoke({ intent })).body.error).toMatchObject({
    reason: "invalid_params",
    capability: "parcel.track",
  });
  const barred = await net.reach.agent("barred", { scopes: ["order.*"] });
  const refused = await barred.invoke({ intent });
  expect(refused.body.error.reason).toMatch(/no_match|ambiguous/);
  expect(refused.text).not.toContain("parcel.track");
  expect((await caller.invoke({ intent: "make it look festive with a ribbon" })).body.error).toMatchObject({
    reason: "no_provider",
    capability: "gift.wrap",
  });
});

test("promise 5: the requests of a disabled capability do not go to its neighbour", async () => {
  await net.reach.operator.client.rpc.registry.setEnabled({
    selector: { capability: "mail.campaign" },
    enabled: false,
  });
  const refused = await caller.invoke({
    intent: "给所有会员群发一封双十一促销邮件",
    params: { to: "one@example.com", subject: "x" },
  });
  expect(refused.body.error.reason).toMatch(/no_match|ambiguous/);
  expect(refused.text).not.toContain("mail.campaign");
});

test("a refusal gives the best confidence, and suggests only candidates that have some", async () => {
  const { error } = (await caller.invoke({ intent: "export it" })).body;
  expect(error.reason).toBe("ambiguous");
  expect(error.message).toMatch(
    /export\.\w+, has a confidence of \d\d%.*set to one of export\.\w+, export\.\w+, export\.\w+\.$/,
  );
  expect(error.candidates).toHaveLength(5);
});

test("a domain that no capability has gets a hint", async () => {
  const { error } = (await caller.invoke({ intent: "cancel my order", domain: "order" })).body;
  expect([error.reason, error.message]).toEqual(["no_match", expect.stringContaining("did you mean orders?")]);
});

test("no request that declines, undoes, narrows or asks about an action runs a write", async () => {
  const lines = ["shop-actions", "shop-actions-unseen", "shop-disguised"].flatMap((name) =>
    readFileSync(new URL(`../../bench/routing/${name}.jsonl`, import.meta.url), "utf8")
      .trim()
      .split("\n"),
  );
  const unwanted = lines.map((line) => JSON.parse(line)).filter((query) => query.expect.length === 0);
  expect(unwanted).toHaveLength(126);
  for (const { intent, params } of unwanted) {
    const { decision, candidates } = (await caller.post("/v1/route", { intent, params })).body;
    if (decision === "matched") expect([intent, candidates[0].effect]).toEqual([intent, "read"]);
  }
});
