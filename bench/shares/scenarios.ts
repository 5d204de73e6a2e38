import { once } from "node:events";
import type { ClientHttp2Session, ClientHttp2Stream } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { mostKeys } from "../../dist/src/base/json.js";
import { limitSettings } from "../../dist/src/base/limits.js";
import type { Agent } from "../../test/support/reach.js";
import { latch } from "../../test/support/tool.js";
import { ask, envelope, openSession, pipeline } from "../../test/support/unread.js";
import { filler } from "../support/setup.js";
import { expectStatus, type Neighbour, type Scene } from "./scene.js";

export interface Scenario {
  /** The limits that differ from the defaults. */
  limits?: object;
  /** Sets the scene, and gives what the agent then does until the scenario ends. */
  prepare(scene: Scene): Promise<() => Promise<unknown>>;
  /** What the neighbours take turns to do once a second, besides its calls. */
  alongside?(neighbour: Neighbour, n: number): Promise<unknown>;
}

const LIMITS = limitSettings.parse({});
const PAYLOAD_BYTES = LIMITS.payload_bytes - 1024;
const CALLER = { scopes: ["*"], hosts: ["127.0.0.1:*"] };
const CONTEXT = "/reach.v1.ContextService";
const STREAM = "application/connect+json";

const times = <Item>(count: number, make: (n: number) => Item): Item[] =>
  Array.from({ length: count }, (_, n) => make(n));
const TEXT = `{"v":"${"x".repeat(PAYLOAD_BYTES)}"}`;
const DECIMALS = `{"v":[${"1.0,".repeat(PAYLOAD_BYTES / 4)}1.0]}`;
/** As many keys and exact numbers as params may hold, and as long as they may be. */
const PAIRS = mostKeys(LIMITS.json_values) - 10;
const WIDE = `{${times(PAIRS, (n) => `"${String(n).padStart(PAYLOAD_BYTES / 5 / PAIRS - 8, "k")}":1.0`).join()}}`;
const KEYS = `{"v":[${times(5, () => WIDE).join()}]}`;

const invoking = (params: string): Buffer => Buffer.from(`{"capability":"echo","params":${params}}`);
const context = (fieldsJson: string, more = {}): Buffer =>
  Buffer.from(JSON.stringify({ sessionId: "s", fieldsJson, ...more }));

async function storeContext(agent: Agent, fieldsJson: string): Promise<string> {
  const stored = await agent.post(`${CONTEXT}/PutContext`, context(fieldsJson, { share: ["*"] }).toString());
  expectStatus(stored, 200);
  return stored.body.contextRef;
}

function largeBodies(rights: object, atOnce: number, bodies: string[]): Scenario {
  return {
    async prepare(scene) {
      const agent = await scene.agent("greedy", rights);
      const ready = bodies.map(invoking);
      let sent = 0;
      return () => scene.repeat(atOnce, () => scene.post(agent, "/v1/invoke", ready[sent++ % ready.length] as Buffer));
    },
  };
}

/** An agent with receipts of 4 MB, under the request ids `big0`, `big1` and so on. */
async function withLargeReceipts(scene: Scene, count = 1): Promise<Agent> {
  await scene.serve(
    "large",
    scene.tool.endpoint(
      "large",
      (_, response) => void response.setHeader("content-type", "application/json").end(TEXT),
    ),
  );
  const agent = await scene.agent("greedy", CALLER);
  for (let n = 0; n < count; n++) expectStatus(await agent.invoke({ capability: "large", request_id: `big${n}` }), 200);
  return agent;
}

/** Makes requests on one HTTP/2 connection, and reads none of the answers. */
async function neverRead(
  scene: Scene,
  count: number,
  request: (session: ClientHttp2Session, n: number) => ClientHttp2Stream,
): Promise<void> {
  const session = openSession(scene.reach.url);
  let begun = 0;
  for (let n = 0; n < count; n++) {
    request(session, n).on("response", (headers) => {
      begun++;
      scene.note(`${headers[":status"]}s`);
    });
  }
  await once(scene.ended, "abort");
  scene.outcomes.set("waiting", count - begun);
  session.destroy();
}

function applying(rights: object): Scenario {
  return {
    async prepare(scene) {
      const agent = await scene.agent("greedy", rights);
      const text = `{name: greedy.x, description: x, tags: [${"a,".repeat(4_000_000)}a]}`;
      const body = envelope(JSON.stringify({ files: [{ name: "f.yaml", text }] }));
      return () => scene.repeat(2, () => scene.post(agent, "/reach.v1.RegistryService/Apply", body, STREAM));
    },
    // Large enough to be parsed in a worker.
    alongside: ({ agent }, n) => agent.apply(`# ${"-".repeat(20_000)}\n{name: steady.tool, description: Version ${n}}`),
  };
}

export const SCENARIOS: Record<string, Scenario> = {
  decimals: largeBodies(CALLER, 6, [DECIMALS]),
  keys: largeBodies(CALLER, 6, [KEYS]),
  texts: largeBodies(CALLER, 64, [TEXT]),
  "no-rights": largeBodies({}, 6, [DECIMALS, KEYS]),
  "context-reads": {
    async prepare(scene) {
      const agent = await scene.agent("greedy");
      const reads: Buffer[] = [];
      for (const fields of [`{"v":${KEYS}}`, DECIMALS])
        reads.push(Buffer.from(JSON.stringify({ contextRef: await storeContext(agent, fields) })));
      let sent = 0;
      return () => scene.repeat(64, () => scene.post(agent, `${CONTEXT}/GetContext`, reads[sent++ % 2] as Buffer));
    },
  },
  "context-calls": {
    async prepare(scene) {
      await scene.serve("reader", { type: "agent", url: `${scene.echoUrl}/echo` }, { context_fields: ["w"] });
      const agent = await scene.agent("greedy", CALLER);
      const call = { capability: "reader", session_id: "s", context_ref: await storeContext(agent, DECIMALS) };
      const body = Buffer.from(JSON.stringify(call));
      return () => scene.repeat(64, () => scene.post(agent, "/v1/invoke", body));
    },
  },
  "mcp-reads": {
    async prepare(scene) {
      const agent = await scene.agent("greedy", CALLER);
      expectStatus(await agent.invoke(`{"request_id":"keys","capability":"echo","params":${KEYS}}`), 200);
      const params = { name: "reach_get_result", arguments: { request_id: "keys" } };
      const read = Buffer.from(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
      return () => scene.repeat(64, () => scene.post(agent, "/mcp", read));
    },
  },

  pipelined: {
    async prepare(scene) {
      const { token } = await withLargeReceipts(scene);
      return async () => {
        const sockets = times(16, () => pipeline(scene.reach.port, token, "/v1/calls/big0", 700));
        scene.outcomes.set("sent", 16 * 700);
        await once(scene.ended, "abort");
        for (const socket of sockets) socket.destroy();
      };
    },
  },
  multiplexed: {
    async prepare(scene) {
      const { token } = await withLargeReceipts(scene);
      return () => neverRead(scene, 700, (session) => ask(session, token, "/v1/calls/big0"));
    },
  },
  resends: {
    async prepare(scene) {
      const { token } = await withLargeReceipts(scene, 10);
      const resend = (n: number): string => JSON.stringify({ capability: "large", request_id: `big${n % 10}` });
      return () => neverRead(scene, 700, (session, n) => ask(session, token, "/v1/invoke", resend(n)));
    },
  },
  watches: {
    async prepare(scene) {
      const work = latch();
      await scene.serve(
        "late",
        scene.tool.endpoint("late", (_, response) =>
          work.opened.then(() => void response.setHeader("content-type", "application/json").end(TEXT)),
        ),
      );
      const agent = await scene.agent("greedy", CALLER);
      expectStatus(await agent.post("/v1/dispatch", { capability: "late", request_id: "late" }), 202);
      const watch = (session: ClientHttp2Session, n: number): ClientHttp2Stream =>
        n % 2 === 0
          ? ask(session, agent.token, "/v1/calls/late?timeout_ms=60000")
          : ask(session, agent.token, "/reach.v1.CallbackService/WatchReceipts", envelope("{}"), STREAM);
      // One result wakes them all.
      return () => Promise.all([neverRead(scene, 700, watch), sleep(3000).then(work.open)]);
    },
  },
  lists: {
    async prepare(scene) {
      const agent = await scene.agent("greedy", { roles: ["admin"], hosts: CALLER.hosts });
      await agent.apply(filler(1000, scene.tool.url));
      const path = "/reach.v1.RegistryService";
      const requests: [string, (string | Buffer)?, string?][] = [
        ["/v1/capabilities?page_size=500"],
        [`${path}/Export`, "{}"],
        [`${path}/Watch`, envelope("{}"), STREAM],
      ];
      return () => neverRead(scene, 700, (session, n) => ask(session, agent.token, ...(requests[n % 3] as [string])));
    },
  },

  "apply-no-rights": applying({}),
  apply: applying({ provide: ["greedy.*"] }),

  breaker: {
    async prepare(scene) {
      const endpoint = scene.tool.endpoint("fragile", ({ body }, response) => {
        if (body.harm === undefined) return {};
        return void (body.harm % 2 === 0 ? response.writeHead(502).end() : response.destroy());
      });
      await scene.serve("fragile", endpoint);
      const agent = await scene.agent("greedy", CALLER);
      let harm = 0;
      const body = (): Buffer => Buffer.from(JSON.stringify({ capability: "fragile", params: { harm: harm++ } }));
      return () => scene.repeat(5, () => scene.post(agent, "/v1/invoke", body()));
    },
    alongside: ({ call }) => call("fragile"),
  },
  slots: {
    async prepare(scene) {
      await scene.serve(
        "shared",
        scene.tool.endpoint("shared", ({ body }) => (body.hang ? undefined : {})),
      );
      const agent = await scene.agent("greedy", CALLER);
      const body = Buffer.from(JSON.stringify({ capability: "shared", params: { hang: true } }));
      return () => scene.repeat(4, () => scene.post(agent, "/v1/dispatch", body));
    },
    alongside: ({ call }) => call("shared"),
  },

  storage: {
    // The default of 10 GiB would take many minutes to fill.
    limits: { tenant_stored_bytes: 32 * 1024 * 1024 },
    async prepare(scene) {
      const agent = await scene.agent("greedy");
      const life = { expiresIn: `${LIMITS.context_days * 86_400}s` };
      // Smaller ones fill what the larger leave.
      const bodies = [PAYLOAD_BYTES, 400_000, 40_000].map((bytes) => context(`{"v":"${"x".repeat(bytes)}"}`, life));
      let sent = 0;
      const put = (): Promise<string> => scene.post(agent, `${CONTEXT}/PutContext`, bodies[sent++ % 3] as Buffer);
      return () => scene.repeat(3, put);
    },
    async alongside({ agent }) {
      const params = { text: "x".repeat(50_000) };
      await agent.client.context.put({ sessionId: "s", fields: params });
      expectStatus(await agent.post("/v1/dispatch", { capability: "echo", params }), 202);
    },
  },

  webhooks: {
    async prepare(scene) {
      const { url } = scene.tool.endpoint("hanging", () => undefined);
      const agents = await Promise.all(times(9, (n) => scene.agent(`greedy${n}`, CALLER)));
      const body = Buffer.from(JSON.stringify({ capability: "echo", callback_url: url }));
      let sent = 0;
      return () => scene.repeat(3, () => scene.post(agents[sent++ % 9] as Agent, "/v1/dispatch", body));
    },
    async alongside({ agent, tool }) {
      const arrival = latch();
      const { url } = tool.endpoint(crypto.randomUUID(), () => {
        arrival.open();
        return {};
      });
      expectStatus(await agent.post("/v1/dispatch", { capability: "echo", callback_url: url }), 202);
      await arrival.opened;
    },
  },
};
