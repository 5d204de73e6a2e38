// Reach beside its floors and peers: npm run bench [-- --only rest,grpc --rounds 5 --seconds 5]
import { closeSync, fdatasyncSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { create, toBinary } from "@bufbuild/protobuf";
import { InvokeRequestSchema } from "../gen/reach/v1/invoke_pb.js";
import { type Contenders, h2load, interleave, median, rate, type Sample, verdict, wrk } from "./support/load.js";
import { startContextForge, startRestate } from "./support/peers.js";
import {
  filler,
  INTENT,
  INVOKE,
  memoryMiB,
  PARAMS,
  runGroups,
  startEcho,
  startProgram,
  startSubject,
} from "./support/setup.js";

const { values: flags } = parseArgs({
  options: {
    only: { type: "string" },
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "5" },
  },
});
const FIXED_RATE = 1000;

/** Measures the contenders, and gives their medians in order. */
async function compare(contenders: Contenders): Promise<Sample[]> {
  return Object.values(await interleave(contenders, Number(flags.rounds), Number(flags.seconds)));
}

function commitMs(): number {
  const folder = mkdtempSync(join(tmpdir(), "reach-bench-"));
  const file = openSync(join(folder, "log"), "w");
  const times = Array.from({ length: 300 }, () => {
    const started = performance.now();
    writeSync(file, Buffer.alloc(4096, 1));
    fdatasyncSync(file);
    return performance.now() - started;
  });
  closeSync(file);
  rmSync(folder, { recursive: true });
  return median(times);
}

const GROUPS: Record<string, (tool: string) => Promise<void>> = {
  async rest(tool) {
    const floor = {
      url: await startProgram("floor", (port) => ["http", port, tool]),
      body: INVOKE,
      expected: "order_id",
    };
    const reach = await startSubject(tool);
    const unnamed = {
      url: `${reach.url}/v1/invoke`,
      headers: reach.headers,
      body: JSON.stringify({ capability: "echo", params: PARAMS }),
    };
    const [bare, full, bareAlone, fullAlone] = await compare({
      "floor, 64 at once": (seconds) => wrk(floor, seconds),
      "REST by name, 64 at once": reach.invoke,
      "floor, one at a time": (seconds) => wrk({ ...floor, connections: 1 }, seconds),
      "REST by name, one at a time": (seconds) => reach.invoke(seconds, { connections: 1 }),
      [`floor, ${FIXED_RATE} a second`]: (seconds) => h2load(floor, seconds, FIXED_RATE),
      [`REST by name, ${FIXED_RATE} a second`]: (seconds) => h2load(unnamed, seconds, FIXED_RATE),
    });
    verdict("REST against the floor", rate(full, bare), "at least", 0.45);
    const commit = commitMs();
    const extra = (fullAlone?.p50Ms ?? 0) - (bareAlone?.p50Ms ?? 0) - 2 * commit;
    verdict(`Milliseconds over the floor and two commits of ${commit.toFixed(2)} ms`, extra, "at most", 1);
  },

  async grpc(tool) {
    const floor = await startProgram("floor", (port) => ["grpc", port, tool]);
    const reach = await startSubject(tool);
    const message = toBinary(
      InvokeRequestSchema,
      create(InvokeRequestSchema, { capability: "echo", paramsJson: JSON.stringify(PARAMS) }),
    );
    const body = Buffer.concat([Buffer.from([0, 0, 0, message.length >> 8, message.length & 255]), message]);
    const headers = { ...reach.headers, "content-type": "application/grpc", te: "trailers" };
    const call = (url: string, seconds: number): Promise<Sample> =>
      h2load({ url: `${url}/reach.v1.InvokeService/Invoke`, headers, body }, seconds);
    const successes = (): Promise<number> => reach.metric('reach_calls_ended_total{status="success"}');
    const [bare, full] = await compare({
      "bare Connect, gRPC": (seconds) => call(floor, seconds),
      // gRPC puts its status in trailers, which h2load does not read, so the server's own count checks it.
      async "gRPC by name"(seconds) {
        const before = await successes();
        const sample = await call(reach.url, seconds);
        return {
          ...sample,
          errors: sample.errors + Math.max(0, Math.round(sample.perSecond * seconds) - ((await successes()) - before)),
        };
      },
    });
    verdict("gRPC against bare Connect", rate(full, bare), "at least", 0.75);
  },

  async learning(tool) {
    const reach = await startSubject(tool, { model: true });
    const named = (intent: string) => (seconds: number) =>
      reach.invoke(seconds, {
        body: JSON.stringify({ request_id: "@ID@", capability: "echo", intent, params: PARAMS }),
      });
    const [plain, known, fresh] = await compare({
      "by name": reach.invoke,
      "by name, with a wording that is learned": named(INTENT),
      "by name, with a new wording each time": named(`${INTENT} @ID@`),
    });
    verdict("With a learned wording against a name alone", rate(known, plain), "at least", 0.95);
    verdict("With new wordings against a name alone", rate(fresh, plain), "at least", 0.95);
  },

  async intents(tool) {
    const reach = await startSubject(tool, { model: true });
    await reach.operator.apply(filler(200, tool));
    const byName = {
      url: `${reach.url}/v1/invoke`,
      headers: reach.headers,
      body: JSON.stringify({ capability: "echo", params: PARAMS }),
    };
    const novel = { url: `${reach.url}/v1/route`, headers: reach.headers, expected: "decision", connections: 16 };
    const [named, seen, quiet, saturated] = await compare({
      "by name": reach.invoke,
      "by an intent seen before": (seconds) =>
        reach.invoke(seconds, { body: JSON.stringify({ request_id: "@ID@", intent: INTENT, params: PARAMS }) }),
      "by name, 500 a second": (seconds) => h2load(byName, seconds, 500),
      async "by name, 500 a second, while new intents saturate the model"(seconds) {
        const flood = wrk(
          { ...novel, body: JSON.stringify({ intent: "find the record @ID@ and cancel it" }) },
          seconds + 1,
        );
        const sample = await h2load(byName, seconds, 500);
        return { ...sample, errors: sample.errors + (await flood).errors };
      },
    });
    verdict("An intent seen before against a name", rate(seen, named), "at least", 0.8);
    verdict(
      "99th percentile with the model saturated against without",
      (saturated?.p99Ms ?? 0) / (quiet?.p99Ms ?? 0),
      "at most",
      3,
    );
  },

  async mcp(tool) {
    const forge = await startContextForge(tool);
    const reach = await startSubject(tool);
    const call = (url: string, auth: object, name: string, args: object) => (seconds: number) => {
      const headers = { ...auth, accept: "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25" };
      const body = JSON.stringify({
        jsonrpc: "2.0",
        id: "@ID@",
        method: "tools/call",
        params: { name, arguments: args },
      });
      return wrk({ url, headers, body, expected: PARAMS.order_id, connections: 16 }, seconds);
    };
    const [theirs, ours] = await compare({
      "ContextForge, tools/call, 16 at once": call(forge.url, forge.headers, "echo", PARAMS),
      "/mcp, tools/call, 16 at once": call(`${reach.url}/mcp`, reach.headers, "reach_invoke", {
        capability: "echo",
        params: PARAMS,
      }),
    });
    verdict("/mcp against ContextForge", rate(ours, theirs), "at least", 25);
  },

  async durable(tool) {
    const restate = {
      url: await startRestate(tool),
      headers: { "idempotency-key": "@ID@" },
      body: JSON.stringify(PARAMS),
      expected: "order_id",
    };
    const reach = await startSubject(tool);
    const dispatch = {
      url: `${reach.url}/v1/dispatch`,
      headers: reach.headers,
      body: INVOKE,
      expected: '"status":"success"',
    };
    const [theirs, ours] = await compare({
      "Restate, with an idempotency key": (seconds) => wrk(restate, seconds),
      "dispatch, then wait for the receipt": (seconds) =>
        wrk({ ...dispatch, collect: "/v1/calls/@ID@?timeout_ms=20000" }, seconds),
    });
    verdict("Dispatch to receipt against Restate", rate(ours, theirs), "at least", 3);
  },

  async tracing(tool) {
    const plain = await startSubject(tool);
    // The default queue of 2,048 spans would drop some at this rate, and every trace must be exported.
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: await startEcho(), OTEL_BSP_MAX_QUEUE_SIZE: "262144" };
    const traced = await startSubject(tool, { env });
    const [off, on] = await compare({ "tracing off": plain.invoke, "every trace exported": traced.invoke });
    verdict("Tracing on against off", rate(on, off), "at least", 0.7);
  },

  async start(tool) {
    for (const model of [false, true]) {
      const reach = await startSubject(tool, { model });
      const times: number[] = [];
      for (let round = 0; round < Number(flags.rounds); round++) {
        await reach.shutDown();
        const started = performance.now();
        await reach.restart();
        times.push(performance.now() - started);
      }
      console.log(
        `${model ? "With the default model" : "By words alone"}: ready in ${Math.round(median(times))} ms, ${memoryMiB(reach.pid())} MiB idle`,
      );
    }
  },
};

await runGroups(GROUPS, flags.only);
