// What one request of each costly shape takes of the server's main thread: npx tsx bench/payloads.ts [SHAPE...]
// It reads the thread's own processor time from /proc, so it needs Linux.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { mostKeys } from "../src/base/json.js";
import { limitSettings } from "../src/base/limits.js";
import { type Answer, startReach } from "../test/support/reach.js";
import { benchmark, stopLater } from "./support/setup.js";

const LIMITS = limitSettings.parse({});
const BYTES = LIMITS.payload_bytes - 1024;
const RUNS = 3;

/** The most items that fit in a payload and, unless `values` is unlimited, in that many values. */
function fill(values: number, valuesEach: number, item: (at: number) => string): string {
  const items: string[] = [];
  for (let bytes = 0; (items.length + 1) * valuesEach <= values; ) {
    const next = item(items.length);
    bytes += Buffer.byteLength(next) + 1;
    if (bytes > BYTES) break;
    items.push(next);
  }
  return items.join();
}

const namesIn = (values: number): number => mostKeys(values) - 10;
const scattered = (at: number): string => ((at * 2_654_435_761) % 2 ** 32).toString(36);
const list = (valuesEach: number, item: (at: number) => string) => (values: number) =>
  `[${fill(values, valuesEach, item)}]`;

const SHAPES: Record<string, (values: number) => string> = {
  string: () => `"${"x".repeat(BYTES)}"`,
  escapes: list(1, () => `"${"\\n\\u00e9".repeat(5)}"`),
  "1.0": list(1, () => "1.0"),
  floats: list(1, (at) => String(Math.sin(at + 1))),
  keys: (values) => `{${fill(Math.min(values, 2 * namesIn(values)), 2, (at) => `"${scattered(at)}":1`)}}`,
  "wide objects": (values) => {
    const object = `{${fill(2 * Math.min(namesIn(values), 10_000), 2, (at) => `"${scattered(at)}":1.0`)}}`;
    return list(2 * Math.min(namesIn(values), 10_000) + 1, () => object)(values);
  },
  "small objects": (values) => list(3, (at) => `{"${scattered(at % namesIn(values))}":1.0}`)(values),
  "two keys each": list(5, () => '{"a":1,"b":1}'),
  "numbered keys": list(3, () => '{"1000":1.0}'),
  rows: list(9, (at) => `{"id":${at},"name":"n${at}","price":1.50,"ok":true}`),
  deep: list(56, () => `${"[".repeat(55)}1.0${"]".repeat(55)}`),
};

/** Visits every value, as the strictest schemas do. */
const ANY = { $ref: "#/$defs/any" };
const SCHEMA = {
  type: "object",
  properties: { v: ANY, pin: { type: "string", writeOnly: true } },
  $defs: { any: { items: ANY, additionalProperties: ANY, minimum: -1 } },
};

await benchmark(async () => {
  let result = "{}";
  const tool = createServer((request, response) => request.resume().on("end", () => response.end(result)));
  await once(tool.listen(0, "127.0.0.1"), "listening");
  stopLater({ stop: async () => tool.close().closeAllConnections() });
  const endpoint = { type: "http", url: `http://127.0.0.1:${(tool.address() as AddressInfo).port}` };
  const reach = stopLater(await startReach());
  const { operator } = reach;
  const common = { description: "Takes anything", effect: "read", endpoint };
  await operator.apply([
    { ...common, name: "plain" },
    { ...common, name: "checked", input_schema: SCHEMA, forbidden_params: ["is_admin"] },
    { ...common, name: "typed", output_schema: SCHEMA },
    { policy: { rules: [{ capability: "checked", require: "!has(params.amount)" }] } },
  ]);

  const pid = reach.pid();
  const threadMs = (): number => Number(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  /** The median, with the status unless that is 200. */
  async function cost(send: () => Promise<Answer>): Promise<string | number> {
    const samples: number[] = [];
    let status = 0;
    for (let run = 0; run < RUNS; run++) {
      const before = threadMs();
      const answer = await send();
      samples.push(threadMs() - before);
      status = /"isError":true|TASK_STATE_(REJECTED|FAILED)/.test(answer.text) ? 400 : answer.status;
    }
    const median = Math.round(samples.sort((a, b) => a - b)[RUNS >> 1] as number);
    return status === 200 ? median : `${median} (${status})`;
  }
  const rest = (capability: string, params: string) => () =>
    operator.invoke(`{"capability":"${capability}","params":${params}}`);
  const rpc = (method: string, body: object) => () => operator.post(`/reach.v1.${method}`, body);
  const jsonRpc = (path: string, method: string, params: string): Promise<Answer> =>
    operator.post(path, `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`, {
      accept: "application/json, text/event-stream",
    });
  const mcp = (name: string, params: string) => () =>
    jsonRpc("/mcp", "tools/call", `{"name":"${name}","arguments":${params}}`);
  let messages = 0;
  const a2a = (params: string) => () => {
    const message = `{"messageId":"m${messages++}","role":"ROLE_USER","parts":[{"data":${params}}],"metadata":{"capability":"checked"}}`;
    return jsonRpc("/a2a", "SendMessage", `{"message":${message}}`);
  };

  const table: Record<string, Record<string, string | number>> = {};
  const chosen = process.argv.slice(2);
  for (const [name, shape] of Object.entries(SHAPES).filter(([name]) => chosen.length === 0 || chosen.includes(name))) {
    const payload = (values: number): string => `{"v":${shape(values - 8)}}`;
    const [most, whole] = [payload(LIMITS.json_values), payload(Number.POSITIVE_INFINITY)];
    const context = { sessionId: "s", fieldsJson: whole };
    const row: Record<string, string | number> = {};
    table[name] = row;
    result = "{}";
    row["4 MiB"] = await cost(rest("plain", whole));
    row.REST = await cost(rest("plain", most));
    row.checked = await cost(rest("checked", most));
    row.RPC = await cost(rpc("InvokeService/Invoke", { capability: "checked", paramsJson: most }));
    row.MCP = await cost(mcp("checked", most));
    row.A2A = await cost(a2a(most));
    row.put = await cost(rpc("ContextService/PutContext", context));
    const { contextRef } = (await rpc("ContextService/PutContext", context)()).body;
    row.get = await cost(rpc("ContextService/GetContext", { contextRef }));
    result = whole;
    row.result = await cost(rest("plain", "{}"));
    row["by MCP"] = await cost(mcp("plain", "{}"));
    result = payload(2 * LIMITS.json_values);
    row.typed = await cost(rest("typed", "{}"));
  }
  console.log(`Milliseconds of the main thread, median of ${RUNS}.
4 MiB: params of that size, whatever their number of values. REST: params at limits.json_values.
checked, RPC, MCP, A2A: the same with a schema, a secret field, a forbidden field and a rule.
put, get: 4 MiB of context. result, by MCP: a result of 4 MiB. typed: one with a schema, at its limit.`);
  console.table(table);
  console.log(
    `Most memory: ${Math.round(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024)} MiB`,
  );
});
