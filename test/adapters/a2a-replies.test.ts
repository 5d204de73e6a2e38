import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import type { Delivery } from "../../src/adapters/adapter.js";
import type { A2aEndpoint } from "../../src/declarations/types.js";
import { call, content, openAdapters, serve } from "./support.js";

// biome-ignore lint/suspicious/noExplicitAny: tests look into whatever was sent
type Loose = any;
type Content = { text: string } | { data: unknown } | { raw: string } | { url: string };

interface Ending {
  state?: string;
  artifacts?: Content[][];
  said?: Content[];
  history?: [role: "user" | "agent", text: string][];
}

const adapter = openAdapters();
let answer: (request: { isSend: boolean; params: Loose }) => object;
const agent = await serve((response, { url, body }) => {
  const sent = body.length > 0 ? JSON.parse(`${body}`) : Object.fromEntries(new URL(url, "http://agent").searchParams);
  const params = sent.params ?? sent;
  const result = answer({ isSend: "message" in params, params });
  const reply = sent.jsonrpc ? { jsonrpc: "2.0", id: sent.id, ...("error" in result ? result : { result }) } : result;
  response.writeHead(!sent.jsonrpc && "error" in result ? 400 : 200, {
    "content-type": "application/json",
    "content-encoding": "gzip",
  });
  response.end(gzipSync(JSON.stringify(reply)));
});

describe.each([
  ["JSONRPC", "1.0"],
  ["HTTP+JSON", "1.0"],
  ["JSONRPC", "0.3"],
  ["HTTP+JSON", "0.3"],
])("over %s %s", (binding, protocolVersion) => {
  const endpoint: A2aEndpoint = { type: "a2a", url: agent.url, binding, protocolVersion };
  const isOlder = protocolVersion === "0.3";
  const hasKinds = isOlder && binding === "JSONRPC";

  function part(it: Content): object {
    if (!isOlder) return it;
    if ("text" in it) return hasKinds ? { kind: "text", ...it } : it;
    if ("data" in it) return hasKinds ? { kind: "data", ...it } : { data: it };
    if (hasKinds) return { kind: "file", file: "raw" in it ? { bytes: it.raw } : { uri: it.url } };
    return { file: "raw" in it ? { fileWithBytes: it.raw } : { fileWithUri: it.url } };
  }
  const message = (parts: Content[], role = "agent") => ({
    kind: "message",
    messageId: "m",
    role: hasKinds ? role : `ROLE_${role.toUpperCase()}`,
    [isOlder && !hasKinds ? "content" : "parts"]: parts.map(part),
  });
  const task = ({ state = "completed", artifacts = [], said, history = [] }: Ending, historyLength: unknown) => ({
    kind: "task",
    id: "t",
    contextId: "c",
    status: {
      state: hasKinds ? state : `TASK_STATE_${state.toUpperCase().replace("-", "_")}`,
      message: said && message(said),
    },
    artifacts: artifacts.map((parts, at) => ({ artifactId: `a${at}`, parts: parts.map(part) })),
    history: Number(historyLength) > 0 ? history.map(([role, text]) => message([{ text }], role)) : [],
  });

  /** The outcome, which must be the same whether the task ends at once or later, and for a large request too. */
  async function ended(ending: Ending) {
    const outcomes = [];
    for (const [isAtOnce, intent] of [
      [true, "a"],
      [false, "a"],
      [true, "a".repeat(40_000)],
    ] as const) {
      answer = ({ isSend, params }) => {
        const length = params.configuration?.historyLength ?? params.historyLength ?? params.history_length;
        const now = task(isSend && !isAtOnce ? { state: "working" } : ending, length);
        return isSend && !hasKinds ? { task: now } : now;
      };
      outcomes.push(await call(adapter, endpoint, {}, { intent }));
    }
    expect(outcomes.slice(1)).toEqual([outcomes[0], outcomes[0]]);
    return outcomes[0];
  }

  const [a, b, data, file] = [{ text: "a" }, { text: "b" }, { data: { n: 1 } }, { url: "https://files.example/a" }];

  test.each<[Content[], unknown]>([
    [[a], "a"],
    [[data], { n: 1 }],
    [[file], { parts: [file] }],
    [[a, data, { raw: "AP8=" }], { parts: [a, data, { raw: "AP8=" }] }],
  ])("a message of %j is the answer", async (parts, expected) => {
    answer = () => (hasKinds ? message(parts) : { message: message(parts) });
    expect(content(await call(adapter, endpoint))).toEqual(expected);
  });

  test.each<[string, Ending, unknown]>([
    ["an artifact", { artifacts: [[data]], said: [{ text: "Done" }] }, { n: 1 }],
    ["several artifacts", { artifacts: [[a, b], [file]] }, { parts: [{ text: "ab" }, file] }],
    ["the status", { said: [a] }, "a"],
    ["the status, beside blank artifacts", { artifacts: [[], [{ text: "" }]], said: [data] }, { n: 1 }],
    ["an artifact and the status", { artifacts: [[a]], said: [a, data] }, { parts: [a, data] }],
    [
      "the history",
      {
        history: [
          ["agent", "old"],
          ["user", "q"],
          ["agent", "a"],
        ],
      },
      "a",
    ],
    [
      "several messages of the history",
      {
        history: [
          ["user", "q"],
          ["agent", "a"],
          ["agent", "b"],
        ],
      },
      { parts: [a, b] },
    ],
    ["nowhere", { history: [["user", "q"]] }, null],
  ])("a task's answer is kept from %s", async (_place, ending, expected) => {
    expect(content(await ended(ending))).toEqual(expected);
  });

  test("a task that does not complete keeps its form, its work and its words", async () => {
    expect(await ended({ state: "auth-required", said: [a, data] })).toMatchObject({
      message: "a",
      contentJson: JSON.stringify({ parts: [a, data] }),
    });
    expect(await ended({ state: "failed", artifacts: [[b]], said: [a] })).toMatchObject({ contentJson: '"b"' });
    expect(await ended({ state: "failed", history: [["agent", "a"]] })).toMatchObject({ message: "a" });
  });

  test("a session is one context, which is the caller's own, or the one that the agent issues", async () => {
    let [issues, isStrict, runs] = [false, false, 0];
    let sent: string | undefined;
    answer = ({ params }) => {
      sent = params.message.contextId;
      if (isStrict && sent && sent !== "issued") {
        const error = {
          message: "Unknown contextId",
          ...(binding === "JSONRPC" || isOlder ? { code: -32602 } : { code: 400, status: "INVALID_ARGUMENT" }),
        };
        return { error, ...(isOlder && !hasKinds && error) };
      }
      runs++;
      const reply = { ...message([a]), contextId: issues ? "issued" : sent };
      return hasKinds ? reply : { message: reply };
    };
    const contextOf = async (more: Partial<Delivery>, through = adapter) => {
      content(await call(through, endpoint, {}, more));
      return sent;
    };
    const sessionId = binding + protocolVersion;
    const first = await contextOf({ sessionId });
    expect(first).toMatch(/^[\da-f-]{36}$/);
    expect(await contextOf({ sessionId }, openAdapters())).toBe(first);
    expect(await contextOf({ sessionId, caller: "other" })).not.toBe(first);
    expect(await contextOf({})).toBeUndefined();
    [issues, isStrict, runs] = [true, true, 0];
    expect([await contextOf({ sessionId }), await contextOf({ sessionId }), runs]).toEqual([undefined, "issued", 2]);
  });

  if (isOlder) return;

  test("the tenant goes with every request", async () => {
    answer = ({ isSend }) => (isSend ? { task: task({ state: "working" }, 0) } : task({ said: [a] }, 0));
    content(await call(adapter, { ...endpoint, tenant: "tailor" }));
    for (const { url, body } of agent.seen.slice(-2)) expect(url + body).toMatch(/^\/tailor\/|"tenant":"tailor"/);
  });

  test("null is data, and a part that cannot be read is no success", async () => {
    answer = () => ({ message: message([{ data: null }]) });
    expect(content(await call(adapter, endpoint))).toBeNull();
    answer = () => ({ message: message([{ file: { uri: "https://files.example/a" } } as never]) });
    expect(await call(adapter, endpoint)).toMatchObject({ reason: "invalid_result" });
  });
});
