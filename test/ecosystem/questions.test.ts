import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { latch } from "../support/tool.js";
import { federate, newTenant } from "../trust/support.js";
import { callTool, closeAll, connectMcp, type Jobs, type Loose, newClient, provideJobs, REVISIONS } from "./support.js";

let reach: TestReach;
let caller: Agent;
const jobs: Jobs = new Map();
const providers: { close(): Promise<void> }[] = [];
const SEAT = { message: "Which seat?", schema: { seat: "string" } };
/** A question that comes before the call has become a task is put to the client directly. */
const taskStarted = latch();

beforeAll(async () => {
  reach = await startReach();
  caller = await reach.agent("traveller", { scopes: ["*"], hosts: ["127.0.0.1"] });
  const { client } = await reach.agent("desk", { provide: ["desk.*"] });
  async function askAll({ params, ask }: Loose) {
    if (params.inTask) await taskStarted.opened;
    const answers = await Promise.all(params.questions.map((question: object) => ask(question)));
    return { said: answers.map(({ action, content }) => content ?? action) };
  }
  providers.push(
    await client.provide({ name: "desk.ask", description: "Ask" }, askAll),
    await provideJobs(reach, jobs),
  );
});
afterAll(async () => {
  await closeAll();
  await Promise.all(providers.map((provider) => provider.close()));
  await reach.stop();
  expect(reach.output()).not.toContain('"level":"error"');
});

async function connectWithTasks() {
  const tasks = new TasksClientExtension();
  const client = newClient(REVISIONS[0], { extensions: [tasks], capabilities: { elicitation: {} } });
  const requestInit = { headers: { authorization: `Bearer ${caller.token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${reach.url}/mcp`), { requestInit }));
  const start = async (name: string, args: object) =>
    ((await tasks.callTool({ name, arguments: { ...args } })) as Loose).task;
  return { tasks, start };
}

describe.concurrent("questions and tasks", () => {
  test.for(REVISIONS)("a client of %s with no elicitation has its model answer", async (revision, { expect }) => {
    const client = await connectMcp(`${reach.url}/mcp`, caller.token, revision);
    const { structuredContent: asked, isError } = await callTool(client, "desk__ask", { questions: [SEAT] });
    expect([isError, asked.question.message]).toEqual([undefined, "Which seat?"]);
    expect(asked.next).toContain("reach_invoke");
    const answer = { question_id: asked.question.id, action: "accept", content: { seat: "1A" } };
    const result = await callTool(client, "reach_invoke", { request_id: asked.request_id, answer });
    expect(result.structuredContent.content).toEqual({ said: [{ seat: "1A" }] });
  });

  test.for([
    [{ message: "Open it", url: "javascript:alert(1)" }, "url must be http"],
    [{ message: "Seat?", schema: { seat: "strnig" } }, "schema.seat must be a type"],
    [{ message: "x".repeat(40_000) }, "is over 32768 bytes"],
  ] as const)("a question that cannot be shown is an error in its handler: %#", async ([question, why], { expect }) => {
    const { body } = await caller.invoke({ capability: "desk.ask", params: { questions: [question] } });
    expect(body.error.message).toContain(why);
  });

  test("a long call is a task, which shows progress and its result, to its caller alone", async ({ expect }) => {
    const { tasks, start } = await connectWithTasks();
    const [{ taskId }, other] = await Promise.all(["long", "unwanted"].map((job) => start("shop__job", { job })));
    await expect.poll(() => tasks.get(taskId)).toMatchObject({ status: "working", statusMessage: "halfway" });
    jobs.get("long")?.finish();
    const done = await tasks.waitFor(taskId, { pollIntervalMs: 20 });
    expect(done).toMatchObject({ status: "completed", result: { content: [{ text: "finished" }] } });
    await tasks.cancel(other.taskId);
    expect((await tasks.waitFor(other.taskId, { pollIntervalMs: 20 })).status).toBe("cancelled");

    const _meta = {
      "io.modelcontextprotocol/protocolVersion": REVISIONS[0],
      "io.modelcontextprotocol/clientCapabilities": { extensions: { "io.modelcontextprotocol/tasks": {} } },
    };
    const headers = { "mcp-protocol-version": REVISIONS[0], "mcp-method": "tasks/get", "mcp-name": taskId };
    const get = { jsonrpc: "2.0", id: 1, method: "tasks/get", params: { taskId, _meta } };
    expect((await caller.post("/mcp", get, headers)).body.result.status).toBe("completed");
    expect((await reach.operator.post("/mcp", get, headers)).body.error.code).toBe(-32602);
  });

  test("a task's questions are answered by tasks/update", async ({ expect }) => {
    const { tasks, start } = await connectWithTasks();
    const params = { questions: [SEAT, "Sure?"], inTask: true };
    const { taskId } = await start("reach_invoke", { capability: "desk.ask", params, timeout_ms: 0 });
    taskStarted.open();
    const responses: Loose = { "1.1": { action: "accept", content: { seat: "2B" } }, "1.2": { action: "decline" } };
    const onUpdate = async ({ inputRequests = {} }: Loose) => {
      for (const key of Object.keys(inputRequests)) await tasks.update(taskId, { [key]: responses[key] });
    };
    const { result }: Loose = await tasks.waitFor(taskId, { pollIntervalMs: 20, onUpdate });
    expect(result.structuredContent.content).toEqual({ said: [{ seat: "2B" }, "decline"] });
  });

  test("over A2A a task needs input, and a resent answer is not taken for the next", async ({ expect }) => {
    async function send(messageId: string, part: object, more: object) {
      const params = { message: { messageId, role: "ROLE_USER", parts: [part], ...more } };
      const { body } = await caller.post("/a2a", { jsonrpc: "2.0", id: 1, method: "SendMessage", params });
      return body.result?.task ?? body.error;
    }
    const first = await send("m1", { data: { questions: [SEAT, "Sure?"] } }, { metadata: { skill: "desk.ask" } });
    expect(first.status).toMatchObject({
      state: "TASK_STATE_INPUT_REQUIRED",
      message: { parts: [{ text: "Which seat?" }, {}] },
    });
    const task = { taskId: first.id };
    for (const _ of [1, 2]) expect((await send("m2", { text: "yes" }, task)).metadata.question.message).toBe("Sure?");
    expect((await send("m3", { text: "rather not" }, task)).code).toBe(-32602);
    expect((await send("m4", { text: "No." }, task)).artifacts[0].parts[0].data).toEqual({
      said: [{ seat: "yes" }, "decline"],
    });
    expect((await send("m5", { text: "yes" }, task)).message).toContain("needs no input");
  });

  test("a provider that asks a peer's call gets `cancel` at once", async ({ expect }) => {
    const [from, to] = [await newTenant(reach), await newTenant(reach)];
    const declaration = { name: "visa.apply", description: "Apply for a visa" };
    providers.push(await from.admin.client.provide(declaration, async ({ ask }) => (await ask("Sure?")).action));
    await federate(from, to, ["visa.*"]);
    const applied = async () => (await to.admin.invoke({ capability: "external:visa.apply" })).body.content;
    await expect.poll(applied).toBe("cancel");
  });

  test("the command prints a question and how to answer it", async ({ expect }) => {
    const asked = await caller.cli("invoke", "-c", "desk.ask", "--params", JSON.stringify({ questions: [SEAT] }));
    expect([asked.code, asked.stderr]).toEqual([5, expect.stringContaining("Which seat?")]);
    const [, callId = "", questionId = ""] = /reach answer (\S+) (\S+)/.exec(asked.stderr) ?? [];
    expect((await caller.cli("answer", callId, questionId, "-p", "seat=3C")).code).toBe(0);
    expect((await caller.client.wait({ callId })).content).toEqual({ said: [{ seat: "3C" }] });
  });
});
