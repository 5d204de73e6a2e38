// Checks that imports within src/ point down the layers of docs/architecture.md and form no cycle, even of types alone.
import { readdirSync, readFileSync } from "node:fs";
import { posix, sep } from "node:path";

const LAYERS = [
  ["cli"],
  ["server", "server-folder", "config", "link", "console", "operations"],
  ["api"],
  ["calls", "erasure", "federation", "reports"],
  ["routing"],
  ["registry", "access", "context", "events"],
  ["stores", "adapters", "telemetry"],
  ["sdk", "declarations"],
  ["base"],
];
const IMPORT = /(?:from|import)\s*\(?\s*"(\.[^"]+)"/g;

// The model of a call is plain data and functions, which the stores use too.
const SHARED = /^(\.\.\/gen|calls\/model)\//;

const LEDGER_SURFACE = /^stores\/ledger\/(ledger|signals)$/;
// The parts that also open, inspect, copy and prune the Ledger.
const LEDGER_OPERATORS = ["stores", "server", "config", "operations"];

const partOf = (module) => module.split("/")[0];
const layerOf = (part) => LAYERS.findIndex((layer) => layer.includes(part));
const moduleOf = (file) => file.replace(/\.[jt]sx?$/, "");

function objection(source, target) {
  const [from, to] = [partOf(source), partOf(target)];
  if (SHARED.test(target)) return undefined;
  if (layerOf(to) < layerOf(from)) return `${from} lies below ${to}`;
  // The adapters that run commands and SQL must stay out of the server's reach.
  if (to === "link" && from !== "link" && from !== "cli") return "only the command line may load Link";
  if (from === "api" && to === "stores") return "a handler asks its module, and never a store";
  if (target.startsWith("stores/ledger/") && !LEDGER_SURFACE.test(target) && !LEDGER_OPERATORS.includes(from))
    return "the Ledger is imported through its ledger.js and signals.js";
  return undefined;
}

/** One cycle for each import that leads back to a module on the path to it. */
function findCycles(imports) {
  const cycles = [];
  const done = new Set();
  function visit(module, path) {
    if (path.includes(module)) cycles.push([...path.slice(path.indexOf(module)), module]);
    else if (!done.has(module)) {
      for (const target of imports.get(module) ?? []) visit(target, [...path, module]);
      done.add(module);
    }
  }
  for (const module of imports.keys()) visit(module, []);
  return cycles;
}

const imports = new Map(
  readdirSync("src", { recursive: true })
    .map((file) => file.replaceAll(sep, "/"))
    .filter((file) => /\.tsx?$/.test(file))
    .map((file) => {
      const specifiers = [...readFileSync(`src/${file}`, "utf8").matchAll(IMPORT)].map(([, specifier]) => specifier);
      return [moduleOf(file), new Set(specifiers.map((one) => moduleOf(posix.join(posix.dirname(file), one))))];
    }),
);

const problems = findCycles(imports).map((cycle) => `These import each other: ${cycle.join(" -> ")}`);
for (const [source, targets] of imports) {
  if (layerOf(partOf(source)) < 0) problems.push(`src/${source}: ${partOf(source)} is in no layer`);
  for (const target of targets) {
    const why = objection(source, target);
    if (why) problems.push(`src/${source} imports ${target}, but ${why}`);
  }
}

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
