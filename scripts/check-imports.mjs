// Checks that imports within src/ point down the layers of docs/architecture.md. The linter checks for cycles.
import { readdirSync, readFileSync } from "node:fs";
import { posix, sep } from "node:path";

const LAYERS = [
  ["cli"],
  ["server", "server-folder", "config", "link", "console", "operations"],
  ["api"],
  ["calls", "federation", "reports"],
  ["routing"],
  ["registry", "access", "context", "events"],
  ["stores", "adapters", "telemetry"],
  ["sdk", "declarations"],
  ["base"],
];
const IMPORT = /(?:from|import)\s*\(?\s*"(\.[^"]+)"/g;

// The model of a call is plain data and functions, which the stores use too.
const SHARED = /^(\.\.\/gen|calls\/model)\//;

const partOf = (file) => file.split("/")[0].replace(/\.[jt]s$/, "");
const layerOf = (part) => LAYERS.findIndex((layer) => layer.includes(part));

function objection(from, to) {
  if (layerOf(to) < layerOf(from)) return `${from} lies below ${to}`;
  // The adapters that run commands and SQL must stay out of the server's reach.
  return to === "link" && from !== "link" && from !== "cli" ? "only the command line may load Link" : undefined;
}

const problems = readdirSync("src", { recursive: true })
  .map((file) => file.replaceAll(sep, "/"))
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) => {
    if (layerOf(partOf(file)) < 0) return `src/${file}: ${partOf(file)} is in no layer`;
    return [...readFileSync(`src/${file}`, "utf8").matchAll(IMPORT)].flatMap(([, specifier]) => {
      const target = posix.join(posix.dirname(file), specifier);
      const why = SHARED.test(target) ? undefined : objection(partOf(file), partOf(target));
      return why ? `src/${file} imports ${specifier}, but ${why}` : [];
    });
  });

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
