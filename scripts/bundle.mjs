// Replaces the programs that tsc wrote to dist/ with bundles, which start sooner. The SDK stays as tsc wrote it.
// tsc writes the plain programs back, so a bundle is never older than the modules beside it.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const CHUNKS = "dist/chunks";
const PROGRAMS = ["src/cli/main.ts", "src/**/*-worker.ts"];

/** These hold native code, read files beside them, go by their classes' names, or share objects with one that does. */
const EXTERNAL = ["libsql", "onnxruntime-*", "etcd3", "@grpc/*", "@opentelemetry/sdk-node", "oidc-provider", "open"];

/** CommonJS packages need `require` for Node's own modules. */
const REQUIRE = 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);';

const read = (...path) => readFileSync(join(...path), "utf8").trim();
const packageOf = (file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/)?.[0];

/** A package's licence files or, where it has none, the notices at the head of its files or at the end of its README. */
function licenceOf(folder, inputs) {
  const { name, version, license } = JSON.parse(read(folder, "package.json"));
  const named = (pattern) => readdirSync(folder).flatMap((file) => (pattern.test(file) ? read(folder, file) : []));
  let texts = named(/^(licen[cs]e|notice|copying)/i);
  if (texts.length === 0) {
    const heads = inputs
      .filter((file) => packageOf(file) === folder)
      .map((file) => read(file).match(/^(\/\/.*\n)+/)?.[0]);
    const ends = named(/^readme/i).map((text) => text.split(/^#+ licen[cs]e/im)[1]);
    texts = [...new Set([...heads, ...ends])].filter((text) => text?.includes("Copyright"));
  }
  if (texts.length === 0) throw new Error(`No licence text was found in ${folder}; add it to EXTERNAL`);
  return [`==== ${name} ${version}: ${license}`, ...texts].join("\n\n");
}

rmSync(CHUNKS, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: PROGRAMS,
  outbase: ".",
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: EXTERNAL,
  // Its main file is UMD, whose imports a bundler cannot follow.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  banner: { js: REQUIRE },
  preserveSymlinks: true,
  metafile: true,
});

// In a bundle, import() of a CommonJS package gives its default export alone, which would fail only when the code runs.
for (const [file, { imports }] of Object.entries(metafile.inputs)) {
  const lazy = imports.find(({ kind, path }) => kind === "dynamic-import" && metafile.inputs[path]?.format === "cjs");
  if (lazy && file.startsWith("src/"))
    throw new Error(`${file} loads ${lazy.original} with import(). Load a module that imports it, as base/undici.ts.`);
}

const inputs = Object.keys(metafile.inputs);
const packages = [...new Set(inputs.flatMap((file) => packageOf(file) ?? []))].sort();
const heading =
  "The bundles hold these packages. The full text of the Apache License 2.0 is in this package's LICENSE.";
const licences = [heading, ...packages.map((folder) => licenceOf(folder, inputs))];
writeFileSync(join(CHUNKS, "LICENSES.txt"), `${licences.join("\n\n")}\n`);
