import { EventEmitter, on, once } from "node:events";
import { create } from "@bufbuild/protobuf";
import { Code } from "@connectrpc/connect";
import { expect, onTestFinished, test } from "vitest";
import { CallbackService, CheckSchema, type CompleteRequest, Outcome } from "../../gen/reach/v1/callback_pb.js";
import { Reason } from "../../gen/reach/v1/errors_pb.js";
import { type RegisterRequest, RegistryService } from "../../gen/reach/v1/registry_pb.js";
import { Connection, type Execute, type InstanceOptions, startInstance } from "../../src/sdk/index.js";
import { Arrivals } from "../../src/sdk/provider/arrivals.js";
import { createMemoryInbox } from "../../src/sdk/provider/inbox.js";
import { quiet, refusal, scriptedServer } from "./scripted-server.js";

async function instanceWith(execute: Execute, options: Partial<InstanceOptions> = {}) {
  const stream = new EventEmitter();
  const state = {
    leased: false,
    logged: [] as string[],
    failCompletes: 0,
    registered: [] as RegisterRequest[],
    results: [] as CompleteRequest[],
  };
  const { url } = await scriptedServer((router) => {
    router.service(RegistryService, {
      register(request) {
        if (request.declaration === "wrong") throw refusal(Reason.INVALID_DECLARATION, Code.InvalidArgument);
        state.leased = state.registered.push(request) > 0;
        return { heartbeatInterval: { nanos: 200e6 } };
      },
      heartbeat: () => ({ registered: state.leased }),
      deregister() {
        stream.emit("message");
        return {};
      },
    });
    router.service(CallbackService, {
      async *receive(_request, { signal }) {
        const messages = on(stream, "message", { signal });
        yield {};
        for await (const [message] of messages) {
          if (!message) throw refusal(Reason.NOT_FOUND, Code.NotFound);
          yield { message };
        }
      },
      complete(request) {
        if (state.failCompletes-- > 0) throw refusal(Reason.STORE_UNAVAILABLE);
        state.results.push(request);
        return { applied: true };
      },
    });
  });
  const instance = startInstance({
    connection: new Connection({ url, logger: { ...quiet, info: (line) => state.logged.push(line) } }),
    declaration: "v1",
    execute,
    ...options,
  });
  onTestFinished(() => instance.close({ graceMs: 0 }));
  await instance.ready;
  const send = (callId: string, more = {}) =>
    stream.emit("message", { case: "attempt", value: { callId, number: 1, remainingMs: 600_000, ...more } });
  const outcomes = () => state.results.map(({ callId, outcome }) => `${callId} ${Outcome[outcome]}`);
  return { instance, state, stream, send, outcomes };
}

const succeed: Execute = async () => ({ outcome: "success" });

test("an attempt runs once however often it is sent, and its result is resent until stored", async () => {
  const ran: string[] = [];
  const { send, state, outcomes } = await instanceWith(async ({ callId, number }) => {
    ran.push(`${callId}#${number}`);
    return { outcome: "success" };
  });
  state.failCompletes = 2;
  send("a");
  send("a");
  await expect.poll(outcomes).toEqual(["a SUCCESS"]);
  send("a");
  send("a", { number: 2 });
  await expect.poll(outcomes).toHaveLength(2);
  expect(ran).toEqual(["a#1", "a#2"]);
});

test("what is already cancelled, or is out of time before it has a slot, never starts", async () => {
  const ran: string[] = [];
  const gate = new EventEmitter();
  const { send, state, outcomes } = await instanceWith(
    async ({ callId }) => {
      ran.push(callId);
      await once(gate, "open");
      return { outcome: "success" };
    },
    { concurrency: 1 },
  );
  send("cancelled", { cancelled: true });
  await expect.poll(outcomes).toHaveLength(1);
  send("slow");
  send("starved", { remainingMs: 30 });
  await expect.poll(outcomes).toEqual(["cancelled CANCELLED", "starved NOT_STARTED"]);
  expect(state.results[1]?.retryable).toBe(true);
  gate.emit("open");
  await expect.poll(outcomes).toContain("slow SUCCESS");
  expect(ran).toEqual(["slow"]);
});

test("after a restart, a stored result is sent and a call with none is unknown; neither runs again", async () => {
  const inbox = createMemoryInbox();
  const entries = [
    { callId: "cut", attempt: 1 },
    { callId: "done", attempt: 1, result: { outcome: "success" as const } },
  ];
  for (const entry of entries) await inbox.begin(entry);
  const ran: string[] = [];
  const { send, outcomes } = await instanceWith(
    async ({ callId }) => {
      ran.push(callId);
      return { outcome: "success" };
    },
    {
      inbox: { ...inbox, unacknowledged: async () => entries },
    },
  );
  for (const callId of ["cut", "done", "new"]) send(callId);
  await expect.poll(() => outcomes().sort()).toEqual(["cut UNKNOWN", "done SUCCESS", "new SUCCESS"]);
  expect(ran).toEqual(["new"]);
});

test("a lost lease, told by heartbeat or by stream, brings back the last declaration that was accepted", async () => {
  const { instance, state, stream } = await instanceWith(succeed);
  await instance.update("v2", ["sick"]);
  await expect(instance.update("wrong")).rejects.toMatchObject({ reason: "invalid_declaration" });
  state.leased = false;
  // A loss that is told before the instance has the answer to this registration counts as the same loss.
  await expect.poll(() => state.logged.filter((line) => line.startsWith("Registered"))).toHaveLength(3);
  stream.emit("message");
  await expect.poll(() => state.registered).toHaveLength(4);
  const again = { instanceId: instance.id, declaration: "v2", unhealthy: ["sick"] };
  expect(state.registered.slice(2)).toMatchObject([again, again]);
});

test("work that is aborted by closing is unknown, never failed", async () => {
  let started = false;
  const { instance, send, state } = await instanceWith(async (_attempt, { signal }) => {
    started = true;
    await once(signal, "abort");
    throw signal.reason;
  });
  send("a");
  await expect.poll(() => started).toBe(true);
  await instance.close({ graceMs: 0 });
  expect(state.results.at(-1)).toMatchObject({ outcome: Outcome.UNKNOWN, error: { reason: "shutdown" } });
});

test("an instance says that an attempt never ran only if it can prove it, and then does not run it", async () => {
  const ran: string[] = [];
  const { send, stream, outcomes } = await instanceWith(async ({ callId }) => {
    ran.push(callId);
    return { outcome: "unknown" };
  });
  const ask = (callId: string, more = {}) =>
    stream.emit("message", { case: "check", value: { callId, attempt: 1, ownAttempt: true, age: {}, ...more } });
  send("arrived");
  await expect.poll(outcomes).toEqual(["arrived UNKNOWN"]);
  ask("arrived");
  ask("another's", { ownAttempt: false });
  ask("from before this run", { age: { seconds: 3600n } });
  ask("lost");
  send("lost");
  send("last");
  await expect.poll(() => outcomes().toSorted()).toEqual(["arrived UNKNOWN", "last UNKNOWN", "lost NEVER_RAN"]);
  expect(ran).toEqual(["arrived", "last"]);
});

test("an attempt that an instance may have forgotten is not taken for one that never came", () => {
  const arrivals = new Arrivals();
  const idOf = (at: number) => String(at).padStart(6, "0");
  const neverArrived = (at: number) =>
    arrivals.neverArrived(create(CheckSchema, { callId: idOf(at), attempt: 1, ownAttempt: true, age: {} }));
  const even = Array.from({ length: 45_000 }, (_, at) => 2 * at);
  for (const at of even) arrivals.add({ callId: idOf(at), attempt: 1 });
  expect(even.filter(neverArrived)).toEqual([]);
  expect([neverArrived(1), neverArrived(70_001)]).toEqual([false, true]);
});
