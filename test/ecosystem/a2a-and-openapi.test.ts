import { SendMessageRequest, Task, TaskState } from "@a2a-js/sdk";
import { type Client, ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { validate } from "@readme/openapi-parser";
import express from "express";
import { middleware } from "express-openapi-validator";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { closeAll, type Jobs, LONG, type Loose, provideJobs, serve } from "./support.js";

let reach: TestReach;
let tool: TestTool;
let caller: Agent;
let client: Client;
let worker: { close(): Promise<void> };
const jobs: Jobs = new Map();

function connect({ token }: Agent): Promise<Client> {
  const fetchImpl: typeof fetch = (url, init) =>
    fetch(url, { ...init, headers: { ...init?.headers, authorization: `Bearer ${token}` } });
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(reach.url);
}

beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
  await reach.operator.apply([
    {
      name: "shop.track",
      description: "Track a parcel by its waybill",
      example_queries: ["where is my parcel"],
      input_schema: { waybill_id: "string" },
      endpoint: tool.endpoint("track"),
    },
    { name: "shop.echo", description: "Repeat", endpoint: tool.endpoint("echo") },
    { name: "shop.refund", description: "Refund", requires_ticket: true, endpoint: tool.endpoint("refund") },
    { name: "shop.fail", description: "Fail", endpoint: tool.endpoint("fail", (_, out) => out.writeHead(400).end()) },
    { name: "payroll.export", description: "Export salaries", endpoint: tool.endpoint("payroll") },
  ]);
  caller = await reach.agent("helpdesk", { scopes: ["shop.*"] });
  client = await connect(caller);
  worker = await provideJobs(reach, jobs);
});
afterAll(async () => {
  await closeAll();
  await worker.close();
  await Promise.all([reach.stop(), tool.stop()]);
  expect(reach.output()).not.toContain('"level":"error"');
});

describe("A2A", () => {
  const request = (messageId: string, parts: object[], more: object = {}, configuration?: object) =>
    SendMessageRequest.fromJSON({ message: { messageId, role: "ROLE_USER", parts, ...more }, configuration });
  const job = (id: string, configuration?: object) =>
    request(id, [{ data: { job: id } }], { metadata: { skill: "shop.job" } }, configuration);
  const send = async (message: SendMessageRequest): Promise<Loose> =>
    Task.toJSON((await client.sendMessage(message)) as Task);
  const byId = (id: string): Loose => ({ id, tenant: "" });

  test("the card names no capability without a token, and with one only those that it may call", async () => {
    expect(await (await fetch(`${reach.url}/.well-known/agent-card.json`)).text()).not.toMatch(/shop|payroll/);
    const skills = (await client.getAgentCard()).skills.map(({ id }) => id);
    expect(skills).toContain("shop.track");
    expect(skills).not.toContain("payroll.export");
    expect((await reach.as("wrong").post("/a2a", {})).status).toBe(401);
  });

  test("a message is a call, a resend runs nothing, and the task is its caller's alone", async () => {
    const message = request("m1", [{ text: "where is my parcel" }, { data: { waybill_id: "W1" } }], { contextId: "c" });
    const task = await send(message);
    expect(task).toMatchObject({
      contextId: "c",
      status: { state: "TASK_STATE_COMPLETED" },
      artifacts: [{ parts: [{ data: { waybill_id: "W1" } }] }],
    });
    expect((await send(message)).id).toBe(task.id);
    expect(tool.received("track")).toHaveLength(1);
    expect((await caller.get("/v1/calls/m1")).body).toMatchObject({ call_id: task.id, session_id: "c" });
    const { tasks } = await client.listTasks({ tenant: "", contextId: "c", pageToken: "", status: 0 } as Loose);
    expect(tasks.map(({ id }) => id)).toEqual([task.id]);
    await expect(client.cancelTask(byId(task.id))).rejects.toThrow("has ended");
    await expect((await connect(await reach.agent("other"))).getTask(byId(task.id))).rejects.toThrow("no call");
  });

  test("a refusal is a rejected task that says what to send, and an approval fits the resend", async () => {
    const { status } = await send(request("m2", [{ text: "where is my parcel" }]));
    expect(status.state).toBe("TASK_STATE_REJECTED");
    expect(status.message.parts[1].data.error.fields[0].field).toBe("waybill_id");
    const asked = await send(
      request("m3", [{ data: {} }], { metadata: { skill: "shop.refund", wait_for_approval: false } }),
    );
    const ticket = asked.status.message.parts[1].data.error.approval_id;
    await reach.operator.client.rpc.admin.decideApproval({ id: ticket, grant: true });
    const again = { contextId: asked.contextId, metadata: { skill: "shop.refund", ticket } };
    expect((await send(request("m4", [{ data: {} }], again))).status.state).toBe("TASK_STATE_COMPLETED");
    await expect(send(request("m5", [{ raw: "AAAA" }]))).rejects.toThrow("one data part");
  });

  test("a task that needs approval waits for it by default", async () => {
    const states: TaskState[] = [];
    for await (const { payload } of client.sendMessageStream(
      request("w1", [{ data: {} }], { metadata: { skill: "shop.refund" } }),
    )) {
      const { status, metadata } = (payload as Loose).value;
      if (status) states.push(status.state);
      if (payload?.$case === "task")
        await reach.operator.client.rpc.admin.decideApproval({ id: metadata.approval_id, grant: true });
    }
    expect([states[0], states.at(-1)]).toEqual([TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_COMPLETED]);
  });

  test("a stream gives the task, its progress, its result and its end", async () => {
    const events: Loose[] = [];
    for await (const { payload } of client.sendMessageStream(job("streamed"))) {
      events.push(payload);
      if (JSON.stringify(payload).includes("halfway")) jobs.get("streamed")?.finish();
    }
    expect(events[0].$case).toBe("task");
    expect(events.at(-2).value.artifact.parts[0].content.value).toBe("finished");
    expect(events.at(-1).value.status.state).toBe(TaskState.TASK_STATE_COMPLETED);
  });

  test("a task can be followed again, and cancelled", async () => {
    const { id } = await send(job("cancelled", { returnImmediately: true }));
    await expect.poll(() => jobs.has("cancelled")).toBe(true);
    let last: Loose;
    for await (const { payload } of client.resubscribeTask(byId(id))) {
      if (!last) await client.cancelTask(byId(id));
      last = payload;
    }
    expect(last.value.status.state).toBe(TaskState.TASK_STATE_CANCELED);
    await expect(client.resubscribeTask(byId("nothing")).next()).rejects.toThrow("no call");
  });

  test("a stream ends when its token is revoked", async () => {
    const leaver = await connect(await reach.agent("leaver", { scopes: ["shop.*"] }));
    let revoked: unknown;
    for await (const _ of leaver.sendMessageStream(job("revoked"))) {
      revoked ??= await reach.operator.cli("token", "revoke", "--agent", "leaver");
    }
    expect(revoked).toMatchObject({ code: 0 });
    jobs.get("revoked")?.finish();
  });

  test.each([
    ["SendMessage", "ROLE_USER", ""],
    ["message/send", "user", '"kind":"data",'],
  ])("long numbers are unchanged in %s", async (method, role, kind) => {
    const data = `"data":{"id":${LONG}}`;
    const message = `{"messageId":"${method}","role":"${role}","parts":[{${kind}${data}}],"metadata":{"skill":"shop.echo"}}`;
    const answer = await caller.post(
      "/a2a",
      `{"jsonrpc":"2.0","id":1,"method":"${method}","params":{"message":${message}}}`,
    );
    expect(answer.text).toContain(data);
    expect(tool.received("echo").at(-1)?.text).toBe(`{"id":${LONG}}`);
  });
});

describe("/openapi.json", () => {
  const document = async (): Promise<Loose> => (await fetch(`${reach.url}/openapi.json`)).json();

  test("is a valid document", async () => {
    expect(await validate(await document())).toMatchObject({ valid: true });
  });

  test("holds for real requests and answers, and lists every field of a receipt", async () => {
    const apiSpec = { ...(await document()), servers: [{ url: "/" }] };
    const receiptKeys = Object.keys(apiSpec.components.schemas.Receipt.properties);
    const app = express().use(express.json(), middleware({ apiSpec, validateResponses: true }));
    app.use(async ({ method, originalUrl, body }, response) => {
      const answer = await (method === "GET" ? caller.get(originalUrl) : caller.post(originalUrl, body));
      response.status(answer.status).json(answer.body);
    });
    const url = await serve(app);
    const track = { intent: "where is my parcel", params: { waybill_id: "W2" } };
    const exchanges: [path: string, body: object | undefined, status: number][] = [
      ["/v1/route", { ...track, limit: 2 }, 200],
      ["/v1/invoke", { ...track, prefer: "cost", expires_in: "2h", session_id: "s" }, 200],
      ["/v1/invoke", { capability: "shop.job", params: { job: "rest" }, request_id: "o1", timeout_ms: 300 }, 202],
      ["/v1/invoke", { preferred_tool: "shop.fail" }, 424],
      ["/v1/invoke", { intent: track.intent }, 400],
      ["/v1/invoke", { capability: "shop.trak" }, 404],
      ["/v1/invoke", { capability: "shop.refund" }, 403],
      ["/v1/dispatch", track, 202],
      ["/v1/calls/o1?timeout_ms=1", undefined, 200],
      ["/v1/calls/o1/cancel", {}, 200],
      ["/v1/calls/none", undefined, 404],
      ["/v1/capabilities?page_size=3", undefined, 200],
      ["/v1/callback", { status: "success", content: 1 }, 401],
    ];
    for (const [path, body, status] of exchanges) {
      const headers = { authorization: "Bearer x", "content-type": "application/json" };
      const answer = await fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
      const text = await answer.text();
      expect(answer.status, `${path}: ${text}`).toBe(status);
      // The validator's own refusals are web pages.
      const { cancel: _, ...json } = JSON.parse(text);
      if (json.call_id) expect(receiptKeys).toEqual(expect.arrayContaining(Object.keys(json)));
    }
  });
});
