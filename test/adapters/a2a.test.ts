import { createServer } from "node:http";
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { describe, expect, test } from "vitest";
import type { Answer } from "../../src/base/question.js";
import type { A2aEndpoint } from "../../src/declarations/types.js";
import { freePort } from "../support/ports.js";
import { adapterContract } from "./contract.js";
import { inward, outward } from "./programs/mcp-tools.mjs";
import { call, content, listen, openAdapters, serve, start } from "./support.js";

let arrivals = 0;
const running = new Map<string, (state: string, text?: string) => void>();
const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage, task }, bus) {
    const [text, data] = userMessage.parts.map((part) => part.content?.value);
    const say = (it: string) => ({ messageId: "m", role: "ROLE_AGENT", parts: [{ text: it }] });
    const status = (state: string, it?: string) => {
      const update = { taskId, contextId, status: { state: `TASK_STATE_${state}`, message: it && say(it) } };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update)));
    };
    const artifact = (...parts: object[]) => {
      const update = { taskId, contextId, artifact: { artifactId: "a", parts } };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
      status("COMPLETED");
    };
    if (task) {
      bus.publish(AgentEvent.task(task));
      return artifact({ text: `converted to ${text}` });
    }
    if (!data) return bus.publish(AgentEvent.message(Message.fromJSON(say(`heard ${text}`))));
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } })));
    if (data.do === "echo") return artifact({ data });
    if (data.do === "parts") return artifact(...data.parts);
    if (data.do === "large") return artifact({ text: "x".repeat(100_000) });
    if (data.do === "fail") return status("FAILED", "ledger closed");
    if (data.do === "ask") return status("INPUT_REQUIRED", "which currency?");
    status("WORKING", "counting");
    await new Promise<void>((resolve) => {
      running.set(taskId, (...args) => resolve(status(...args)));
      arrivals++;
    });
  },
  async cancelTask(taskId, bus) {
    const update = TaskStatusUpdateEvent.fromJSON({ taskId, status: { state: "TASK_STATE_CANCELED" } });
    if (running.has(taskId)) running.get(taskId)?.("CANCELED");
    else bus.publish(AgentEvent.statusUpdate(update));
  },
};

const bindings = [
  { path: "/rpc/v1", binding: "JSONRPC", protocolVersion: "1.0" },
  { path: "/rest", binding: "HTTP+JSON", protocolVersion: "1.0" },
  { path: "/rpc/v1", binding: "JSONRPC", protocolVersion: "0.3" },
];
const supportedInterfaces = bindings.map((it) => ({ ...it, url: it.path, protocolBinding: it.binding }));
const card = AgentCard.fromJSON({ name: "clerk", capabilities: {}, supportedInterfaces });
const options = {
  requestHandler: new DefaultRequestHandler(card, new InMemoryTaskStore(), executor),
  userBuilder: UserBuilder.noAuthentication,
  legacyCompat: { enabled: true },
};
const agentPort = await listen(
  createServer(express().use("/rpc/v1", jsonRpcHandler(options)).use("/rest", restHandler(options))),
);

let failingPolls = 0;
const front = await serve(async (response, { method, url, headers, body }) => {
  if (body.includes('"drop"')) return response.destroy() && arrivals++;
  if (body.includes("GetTask") && failingPolls > 0) return response.destroy() && failingPolls--;
  const passed = { "content-type": "application/json", "a2a-version": `${headers["a2a-version"]}` };
  const init = { method, headers: passed, body: inward(`${body}`) || undefined };
  const answer = await fetch(`http://127.0.0.1:${agentPort}${url}`, init);
  response.writeHead(answer.status, { "content-type": "application/json" }).end(outward(await answer.text()));
});

const adapter = openAdapters();
const agent: A2aEndpoint = { type: "a2a", url: `${front.url}/rpc/v1` };

adapterContract("a2a", () => ({
  adapter,
  endpoint: () => agent,
  absent: async () => ({ type: "a2a", url: `http://127.0.0.1:${await freePort()}` }),
  arrivals: () => arrivals,
  onCancel: "cancelled",
  isRemote: true,
}));

describe.each(bindings)("over $binding $protocolVersion", ({ path, ...more }) => {
  const endpoint = { ...agent, url: front.url + path, ...more };

  test("an intent alone is a text, and a message answers it", async () => {
    expect(content(await call(adapter, endpoint, {}, { intent: "你好" }))).toBe("heard 你好");
    expect(front.last().headers["reach-agent"]).toBe("support-bot");
  });

  test("a task reports progress, and can be cancelled", async () => {
    const attempt = start(adapter, endpoint, { do: "hang" });
    await expect.poll(() => attempt.progress).toContainEqual({ message: "counting", remoteId: expect.any(String) });
    attempt.cancel();
    expect(await attempt.outcome).toEqual({ kind: "cancelled" });
  });
});

test("artifacts become the content", async () => {
  const given = async (...parts: { [key: string]: string }[]) =>
    content(await call(adapter, agent, { do: "parts", parts }));
  expect(await given({ text: "He" }, { text: "llo" })).toBe("Hello");
  const mixed = [{ text: "a map" }, { raw: "AP8=", mediaType: "image/png" }];
  expect(await given(...mixed)).toEqual({ parts: mixed });
});

test("an agent's question is asked, and the answer goes to the same task", async () => {
  async function answered(answer: Answer) {
    const outcome = await call(adapter, agent, { do: "ask" });
    const asks = outcome.kind === "accepted" ? outcome.asks : undefined;
    expect(asks?.question.message).toBe("which currency?");
    return call(adapter, agent, { do: "ask" }, { resumed: { state: `${asks?.state}`, answer, number: 1 } });
  }
  expect(content(await answered({ action: "accept", content: { text: "yen" } }))).toBe("converted to yen");
  expect(await answered({ action: "decline" })).toMatchObject({ kind: "failed", reason: "input_required" });
});

test("a task outlasts broken connections", async () => {
  const attempt = start(adapter, agent, { do: "hang" });
  await expect.poll(() => attempt.progress).toContainEqual({ message: "counting", remoteId: expect.any(String) });
  failingPolls = 2;
  await expect.poll(() => failingPolls).toBe(0);
  [...running.values()].at(-1)?.("COMPLETED", "42");
  expect(content(await attempt.outcome)).toBe("42");
});
