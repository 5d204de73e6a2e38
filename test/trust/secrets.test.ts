import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { take, useStage } from "../support/cast.js";

const stage = useStage();
const secret = { type: "string", writeOnly: true };
const onDisk = (text: string) =>
  readdirSync(stage.reach.dataDir, { withFileTypes: true }).some(
    (file) => file.isFile() && readFileSync(join(file.parentPath, file.name)).includes(text),
  );
const adminReads = async (method: string, body: object) =>
  (await stage.reach.operator.post(`/reach.v1.${method}`, body)).text;

test("a secret that is misspelt, misplaced or repeated in the intent is never shown, and does not stay", async () => {
  const { capability, caller, endpoint } = await stage.cast();
  const card = { type: "object", properties: { pin: secret, bank: { type: "string" } } };
  const properties = { pin: secret, card, voucher: { type: "string", pattern: "^hush-[a-z0-9-]+$" } };
  const declared = { effect: "read", input_schema: { type: "object", properties } };
  const received = await endpoint(() => "done", declared);
  const pin = `hush-${randomUUID()}`;
  const intent = `open the safe with ${pin}`;
  const sends = [
    { PIN: pin },
    { passcode: pin },
    { pin },
    ...["pim", "cardPin", "user_pin_code"].map((key) => ({ card: { [key]: pin, shipping: "kept" } })),
  ];
  const shown: string[] = [];
  for (const params of sends) {
    const { call_id: callId, status } = (await caller.invoke({ capability, intent, params })).body;
    expect(status).toBe("success");
    shown.push(await adminReads("InvokeService/GetCall", { callId, withDetail: true }));
  }
  expect(received().at(-1)?.text).toContain(pin);
  expect(shown.at(-1)).toMatch(/open the safe with \[redacted\].*kept/);

  const refusalOf = async (request: object) =>
    (await caller.invoke({ intent, params: { PIN: pin }, ...request })).body.error.reason;
  expect(await refusalOf({ capability: "no.such.thing" })).toBe("no_match");
  await endpoint(undefined, { effect: "write", input_schema: { ...declared.input_schema, required: ["voucher"] } });
  expect(await refusalOf({ capability })).toBe("invalid_params");
  expect(await refusalOf({ intent: `do some work ${pin}` })).toMatch(/ambiguous|no_match/);
  await endpoint(undefined, { ...declared, requires_ticket: true });
  expect(await refusalOf({ capability })).toBe("ticket_required");
  shown.push(await adminReads("InvokeService/ListRefusals", {}), await adminReads("AdminService/ListApprovals", {}));

  expect(shown.at(-1)).toContain("open the safe with [redacted]");
  expect(shown.join() + stage.reach.output()).not.toContain(pin);
  await expect.poll(() => onDisk(pin), { interval: 250 }).toBe(false);
  expect(onDisk("open the safe")).toBe(true);
});

test("only its caller sees a result's writeOnly field, even when the schema has changed", async () => {
  const { capability, caller, endpoint } = await stage.cast();
  const { operator } = stage.reach;
  const result = { name: "ci", keys: [{ key: `key-${randomUUID()}` }] };
  const keys = { type: "array", items: { type: "object", properties: { key: secret } } };
  await endpoint(() => result, { output_schema: { type: "object", properties: { keys } } });
  const { cursor } = (
    await operator.client.rpc.callback.watchReceipts({ wholeTenant: true })[Symbol.asyncIterator]().next()
  ).value;
  const { call_id: callId, content } = (await caller.invoke({ capability, request_id: "issue" })).body;
  expect(content).toEqual(result);

  const masked = { name: "ci", keys: [{ key: "[redacted]" }] };
  expect((await operator.client.getCall({ callId })).content).toEqual(masked);
  expect((await operator.client.cancel({ callId })).receipt.content).toEqual(masked);
  expect(await take(operator.client.watchReceipts({ wholeTenant: true, cursor }), 1)).toMatchObject([
    { content: masked },
  ]);
  const task = await operator.post("/a2a", { jsonrpc: "2.0", id: 1, method: "GetTask", params: { id: callId } });
  expect(task.body.result.artifacts[0].parts).toEqual([{ data: masked }]);

  await endpoint(() => result);
  expect((await operator.client.getCall({ callId })).content).toBe("[redacted]");
  expect((await caller.get("/v1/calls/issue")).body.content).toEqual(result);
});

test("no text of a tool or a caller starts a line of a command's output, or steers the terminal", async () => {
  const { capability, caller, endpoint } = await stage.cast();
  const forged = "no\nFORGED\rFORGED\u2028FORGED\x1b[2J\x9b2J\u202e";
  const input_schema = { type: "object", properties: { fail: { type: "boolean" } } };
  await endpoint(
    ({ body }, response) => void response.writeHead(body.fail ? 400 : 200).end(JSON.stringify({ message: forged })),
    { description: "Fails\nFORGED", effect: "read", input_schema },
  );
  const params = (fail: boolean) => JSON.stringify({ fail, [forged]: 1 });
  const failed = await caller.cli(
    "invoke",
    forged,
    "-c",
    capability,
    "--params",
    params(true),
    "--request-id",
    "forged",
  );
  expect(failed.stderr).toContain("400 Bad Request: no\\nFORGED");
  const others = await Promise.all([
    caller.cli("invoke", "-c", capability, "--params", params(false)),
    caller.cli("calls", "show", "forged"),
    caller.cli("calls"),
    caller.cli("route", "-c", capability),
  ]);
  for (const { stdout, stderr } of [failed, ...others]) {
    expect(stdout + stderr).not.toMatch(/^FORGED|(?!\n)[\p{Cc}\u2028\u202e]/mu);
  }
  expect(others.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
});
