import { hash } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { createLocalJWKSet, decodeJwt, decodeProtectedHeader, jwtVerify } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { verifyCallerStatement, verifyReceipt } from "../../dist/src/sdk/index.js";
import { parseJson } from "../../src/base/json.js";
import { canonicalForm } from "../../src/base/signed-receipt.js";
import { newUser } from "../cli/run.js";
import { startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startTool, type TestTool } from "../support/tool.js";
import { federate, newTenant, reasonOf } from "./support.js";

let home: TestReach;
let abroad: TestReach;
let tool: TestTool;
const folder = mkdtempSync(join(tmpdir(), "reach-receipts-"));
beforeAll(async () => {
  [home, abroad, tool] = await Promise.all([startReach(), startReach(), startTool()]);
});
afterAll(async () => {
  await Promise.all([home.stop(), abroad.stop(), tool.stop()]);
  rmSync(folder, { recursive: true });
});

const ID = 9007199254740993123n;
const MOBILE = "13800138000";
const INVALID = { reason: "invalid_receipt" };
const keysOf = async (reach: TestReach, name = "receipt-keys") =>
  (await reach.operator.get(`/.well-known/${name}.json`)).body;

/** A tenant whose capability `echo` answers with its params, as they were written. */
async function echoing(reach: TestReach, declared: object = {}) {
  const tenant = await newTenant(reach);
  const endpoint = tool.endpoint(tenant.name, (request, response) => {
    response.writeHead(200, { "content-type": "application/json" }).end(request.text);
  });
  await tenant.admin.apply({ name: "echo", description: "Say it back", endpoint, ...declared });
  return { ...tenant, clerk: await tenant.agent("clerk", { scopes: ["*"] }) };
}

test("the hashed form is RFC 8785's, with no number rounded", () => {
  const form = (text: string): string => canonicalForm(parseJson(text));
  expect(form(`{ "b": [1.10, 1e3, -0.0, ${ID}, 0.10000000000000000001], "a": "\\u4e2d\\n", "10": 1, "9": 2 }`)).toBe(
    `{"10":1,"9":2,"a":"中\\n","b":[1.1,1000,0,${ID},0.10000000000000000001]}`,
  );
  const respelt = (number: number): string =>
    number.toExponential().replace(/(\.\d+)?e/, (_, part = ".") => `${part}0E`);
  fc.assert(
    fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.integer({ min: -9, max: 24 }), (any, power) => {
      for (const number of [any, Number(`1.25e${power}`)]) expect(form(respelt(number))).toBe(JSON.stringify(number));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a receipt proves its parties, status, params and result, and nothing else passes", async () => {
  const { name, clerk } = await echoing(home);
  const { body } = await clerk.invoke(`{"capability":"echo","request_id":"r1","params":{"id":${ID}, "due":1.50}}`);
  const signed = (await clerk.get("/v1/calls/r1/signed-receipt")).body.signed_receipt;
  const keys = await keysOf(home);
  const { content } = await clerk.client.getCall("r1");
  const { claims } = await verifyReceipt(signed, { keys, params: { due: 1.5, id: ID }, result: content });
  expect(claims).toMatchObject({
    ...{ tenant: name, reader: "clerk", caller: "clerk", provider: body.provider, tool_id: "echo" },
    ...{ request_id: "r1", call_id: body.call_id, status: "success", accepted_at: body.accepted_at },
    result_sha256: hash("sha256", `{"due":1.5,"id":${ID}}`),
  });
  expect(Date.parse(claims.ended_at) - Date.parse(claims.accepted_at)).toBe(body.elapsed_ms);

  for (const other of [
    { result: { due: 1.5, id: ID + 1n } },
    { params: {} },
    { result: undefined },
    { peerKeys: keys },
  ])
    await expect(verifyReceipt(signed, { keys, ...other })).rejects.toMatchObject(INVALID);
  await expect(verifyReceipt(signed, { keys: await keysOf(abroad) })).rejects.toMatchObject(INVALID);
  const altered = Buffer.from(JSON.stringify({ ...claims, status: "failed" })).toString("base64url");
  await expect(verifyReceipt(signed.replace(/\..*\./, `.${altered}.`), { keys })).rejects.toMatchObject(INVALID);

  const statement = tool.received(name)[0].headers["reach-caller-statement"] as string;
  const asStatement = { capability: "echo", tenant: name, keys };
  await verifyCallerStatement(statement, asStatement);
  await expect(verifyReceipt(statement, { keys })).rejects.toMatchObject(INVALID);
  await expect(verifyCallerStatement(signed, asStatement)).rejects.toMatchObject({ reason: "invalid_statement" });
  expect((await home.as(signed).get("/v1/calls/r1")).status).toBe(401);
});

test("a call is signed once it has ended, however it ended", async () => {
  const { admin, clerk } = await echoing(home);
  await admin.client.rpc.registry.register({ instanceId: "i1", declaration: "{name: desk, description: Waits}" });
  await admin.apply({
    name: "lost",
    description: "Hangs up",
    endpoint: tool.endpoint("lost", (_, to) => void to.destroy()),
  });
  const keys = await keysOf(home);
  const queued = await clerk.client.dispatch({ capability: "desk" });
  expect(await reasonOf(clerk.client.getSignedReceipt(queued))).toBe("invalid_request");
  await queued.cancel();
  const cancelled = await verifyReceipt(await clerk.client.getSignedReceipt(queued), {
    keys,
    params: {},
    result: null,
  });
  expect(cancelled.claims).toMatchObject({ status: "cancelled", may_have_run: false });
  await clerk.invoke({ capability: "lost", request_id: "r2" });
  expect(decodeJwt(await clerk.client.getSignedReceipt("r2"))).toMatchObject({ status: "unknown", may_have_run: true });
});

test("the hashes are of what each reader is shown", async () => {
  const schema = {
    type: "object",
    properties: { mobile: { type: "string" }, pin: { type: "string", writeOnly: true } },
  };
  const { admin, clerk, agent } = await echoing(home, { input_schema: schema, output_schema: schema });
  await admin.apply({ policy: { masks: [{ capability: "echo", detect: ["cn_mobile"], except_roles: ["hr"] }] } });
  const keys = await keysOf(home);
  const params = { mobile: MOBILE, pin: "4711" };
  const exempt = await agent("hr", { scopes: ["*"], roles: ["hr"] });
  const [masked, whole] = await Promise.all(
    [clerk, exempt].map(({ client }) => client.invoke({ capability: "echo", params })),
  );
  await verifyReceipt(await exempt.client.getSignedReceipt(whole), { keys, result: params });
  for (const { client } of [clerk, admin]) {
    const call = { case: "callId", value: masked.callId } as const;
    const { receipt, detail } = await client.rpc.invoke.getCall({ call, withDetail: true });
    const shown = { params: JSON.parse(detail?.paramsJson ?? ""), result: JSON.parse(receipt?.contentJson ?? "") };
    expect(JSON.stringify(shown)).not.toContain(MOBILE);
    const { claims } = await verifyReceipt(await client.getSignedReceipt({ callId: masked.callId }), {
      keys,
      ...shown,
    });
    expect(claims.masked).toEqual([{ kind: "cn_mobile", count: 2 }]);
  }
});

test("an erased receipt has no hashes, and so confirms no value", async () => {
  const { admin, clerk } = await echoing(home);
  const call = await clerk.client.invoke({ capability: "echo", subject: "customer-81", params: { id: ID } });
  await admin.client.erase({ subject: "customer-81", confirm: true });
  const [signed, keys] = await Promise.all([clerk.client.getSignedReceipt(call), keysOf(home)]);
  const { claims } = await verifyReceipt(signed, { keys });
  expect(claims).toMatchObject({ status: "success", payload_erased: true });
  expect(JSON.stringify(claims)).not.toMatch(/sha256|customer-81/);
  await expect(verifyReceipt(signed, { keys, result: null })).rejects.toThrow("erased");
});

test("`reach verify` needs only files, and says what is wrong", async () => {
  const { clerk } = await echoing(home);
  await clerk.client.invoke({ capability: "echo", requestId: "r1", params: { id: ID } });
  const save = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const { stdout: signed } = await clerk.cli("calls", "sign", "r1");
  const file = save("receipt.jws", `\ufeff${signed.replace(/.{76}/g, "$&\r\n")}`);
  const keys = save("keys.json", JSON.stringify(await keysOf(home)));
  const user = newUser();
  // Its address is that of a server with other keys, so asking it would fail.
  const verify = (...args: string[]) => user.as({ REACH_URL: abroad.url })("verify", ...args, "--keys", keys);
  const [right, wrong, notOne, online] = await Promise.all([
    verify(file, "--result", `@${save("result.json", `{\n  "id": ${ID}\n}\n`)}`),
    verify(file, "--params", `{"id":${ID + 1n}}`),
    verify(keys),
    clerk.cli("verify", signed.trim(), "--json"),
  ]);
  rmSync(user.home, { recursive: true });
  expect(right).toMatchObject({ code: 0, stdout: expect.stringMatching(/params .*not checked.*\nresult .*matches/) });
  expect(wrong).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("not of the given params") });
  expect(notOne).toMatchObject({ code: 1, stderr: expect.stringContaining("does not hold one signed receipt") });
  expect(JSON.parse(online.stdout)).toEqual(decodeJwt(signed.trim()));
});

test("a federated call carries the peer's receipt, with no hash of what a mask hides", async () => {
  const [ours, theirs, link] = await Promise.all([newTenant(home), echoing(abroad), startTcpProxy(abroad.port)]);
  await federate(theirs, ours, ["echo"], { url: `http://127.0.0.1:${link.port}` });
  const { client } = await ours.agent("traveller", { scopes: ["external:*"] });
  const params = { id: ID, mobile: MOBILE };
  const call = await client.invoke({ capability: "external:echo", params });
  const [keys, peerKeys] = await Promise.all([keysOf(home), keysOf(abroad)]);

  const signed = await client.getSignedReceipt(call);
  const { claims, peerClaims } = await verifyReceipt(signed, { keys, peerKeys });
  expect(claims.peer).toBe("skyways");
  expect(peerClaims).toMatchObject({
    request_id: call.callId,
    tool_id: "echo",
    caller: "peer:acme",
    status: "success",
  });
  expect(JSON.stringify(peerClaims)).not.toMatch(new RegExp(`${theirs.name}|boss|provider`));
  await verifyReceipt(claims.peer_receipt as string, { keys: peerKeys, params, result: params });
  await expect(verifyReceipt(signed, { keys, peerKeys: keys })).rejects.toMatchObject(INVALID);

  await ours.admin.apply({ policy: { masks: [{ capability: "external:*", detect: ["cn_mobile"] }] } });
  const masked = await verifyReceipt(await client.getSignedReceipt(call), { keys, peerKeys });
  expect(Object.keys(masked.peerClaims ?? {}).filter((claim) => claim.endsWith("sha256"))).toEqual([]);

  await link.stop();
  const alone = await verifyReceipt(await client.getSignedReceipt(call), { keys });
  expect(alone.claims).toMatchObject({ status: "success", peer_receipt_missing: expect.any(String) });
});

test("receipts outlast rotations, but not a leak, and an ended key verifies no statement", async () => {
  const { clerk } = await echoing(home);
  const call = await clerk.client.invoke({ capability: "echo" });
  const { admin } = home.operator.client.rpc;
  const signed: string[] = [];
  async function signAndRotate(overlap: { seconds?: bigint; nanos?: number }, withdraw: number[] = []): Promise<void> {
    signed.push(await clerk.client.getSignedReceipt(call));
    const [{ kid }] = (await admin.rotateKeys({ purposes: ["signing"], overlap, withdraw })).keys;
    await expect.poll(async () => (await keysOf(home, "jwks")).keys).toMatchObject([{ kid }]);
  }
  async function trusted(): Promise<boolean[]> {
    const keys = await keysOf(home);
    return Promise.all(signed.map(async (one) => (await reasonOf(verifyReceipt(one, { keys }))) === "allowed"));
  }
  const BRIEFLY = { nanos: 20_000_000 };
  for (const _ of [1, 2, 3]) await signAndRotate(BRIEFLY);
  await home.restart();
  expect(new Set(signed.map((one) => decodeProtectedHeader(one).kid)).size).toBe(3);
  expect(await trusted()).toEqual([true, true, true]);
  await expect(jwtVerify(signed[2], createLocalJWKSet(await keysOf(home, "jwks")))).rejects.toThrow(
    "no applicable key",
  );

  // The third key has ended, but its secret was still stored.
  await signAndRotate({ seconds: 0n });
  expect(await trusted()).toEqual([true, true, false, false]);
  await signAndRotate(BRIEFLY, [2]);
  expect(await trusted()).toEqual([true, false, false, false, true]);
  const listed = (await admin.listKeys({})).keys.filter(({ purpose }) => purpose === "signing");
  expect(listed.map(({ version, state }) => `${version} ${state}`)).toEqual(["6 current", "5 retired", "1 retired"]);
  expect((await admin.listAudit({ subject: "signing" })).rows).toContainEqual(
    expect.objectContaining({ action: "key.withdraw", basis: "versions 4, 3" }),
  );
  expect(await reasonOf(admin.rotateKeys({ withdraw: [6] }))).toBe("invalid_request");
});
