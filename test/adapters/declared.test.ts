import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import Sqlite from "libsql";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { credentialSettings } from "../../src/adapters/credentials.js";
import { loadFiles } from "../../src/declarations/load.js";
import type { Endpoint } from "../../src/declarations/types.js";
import { createLocalAdapters } from "../../src/link/adapters/local-adapters.js";
import { call, content, openAdapters, tempFolder } from "./support.js";

const at = (path: string) => new URL(`../../${path}`, import.meta.url);
const endpointsIn = (text: string) =>
  loadFiles([{ name: "link.yaml", text }], { local: true }).declarations.map((it) => it.offer.endpoint as Endpoint);
const sample = at("../shared/declarations/link.yaml");

test.skipIf(!existsSync(sample))("the sample Link file serves as it is", async () => {
  const baseDir = tempFolder();
  new Sqlite(`${baseDir}/stock.db`).exec("create table stock (sku, units); insert into stock values ('A-1', 12)");
  const adapter = openAdapters({ extra: createLocalAdapters({ baseDir }) });
  const [echo, stock] = endpointsIn(readFileSync(sample, "utf8"));
  expect(content(await call(adapter, echo, { text: "--help" }))).toBe("--help");
  expect(content(await call(adapter, stock, { sku: "A-1" })).rows).toEqual([{ units: 12 }]);
});

test("the example and the manual's YAML load", () => {
  expect(endpointsIn(readFileSync(at("examples/adapters/link.yaml"), "utf8"))).toMatchObject([{ path: "modbus.mjs" }]);
  const blocks = [...readFileSync(at("docs/adapters.md"), "utf8").matchAll(/```yaml\n([^`]+)```/g)].map((it) => it[1]);
  expect(blocks.length).toBeGreaterThan(5);
  for (const block of blocks) {
    if (block.startsWith("credentials")) credentialSettings.parse(parse(block).credentials);
    else expect(endpointsIn(`name: a\ndescription: b\n${block}`)).toHaveLength(1);
  }
});

test("no protocol's library is loaded before its first call", () => {
  const script = `const { createAdapters } = await import("#built/adapters/adapters.js");
    const { createLocalAdapters } = await import("#built/link/adapters/local-adapters.js");
    await createAdapters({ extra: createLocalAdapters({ baseDir: "." }) }).close();`;
  const spy = `import { writeSync } from "node:fs";
    export const load = (url, context, next) => (writeSync(1, url + "\\n"), next(url, context));`;
  const loader = `data:text/javascript,${encodeURIComponent(spy)}`;
  const args = ["--no-warnings", "--loader", loader, "--input-type=module", "-e", script];
  const loaded = execFileSync(process.execPath, args, { cwd: at("."), encoding: "utf8" });
  expect([...new Set(loaded.match(/(?<=node_modules\/)[^/]+/g))]).toEqual(["undici"]);
});
