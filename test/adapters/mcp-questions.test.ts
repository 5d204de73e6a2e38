import type { Client } from "@modelcontextprotocol/client";
import { McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { type OpenCall, OpenCalls } from "../../src/adapters/mcp/open-calls.js";
import { closeAll, type Loose, serveMcp } from "../ecosystem/support.js";
import { call, content, openAdapters, start } from "./support.js";

const adapter = openAdapters();
const store = new InMemoryTaskStore();
afterAll(() => closeAll().then(() => store.close()));

const url = await serveMcp(() => {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 10 });
  const server = new McpServer({ name: "jobs", version: "1" }, { extensions: [tasks] });
  server.registerTool("job", {}, async (context) => {
    const created = await tasks.create(context);
    const task = store.handle(created.taskId);
    const params = { message: "Seat?", requestedSchema: { type: "object", properties: { seat: { type: "string" } } } };
    task.requireInput({ seat: { method: "elicitation/create", params } } as Loose).then(
      ({ seat }: Loose) => task.complete({ content: [], structuredContent: seat.content }),
      () => {},
    );
    return created as Loose;
  });
  return server;
});
const endpoint = { type: "mcp", url, tool: "job" } as const;

test("a task is followed through its question to its result, or is cancelled", async () => {
  const answer = { action: "accept", content: { seat: "1A" } } as const;
  const resumedOf = async () => {
    const { asks }: Loose = await call(adapter, endpoint, {});
    expect(asks.question).toMatchObject({ message: "Seat?", name: "seat" });
    return { resumed: { state: asks.state, answer, number: 1 } };
  };
  expect(content(await call(adapter, endpoint, {}, await resumedOf()))).toEqual({ seat: "1A" });
  const attempt = start(adapter, endpoint, {}, await resumedOf());
  attempt.cancel();
  expect(await attempt.outcome).toEqual({ kind: "cancelled" });
});

test("a question that names no call goes to the call that asked it or to none, whatever else is open", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("open", "ask", "end", "abort"), fc.nat(3)), {
    minLength: 20,
    maxLength: 40,
  });
  let placed = 0;
  const property = fc.asyncProperty(steps, async (script) => {
    const client = {} as Client;
    const calls = new OpenCalls(client);
    const open = new Map<number, OpenCall & { waits: number; name: string }>();
    const wrong: string[] = [];
    for (const [at, [step, slot]] of script.entries()) {
      const known = open.get(slot);
      if (!known && step === "open") {
        const name = `call ${at}`;
        const ask = async ({ message }: Loose) => {
          if (message === name) placed++;
          else wrong.push(`${name} got the question of ${message}`);
          return { action: "decline" } as const;
        };
        const added = { name, waits: 0, ask };
        open.set(slot, added);
        calls.add(added);
      } else if (known && step === "ask") {
        const request = { id: at, method: "elicitation/create", params: { message: known.name } };
        const answered = () => known.waits--;
        known.waits++;
        const context = { mcpReq: { signal: new AbortController().signal } };
        client.fallbackRequestHandler?.(request as Loose, context as Loose).then(answered, answered);
      } else if (known && (step === "abort" || (step === "end" && known.waits === 0))) {
        open.delete(slot);
        calls.remove(known, step === "end");
      }
      await new Promise(setImmediate);
    }
    expect(wrong).toEqual([]);
  });
  await fc.assert(property, { seed: 18, numRuns: 200 });
  expect(placed).toBeGreaterThan(50);
});
