// Drives the TypeScript SDK for the shared behaviours. driver.py has the same operations and capabilities.
import { createInterface } from "node:readline";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { z } from "zod";
import { HandlerError, ReachClient, verifyCallerStatement } from "../../dist/src/sdk/index.js";

new NodeSDK({ resourceDetectors: [], serviceName: "typescript", metricReaders: [], logRecordProcessors: [] }).start();

function createAgent({ url, token, retry_for_ms }) {
  const client = new ReachClient({ url, token, retry_for_ms });
  const log = [];
  const released = new EventTarget();
  let provider, handle, feed;

  async function hold({ params, signal, progress }) {
    log.push("started");
    const release = new Promise((resolve) => released.addEventListener("release", resolve));
    const stop = new Promise((resolve) => signal.addEventListener("abort", resolve));
    if (params.progress) await progress(params.progress, 0.5);
    await Promise.race([release, stop]);
    if (signal.aborted) log.push(signal.reason.reason);
    if (!params.stubborn) signal.throwIfAborted();
    await release;
    return "released";
  }

  /** It throws, then gives no answer in two ways, and then the one that the request id names. */
  async function check({ callId, requestId, attempt, caller }) {
    log.push(callId);
    const asked = log.filter((one) => one === callId).length;
    if (asked === 1) throw new Error("broken");
    if (asked <= 3) return { status: asked === 2 ? "running" : "unknown" };
    const error = { reason: "sold_out", message: "out of stock" };
    return { status: requestId, content: { attempt, caller }, cost: "0.004", error };
  }

  const capabilities = {
    echo: [
      { context_fields: ["city", "secret"], cost_per_call: "0.01" },
      ({ params, intent, context, caller, callerStatement, setCost }) => {
        setCost("0.004");
        return { params, intent, context, caller, statement: callerStatement };
      },
    ],
    add: [
      { effect: "read", written_examples: ["sum up"], input: z.object({ a: z.int(), b: z.int().default(1) }) },
      ({ params }) => params.a + params.b,
    ],
    fail: [
      { idempotent: true },
      ({ params, attempt }) => {
        if (attempt > 1) return attempt;
        throw params.reason ? new HandlerError("out of stock", params) : new Error("broken");
      },
    ],
    find: [
      { description: "Find an order", input: z.object({ order_id: z.string() }) },
      ({ params }) => params.order_id,
    ],
    pay: [
      { effect: "write" },
      ({ params }) => {
        log.push("paid");
        return params;
      },
    ],
    ask: [
      {},
      async ({ ask }) => {
        const { action, content = null } = await ask({ message: "Which seat?", schema: z.object({ seat: z.int() }) });
        return [action, content];
      },
    ],
    nan: [{}, () => Number.NaN],
    hold: [{}, hold],
    hurry: [{ timeout_ms: 2000 }, hold],
    checked: [{ timeout_ms: 2000, cost_per_call: "0.01", check }, hold],
    relay: [{}, async ({ params }) => (await client.invoke(params)).content],
  };

  async function open(start, { on_gap, ...options }) {
    const opened = start({ ...options, onGap: on_gap && (() => log.push("gap")) });
    await opened.ready;
    feed = opened[Symbol.asyncIterator]();
  }

  /** `pick` is what `choose` answers: a candidate's place, a name, or null. */
  function choosing({ pick, ...request }) {
    async function choose(candidates) {
      log.push(candidates.map(({ capability, effect }) => `${capability}: ${effect}`).join());
      return typeof pick === "number" ? candidates[pick] : pick;
    }
    return pick === undefined ? request : { ...request, choose };
  }

  return {
    invoke: ({ reply, ...request }) =>
      client.invoke({ ...choosing(request), onQuestion: reply && (({ message }) => log.push(message) && reply) }),
    answer: ({ call, ...answer }) => client.answer(call, answer),
    async dispatch(request) {
      handle = await client.dispatch(choosing(request));
      return handle.receipt;
    },
    handle_wait: (options) => handle.wait(options),
    handle_cancel: () => handle.cancel(),
    wait: ({ call }) => client.wait(call),
    get_call: ({ call }) => client.getCall(call),
    route: (request) => client.route(request),
    capabilities: () => client.capabilities(),
    put_context: (snapshot) => client.context.put(snapshot),
    get_context: ({ context_ref }) => client.context.get(context_ref),
    delete_context: ({ context_ref }) => client.context.delete(context_ref),
    delete_session_context: ({ session_id }) => client.context.deleteSession(session_id),
    publish: (event) => client.publish(event),
    subscribe: ({ capability, ...options }) => open((all) => client.subscribe(capability, all), options),
    watch_receipts: (options) => open((all) => client.watchReceipts(all), options),
    next: async () => (await feed.next()).value,
    verify: ({ statement, ...check }) => verifyCallerStatement(statement, { ...check, url }),
    async provide({ name, concurrency }) {
      const [form, handler] = capabilities[name];
      provider = await client.provide({ name, description: `Does ${name}`, ...form }, handler, { concurrency });
      return provider.instanceId;
    },
    close: ({ grace_ms }) => provider.close({ graceMs: grace_ms }),
    release: () => released.dispatchEvent(new Event("release")),
    log: () => log,
  };
}

const snake = (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const inSnakeCase = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).map(([k, v]) => [snake(k), v])) : value;

const agents = new Map();
createInterface(process.stdin)
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, settings, operation, args } = JSON.parse(line);
    const key = JSON.stringify(settings);
    if (!agents.has(key)) agents.set(key, createAgent(settings));
    try {
      console.log(JSON.stringify({ id, value: await agents.get(key)[operation](args) }, inSnakeCase));
    } catch (error) {
      console.log(JSON.stringify({ id, error: { ...error, kind: error.name, message: error.message } }, inSnakeCase));
    }
  });
