import { createLocalJWKSet, decodeProtectedHeader, jwtVerify } from "jose";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { verifyCallerStatement } from "../../dist/src/sdk/index.js";
import { answer202, callBack, useStage } from "../support/cast.js";
import type { Received } from "../support/tool.js";

const stage = useStage();

const AT_ONCE = { seconds: 0n };
const rotate = (purposes: string[], overlap?: { seconds: bigint }) =>
  stage.reach.operator.client.rpc.admin.rotateKeys({ purposes, overlap });
const published = async () => (await stage.reach.operator.get("/.well-known/jwks.json")).body;

test("`reach keys rotate` replaces all but the webhook key, shows no secret, and is audited", async () => {
  const { operator } = stage.reach;
  const { secret } = await operator.client.rpc.callback.getWebhookSecret({});
  const { code, stdout } = await operator.cli("keys", "rotate");
  expect([code, stdout.match(/^\w+ +\d+ +\w+/gm)?.map((row) => row.replace(/ +/g, " "))]).toEqual([
    0,
    [
      "signing 2 next",
      "signing 1 current",
      "callback 2 current",
      "callback 1 previous",
      "hashing 2 current",
      "hashing 1 previous",
    ],
  ]);
  expect(await operator.client.rpc.callback.getWebhookSecret({})).toMatchObject({ secret });
  const { rows } = await operator.client.rpc.admin.listAudit({ subject: "callback" });
  expect(rows).toMatchObject([{ action: "key.rotate", basis: expect.stringContaining("version 2") }]);
  expect(await operator.client.rpc.admin.listKeys({})).toMatchObject({ secretKeyId: expect.stringMatching(/^\w{8}$/) });
  await expect(rotate(["signin"])).rejects.toThrow("purposes");
});

test("a signing key is published before it signs, and the old one until the overlap ends", async () => {
  const { capability, caller, endpoint } = await stage.cast();
  const received = await endpoint();
  async function statement(): Promise<string> {
    await caller.invoke({ capability });
    return received().at(-1)?.headers["reach-caller-statement"] as string;
  }
  const kidOf = async () => decodeProtectedHeader(await statement()).kid;
  const before = await kidOf();
  const [next] = (await rotate(["signing"])).keys;
  const cached = createLocalJWKSet(await published());
  expect([await kidOf(), (await published()).keys.map(({ kid }) => kid)]).toEqual([
    before,
    expect.arrayContaining([before, next.kid]),
  ]);
  await jwtVerify(await statement(), cached);

  const [soon] = (await rotate(["signing"], { seconds: 1n })).keys;
  await expect.poll(kidOf).toBe(soon.kid);
  await expect.poll(async () => (await published()).keys).toMatchObject([{ kid: soon.kid }]);

  const verify = (jwt: string) => verifyCallerStatement(jwt, { capability, tenant: "default", url: stage.reach.url });
  const leaked = await statement();
  await verify(leaked);
  await rotate(["signing"], AT_ONCE);
  const fresh = await statement();
  await expect.poll(() => verify(fresh), { timeout: 15_000 }).toMatchObject({ tenant: "default" });
  await expect(verify(leaked)).rejects.toMatchObject({ reason: "invalid_statement" });
});

test("a callback token outlasts rotations, until one has no overlap", async () => {
  const { capability, caller, endpoint } = await stage.cast();
  const received = await endpoint(answer202);
  async function start(): Promise<Received> {
    const { callId } = await caller.client.dispatch({ capability });
    const job = () => received().find(({ headers }) => headers["idempotency-key"] === callId);
    await expect.poll(job).toBeDefined();
    return job() as Received;
  }
  const jobs = [await start()];
  for (const _ of [1, 2]) jobs.push(await rotate(["callback"]).then(start));
  const report = async (job: Received) => (await callBack(job, { progress: { fraction: 0.5 } })).status;
  expect(await Promise.all(jobs.map(report))).toEqual([200, 200, 200]);
  jobs.push(await rotate(["callback"], AT_ONCE).then(start));
  expect(await Promise.all(jobs.map(report))).toEqual([401, 401, 401, 200]);
});

test("resends, approvals, tickets and learned wordings outlast the hashing key, even with no overlap", async () => {
  const { capability, caller, endpoint, domain } = await stage.cast();
  const received = await endpoint(undefined, { effect: "write", description: "Polish the brass" });
  const { admin } = stage.reach.operator.client.rpc;
  const guarded = { capability: `${domain}.guarded`, params: { amount: 5 } };
  await stage.reach.operator.apply({
    name: guarded.capability,
    description: "Needs consent",
    requires_ticket: true,
    endpoint: stage.tool.endpoint(guarded.capability),
  });
  const request = { capability, intent: "please polish the brass", request_id: "first", params: { n: 1 } };
  const receipt = (await caller.invoke(request)).body;
  const asked = (await caller.invoke(guarded)).body.error.approval_id;
  const wanted = { caller: `${domain}-caller`, capability: guarded.capability, paramsJson: '{"amount":6}' };
  const { ticket } = await admin.createTicket(wanted);

  for (const _ of [1, 2]) await rotate(["hashing"], AT_ONCE);

  expect((await caller.invoke(request)).body).toEqual(receipt);
  expect((await caller.invoke({ ...request, capability: undefined })).body).toEqual(receipt);
  expect((await caller.invoke({ ...request, params: { n: 2 } })).body.error.reason).toBe("request_id_reused");
  expect(received()).toHaveLength(1);

  expect((await caller.invoke(guarded)).body.error.approval_id).toBe(asked);
  await admin.decideApproval({ id: asked, grant: true });
  expect((await caller.invoke({ ...guarded, ticket })).body.error.reason).toBe("ticket_required");
  expect((await caller.invoke({ ...guarded, ticket: asked })).body.status).toBe("success");
  expect((await caller.invoke({ ...guarded, params: { amount: 6 }, ticket })).body.status).toBe("success");

  const routed = async () => (await caller.post("/v1/route", { intent: request.intent })).body.chosen_by;
  await expect.poll(routed).toBe("learned");
});

test("a webhook is signed with every secret that still counts", async () => {
  const { capability, caller, provider, endpoint, domain } = await stage.cast();
  await endpoint();
  const { url } = stage.tool.endpoint(`${domain}-hook`);
  const { callback } = caller.client.rpc;
  const current = async () => (await callback.getWebhookSecret({})).secret;
  const secrets = [await current()];
  async function verdicts(): Promise<boolean[]> {
    const { call_id } = (await caller.invoke({ capability, callback_url: url })).body;
    const hook = () => stage.tool.received(`${domain}-hook`).find(({ text }) => text.includes(call_id));
    await expect.poll(hook).toBeDefined();
    const { text, headers } = hook() as Received;
    const tries = secrets.map(async (secret) => new Webhook(secret).verify(text, headers));
    return (await Promise.allSettled(tries)).map(({ status }) => status === "fulfilled");
  }
  const others = await provider.client.rpc.callback.getWebhookSecret({});

  secrets.push((await caller.cli("webhooks", "secret", "--rotate")).stdout.trim());
  expect([await current(), await verdicts()]).toEqual([secrets[1], [true, true]]);
  secrets.push((await callback.rotateWebhookSecret({ overlap: AT_ONCE })).secret);
  expect(await verdicts()).toEqual([false, false, true]);
  expect(await provider.client.rpc.callback.getWebhookSecret({})).toEqual(others);

  secrets.push(await rotate(["webhook"]).then(current));
  expect(await verdicts()).toEqual([false, false, true, true]);
  secrets.push(await rotate(["webhook"], AT_ONCE).then(current));
  expect(await verdicts()).toEqual([false, false, false, false, true]);

  for (const _ of [1, 2, 3, 4]) await callback.rotateWebhookSecret({});
  await expect(callback.rotateWebhookSecret({})).rejects.toThrow("At most 5");
  await callback.rotateWebhookSecret({ overlap: AT_ONCE });
});
