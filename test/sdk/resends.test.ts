import { once } from "node:events";
import { Code } from "@connectrpc/connect";
import { afterEach, expect, test, vi } from "vitest";
import { Reason } from "../../gen/reach/v1/errors_pb.js";
import { EventService } from "../../gen/reach/v1/event_pb.js";
import { CallStatus, type InvokeRequest, InvokeService } from "../../gen/reach/v1/invoke_pb.js";
import {
  AbortError,
  AcceptanceUnknownError,
  GapError,
  ReachClient,
  RefusedError,
  UnreachableError,
} from "../../src/sdk/index.js";
import { quiet, refusal, scriptedServer } from "./scripted-server.js";

afterEach(() => vi.useRealTimers());

/** Answers each send with the next step, and then with a success. */
async function invokeServer(...steps: (Reason | "cut" | "hang")[]) {
  const sent: InvokeRequest[] = [];
  const server = await scriptedServer((router) =>
    router.service(InvokeService, {
      async invoke(request, { signal }) {
        const step = steps[sent.push(request) - 1];
        if (step === "cut") server.cut();
        else if (step === "hang") await once(signal, "abort");
        else if (step !== undefined) throw refusal(step);
        return { receipt: { requestId: request.requestId, status: CallStatus.SUCCESS, contentJson: '"done"' } };
      },
      getCall: () => ({ receipt: { status: CallStatus.SUCCESS } }),
    }),
  );
  return { ...server, sent, reach: new ReachClient({ url: server.url, retryForMs: 60_000 }) };
}

test("one request id and payload are kept across every kind of resend", async () => {
  const { reach, sent } = await invokeServer(
    Reason.OVERLOADED,
    "cut",
    Reason.ACCEPTANCE_UNKNOWN,
    Reason.STORE_UNAVAILABLE,
  );
  const params = { n: 1 };
  const call = reach.invoke({ capability: "sms", params });
  params.n = 2;
  const { requestId, content } = await call;
  expect(content).toBe("done");
  expect(sent.map((each) => [each.requestId, each.paramsJson])).toEqual(Array(5).fill([requestId, '{"n":1}']));
});

test.each([Reason.RATE_LIMITED, Reason.NO_PROVIDER, Reason.INDEX_UNAVAILABLE])(
  "refusal %i is not resent",
  async (reason) => {
    const { reach, sent } = await invokeServer(reason);
    const error = await reach.invoke({ capability: "sms" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RefusedError);
    expect(sent.map(({ requestId }) => requestId)).toEqual([error.requestId]);
  },
);

test.each(["cut", Reason.ACCEPTANCE_UNKNOWN] as const)(
  "after a doubtful send (%s), a refusal is a doubt",
  async (first) => {
    const { reach } = await invokeServer(first, Reason.UNAUTHENTICATED);
    const error = await reach.invoke({ capability: "sms", requestId: "r1" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(AcceptanceUnknownError);
    expect(error).toMatchObject({ requestId: "r1", cause: { reason: "unauthenticated" } });
  },
);

test("a server that dies in mid-call is a doubt, and then the next call fails fast as never sent", async () => {
  const { url, server, sent, cut } = await invokeServer("hang");
  const reach = new ReachClient({ url, retryForMs: 400 });
  const call = reach.invoke({ capability: "sms" }).catch((thrown) => thrown);
  await expect.poll(() => sent.length).toBe(1);
  server.close();
  cut();
  expect(await call).toBeInstanceOf(AcceptanceUnknownError);

  // With an hour of resends allowed, only failing fast ends this call in time.
  Object.assign(reach.connection, { retryForMs: 3_600_000 });
  await expect(reach.invoke({ capability: "sms" })).rejects.toBeInstanceOf(UnreachableError);

  await once(server.listen(Number(new URL(url).port), "127.0.0.1"), "listening");
  await expect.poll(async () => (await reach.invoke({ capability: "sms" })).content).toBe("done");
});

test("an aborted wait still gives the request id", async () => {
  const { reach, sent } = await invokeServer("hang");
  const waiting = new AbortController();
  const call = reach.invoke({ capability: "sms", signal: waiting.signal }).catch((thrown) => thrown);
  await expect.poll(() => sent.length).toBe(1);
  waiting.abort();
  expect(await call).toBeInstanceOf(AbortError);
  expect((await call).requestId).toBe(sent[0]?.requestId);
});

test("a wait on a dead connection is noticed, and the receipt is collected on another", async () => {
  const { reach, sent } = await invokeServer("hang");
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const call = reach.invoke({ capability: "sms" });
  await vi.waitUntil(() => sent.length === 1, { timeout: 30_000 });
  vi.advanceTimersByTime(25_000);
  expect((await call).content).toBe("done");
  expect(sent[1]?.requestId).toBe(sent[0]?.requestId);
});

test("REST's spellings are taken, and a misspelt or mistyped key sends nothing", async () => {
  const { reach, sent } = await invokeServer();
  await reach.invoke({ preferred_tool: "sms", request_id: "r1", expires_in: "2m" } as never);
  expect(sent).toMatchObject([{ capability: "sms", requestId: "r1", expiresIn: { seconds: 120n } }]);
  const wrong = [
    { requestID: "r1" },
    { requestId: 7 },
    { requestId: "" },
    { requestId: "a", request_id: "b" },
    { expiresIn: 60 },
    { params: [1] },
    { params: { amount: Number.NaN } },
  ];
  for (const keys of wrong) {
    await expect(reach.invoke({ capability: "sms", ...keys } as never)).rejects.toMatchObject({
      reason: "invalid_request",
    });
  }
  expect(sent).toHaveLength(1);
});

test("a token that cannot be a header is refused without being shown", async () => {
  const { url, sent } = await invokeServer();
  const error = await new ReachClient({ url, token: "s3cret\nx" })
    .invoke({ capability: "sms" })
    .catch((thrown) => thrown);
  expect(error.reason).toBe("invalid_settings");
  expect(error.message).not.toContain("s3cret");
  expect(sent).toEqual([]);
});

test("a feed resumes from its last cursor after silence, and ends when the right is lost", async () => {
  const cursors: string[] = [];
  const { url } = await scriptedServer((router) =>
    router.service(EventService, {
      async *subscribe({ cursor }, { signal }) {
        if (cursors.push(cursor) === 1) {
          yield { cursor: "7", event: { type: "first" } };
          await once(signal, "abort");
        }
        yield { cursor: "8", event: { type: "second" } };
        throw refusal(Reason.PERMISSION_DENIED, Code.PermissionDenied);
      },
    }),
  );
  const events = new ReachClient({ url, logger: quiet }).subscribe("news")[Symbol.asyncIterator]();
  expect((await events.next()).value).toMatchObject({ type: "first", cursor: "7" });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const second = events.next();
  await vi.advanceTimersByTimeAsync(40_000);
  vi.useRealTimers();
  expect((await second).value).toMatchObject({ type: "second" });
  expect(cursors).toEqual(["", "7"]);
  await expect(events.next()).rejects.toMatchObject({ reason: "permission_denied" });
});

test("a gap is an error unless the reader asks to hear of it", async () => {
  const { url } = await scriptedServer((router) =>
    router.service(EventService, {
      async *subscribe() {
        yield { cursor: "40", gap: true };
        yield { cursor: "41", event: { type: "oldest" } };
      },
    }),
  );
  const reach = new ReachClient({ url });
  await expect(reach.subscribe("news", { cursor: "3" })[Symbol.asyncIterator]().next()).rejects.toBeInstanceOf(
    GapError,
  );
  const seen: string[] = [];
  for await (const { type } of reach.subscribe("news", { cursor: "3", onGap: () => seen.push("gap") })) {
    seen.push(type);
    break;
  }
  expect(seen).toEqual(["gap", "oldest"]);
});

test("a wait that a draining replica ends early goes on, and a later refusal never hides the accepted call", async () => {
  const running = { requestId: "r1", callId: "c1", status: CallStatus.RUNNING };
  let revoked = false;
  const { url } = await scriptedServer((router) =>
    router.service(InvokeService, {
      invoke: () => ({ receipt: running }),
      getCall() {
        if (revoked) throw refusal(Reason.UNAUTHENTICATED, Code.Unauthenticated);
        return { receipt: { ...running, status: CallStatus.SUCCESS } };
      },
    }),
  );
  const invoke = () => new ReachClient({ url }).invoke({ capability: "sms", timeoutMs: 600_000 });
  expect((await invoke()).status).toBe("success");
  revoked = true;
  await expect(invoke()).rejects.toMatchObject({ name: "WaitEndedError", receipt: { callId: "c1" } });
});
