import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { vectorKey } from "../../src/routing/tenant-vectors.js";
import { useNetwork } from "../support/network.js";
import { placesHolding } from "../support/stored-text.js";

const net = useNetwork(() => {
  net.tool.endpoint("embeddings", ({ body }) => ({
    data: body.input.map((text: string, index: number) => ({
      index,
      embedding: [...hash("sha512", text, "buffer")].map((byte) => byte - 127.5),
    })),
  }));
  return { model: true, config: { routing: { endpoint: net.tool.url, model: "hashes" } } };
});

const MASKS = [{ capability: "hr.*", detect: ["email"], fields: ["salary"], except_roles: ["hr"] }];
const sent = (word: string): string[] => [
  ...new Set(
    net.tool
      .received("embeddings")
      .flatMap(({ body }) => body.input as string[])
      .filter((text) => text.includes(word)),
  ),
];

async function newTenant(tenant: string) {
  const admin = await net.reach.agent("boss", {
    tenant,
    roles: ["admin", "hr"],
    scopes: ["*"],
    hosts: [net.tool.host],
  });
  const keys = { input_schema: { type: "object", properties: { salary: {} } }, aliases: { salary: ["pay"] } };
  await admin.apply({
    name: "hr.file",
    description: "Read a file",
    effect: "read",
    endpoint: net.tool.endpoint("file"),
    ...keys,
  });
  return admin;
}

test("an embedding service gets no masked value, even from a caller with an excepted role", async () => {
  const admin = await newTenant("intents");
  await admin.client.route({ intent: "before ann@example.com" });
  expect(sent("before")).toEqual(["before ann@example.com"]);
  await admin.apply({ policy: { masks: MASKS } });

  // Routing drops long numbers and the middle of a long text, which must not leave half of a value.
  await admin.client.route({ intent: "search wei.zhang19900101@example.com" });
  await admin.client.route({ intent: `${"x ".repeat(220)}wei.zhang@example.com${" x".repeat(200)}` });
  await admin.invoke({ intent: "invoke with 987.65", params: { pay: 987.65 } });
  await admin.invoke({ intent: "unmatched wei@example.com" });
  await expect.poll(async () => (await admin.client.rpc.report.listUnmatched({})).groups.length).toBeGreaterThan(0);
  await admin.invoke({ capability: "hr.file", intent: "learn wei@example.com" });
  await expect.poll(() => sent("learn")).toEqual(["learn [masked:email]"]);
  await admin.invoke({ intent: "learn wei@example.com" });
  await admin.client.diff([{ name: "policy.json", text: JSON.stringify({ policy: {} }) }]);

  expect(["search", "invoke", "unmatched"].flatMap(sent)).toEqual([
    "search [masked:email]",
    "invoke with [masked:field]",
    "unmatched [masked:email]",
  ]);
  expect(["wei@", "wei.", "987"].flatMap(sent)).toEqual([]);

  const key = vectorKey("learn wei@example.com");
  await expect.poll(() => placesHolding(net.reach, key)).not.toEqual([]);
  await admin.client.erase({ containing: "wei@example.com", confirm: true });
  expect(await placesHolding(net.reach, key)).toEqual([]);
});

test("an embedding service gets no writeOnly value that the intent repeats, even with no mask", async () => {
  const admin = await newTenant("secrets");
  const input_schema = { type: "object", properties: { pin: { writeOnly: true }, door: {} } };
  await admin.apply({ name: "door.open", description: "Open a door", input_schema, aliases: { pin: ["code"] } });
  await admin.invoke({ intent: "unlock garage with hunter", params: { door: "garage", pin: "hunter" } });
  await admin.client.route({ intent: "unlock cellar with hunter", params: { door: "cellar", code: "hunter" } });
  expect(sent("unlock")).toEqual(["unlock garage with [redacted]", "unlock cellar with [redacted]"]);

  // The ranking of what was left is not reused for a request in which the word is no secret.
  await admin.client.route({ intent: "reuse the shed", params: { pin: "shed" } });
  await admin.client.route({ intent: "reuse the shed", params: { pin: "other" } });
  expect(sent("reuse")).toEqual(["reuse the [redacted]", "reuse the shed"]);

  await admin.client.route({
    intent: "large attic hunter",
    params: { door: "attic", pin: "hunter", more: "x".repeat(600_000) },
  });
  expect(sent("large")).toEqual(["large [redacted] [redacted]"]);
});

test("an accepted example is masked for the service by every mask, not only its capability's", async () => {
  const admin = await newTenant("examples");
  await admin.apply({ policy: { masks: [{ capability: "payroll.*", detect: ["email"] }] } });
  const { proposalId: id } = await admin.client.feedback({ capability: "hr.file", intent: "accept mei@example.com" });
  await admin.client.rpc.router.decideProposal({ id, accept: true });
  expect(sent("accept")).toEqual(["accept [masked:email]"]);
});

test("the id of a proposal that is older than its mask confirms no guess", async () => {
  const admin = await newTenant("proposals");
  const { router } = admin.client.rpc;
  const intent = "propose li@example.com";
  const { proposalId: guessed } = await admin.client.feedback({ capability: "hr.file", intent });
  expect(guessed).toBe(`ex_${hash("sha256", `proposals\nhr.file\n${intent}`).slice(0, 20)}`);
  await admin.apply({ policy: { masks: MASKS } });

  const [listed] = (await router.listProposals({})).proposals;
  expect(listed?.intent).toBe("propose [masked:email]");
  expect(listed?.id).not.toBe(guessed);
  for (const accept of [true, false])
    await expect(router.decideProposal({ id: guessed, accept })).rejects.toThrow("No proposal");
  await router.decideProposal({ id: listed?.id, accept: false });
  expect((await router.listProposals({})).proposals).toEqual([]);
});

test("removing an example by its masked text closes its proposal, which retention can then delete", async () => {
  const admin = await newTenant("removed");
  const { router } = admin.client.rpc;
  const example = { capability: "hr.file", intent: "remove li@example.com" };
  const { proposalId: id } = await admin.client.feedback(example);
  await router.decideProposal({ id, accept: true });
  await admin.apply({ policy: { masks: MASKS } });
  await router.removeExample({ ...example, intent: "remove [masked:email]" });
  await admin.apply({ policy: {} });
  await expect(router.decideProposals({ ids: [id], onlyOpen: true })).rejects.toThrow("has been rejected");
});

test("the id of a waiting example cannot be had by making the same example wait elsewhere", async () => {
  async function waitingIn(tenant: string) {
    const admin = await net.reach.agent("boss", { tenant, roles: ["admin"], scopes: ["*"], hosts: [net.tool.host] });
    const declaration = { name: "hr.file", description: "Read a file", endpoint: net.tool.endpoint("file") };
    const owner = await net.reach.agent("owner", { tenant, provide: ["hr.*"], hosts: [net.tool.host] });
    await owner.apply(declaration);
    const { proposalId: id } = await admin.client.feedback({ capability: "hr.file", intent: "wait li@example.com" });
    await owner.client.rpc.router.decideProposal({ id, accept: true });
    await admin.apply([declaration, { policy: { masks: MASKS } }]);
    const { changes } = await admin.client.rpc.registry.listPending({});
    return changes.find(({ kind }) => kind === "example");
  }
  const [real, guess] = await Promise.all([waitingIn("real"), waitingIn("guess")]);
  expect(real.fields).toMatchObject([{ newJson: '"wait [masked:email]"' }]);
  expect(guess.id).not.toBe(real.id);
});
