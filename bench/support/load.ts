import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onPath, requireProgram } from "../../test/support/programs.js";

const run = promisify(execFile);
const SCRIPT = fileURLToPath(new URL("request.lua", import.meta.url));

export interface Load {
  url: string;
  headers?: Record<string, string>;
  /** With wrk, `@ID@` here or in a header becomes an id of its own. */
  body: string | Uint8Array;
  connections?: number;
}

export interface Sample {
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
  errors: number;
}

const headerFlags = (headers: Load["headers"]): string[] =>
  Object.entries({ "content-type": "application/json", ...headers }).flatMap(([name, value]) => [
    "-H",
    `${name}: ${value}`,
  ]);

/** As fast as the server answers, over HTTP/1.1. An answer without `expected` is an error. */
export async function wrk(load: Load & { expected: string; collect?: string }, seconds: number): Promise<Sample> {
  const { url, headers, body, connections = 64, expected, collect } = load;
  const flags = ["-t1", `-c${connections}`, `-d${seconds}s`, "--timeout=30s", "-s", SCRIPT, ...headerFlags(headers)];
  const args = [body as string, expected, randomBytes(4).toString("hex"), ...(collect ? [collect] : [])];
  const { stdout } = await run(requireProgram("wrk"), [...flags, url, "--", ...args]);
  return JSON.parse(stdout.trim().split("\n").at(-1) as string);
}

/** gRPC, 64 streams on one connection; or HTTP/1.1 at a fixed arrival rate. */
export async function h2load(
  { url, headers, body, connections = 50 }: Load,
  seconds: number,
  perSecond?: number,
): Promise<Sample> {
  if (!onPath("h2load")) throw new Error("h2load was not found. It comes with nghttp2 (Debian: nghttp2-client).");
  const folder = mkdtempSync(join(tmpdir(), "reach-bench-"));
  const [data, log] = [join(folder, "body"), join(folder, "log")];
  writeFileSync(data, body);
  // Connections open one after another, so that their requests do not all arrive in the same instant.
  const shape = perSecond
    ? [
        "--h1",
        `-c${connections}`,
        `--rps=${perSecond / connections}`,
        "-r1",
        `--rate-period=${Math.max(1, Math.round(1000 / perSecond))}ms`,
        `-n${perSecond * seconds}`,
      ]
    : ["-c1", "-m64", `-D${seconds}`];
  const { stdout } = await run("h2load", [...shape, "-d", data, `--log-file=${log}`, ...headerFlags(headers), url]);
  const rows = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split("\t").map(Number));
  rmSync(folder, { recursive: true });
  const times = rows.flatMap(([, status, micros = 0]) => (status === 200 ? micros / 1000 : [])).sort((a, b) => a - b);
  const at = (share: number): number => times[Math.floor(times.length * share)] ?? Number.NaN;
  return {
    perSecond: times.length / seconds,
    p50Ms: at(0.5),
    p99Ms: at(0.99),
    errors: Number(/(\d+) failed/.exec(stdout)?.[1]),
  };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

export type Contenders = Record<string, (seconds: number) => Promise<Sample>>;

/** Node goes on compiling for some thousands of calls, on the cores that are being measured. */
const WARM_UP_SECONDS = 8;

/** Warms each contender up, runs them in turn for several rounds, prints a table, and gives the medians. */
export async function interleave(
  contenders: Contenders,
  rounds: number,
  seconds: number,
): Promise<Record<string, Sample>> {
  const samples = new Map(Object.keys(contenders).map((name): [string, Sample[]] => [name, []]));
  for (const measure of Object.values(contenders)) await measure(WARM_UP_SECONDS);
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) samples.get(name)?.push(await measure(seconds));
  }
  console.log(
    "| work | calls a second: median (least to most) | median ms | 99th percentile ms | errors |\n| --- | --- | --- | --- | --- |",
  );
  const medians: Record<string, Sample> = {};
  for (const [name, taken] of samples) {
    const of = (field: keyof Sample): number[] => taken.map((sample) => sample[field]);
    const [perSecond, p50Ms, p99Ms] = [median(of("perSecond")), median(of("p50Ms")), median(of("p99Ms"))];
    const errors = of("errors").reduce((sum, count) => sum + count);
    const spread = [Math.min(...of("perSecond")), Math.max(...of("perSecond"))].map(Math.round).join(" to ");
    console.log(
      `| ${name} | ${Math.round(perSecond)} (${spread}) | ${p50Ms.toFixed(2)} | ${p99Ms.toFixed(2)} | ${errors} |`,
    );
    if (!perSecond) throw new Error(`"${name}" gave no right answer, so there is nothing to compare.`);
    medians[name] = { perSecond, p50Ms, p99Ms, errors };
  }
  return medians;
}

export function verdict(work: string, value: number, bound: "at least" | "at most", target: number): void {
  const met = bound === "at least" ? value >= target : value <= target;
  console.log(`\n${work}: ${value.toFixed(2)} (target: ${bound} ${target}; ${met ? "met" : "MISSED"})`);
}

export const rate = (subject: Sample | undefined, base: Sample | undefined): number =>
  (subject?.perSecond ?? 0) / (base?.perSecond ?? 0);
