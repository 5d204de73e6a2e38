import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import type { ModuleEndpoint } from "../../src/declarations/types.js";
import { createLocalAdapters } from "../../src/link/adapters/local-adapters.js";
import { freePort } from "../support/ports.js";
import { adapterContract } from "./contract.js";
import { call, content, listen, numbersIn, openAdapters, tempFolder } from "./support.js";

const baseDir = tempFolder();
const adapter = openAdapters({ extra: createLocalAdapters({ baseDir }) });
const at = (path: string, options = {}): ModuleEndpoint => ({ type: "module", path, options });

writeFileSync(
  `${baseDir}/careless.mjs`,
  `import { appendFileSync } from "node:fs";
  export default ({ log }) => ({
    async deliver({ params }, { cancel }) {
      if (params.do === "echo") return { kind: "success", content: params };
      if (params.do === "large") return { kind: "success", content: "x".repeat(1e5) };
      if (params.do === "fail") return { kind: "failed", reason: "provider_error", message: "ledger closed" };
      if (params.do === "bare") return { units: 3 };
      appendFileSync(log, "1\\n");
      if (params.do === "drop") throw new Error("gone");
      return new Promise((resolve) => cancel.addEventListener("abort", () => resolve({ kind: "cancelled" })));
    },
  });`,
);
const careless = at("careless.mjs", { log: `${baseDir}/log` });

adapterContract("module", () => ({
  adapter,
  endpoint: () => careless,
  absent: async () => at("missing.mjs"),
  arrivals: () => numbersIn(`${baseDir}/log`).length,
  onCancel: "cancelled",
}));

test("a module that returns no outcome is told what one is", async () => {
  const message = expect.stringContaining('{kind: "success", content}');
  expect(await call(adapter, careless, { do: "bare" })).toMatchObject({ kind: "unknown", message });
});

test("the example reads a Modbus device", async () => {
  const device = createServer((socket) =>
    socket.on("data", (request) => {
      if (request.readUInt16BE(8) !== 40) return void socket.write(Buffer.from([0, 1, 0, 0, 0, 3, 1, 0x83, 2]));
      socket.write(Buffer.from([0, 1, 0, 0]), () => socket.write(Buffer.from([0, 7, 1, 3, 4, 0, 230, 1, 0])));
    }),
  );
  const path = fileURLToPath(new URL("../../examples/adapters/modbus.mjs", import.meta.url));
  const read = (port: number, address: number) =>
    call(adapter, at(path, { host: "127.0.0.1", port }), { address, count: 2 });
  const port = await listen(device);
  expect(content(await read(port, 40))).toEqual({ registers: [230, 256] });
  expect(await read(port, 41)).toMatchObject({ kind: "failed", message: "The device answered with exception 2." });
  expect(await read(await freePort(), 40)).toMatchObject({ kind: "not_sent" });
});
