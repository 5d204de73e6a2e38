import { type Command, InvalidArgumentError, Option } from "commander";
import type { Evaluation } from "../../routing/eval/evaluate.js";
import { addCommand } from "../connect.js";
import { EXIT } from "../failure.js";
import { note, print, printJson, printLines } from "../output.js";
import { createDownloadBar, createProgressBar } from "../progress.js";
import { formatTable, percent, printFacts } from "../table.js";

/** The figures that a floor can be set for, with the flag's word for each. */
const FLOORS = {
  top_1: "top1",
  top_5: "top5",
  precision: "precision",
  coverage: "coverage",
  refused: "refused",
} as const;

const MISSES_SHOWN = 20;

interface Flags extends Partial<Record<`min${Capitalize<(typeof FLOORS)[keyof typeof FLOORS]>}`, number>> {
  config?: string;
  model?: string;
  params: boolean;
  allRunnable?: boolean;
  learn?: string;
  writtenExamples?: string;
  maxWrongWrites?: number;
  fit?: number;
  json?: boolean;
}

export function addEvalCommand(program: Command): void {
  const command = addCommand(program, "eval", "measure routing on labelled queries, with no server", [
    "reach eval tools/ queries.jsonl",
    "reach eval tools/ queries.jsonl --min-top1 90% --min-precision 98% --max-wrong-writes 0",
    "reach eval tools/ queries.jsonl --all-runnable --learn earlier.jsonl",
    "reach eval tools/ queries.jsonl --fit 99%",
  ])
    .argument("<capabilities>", "a file or folder that `reach apply` takes")
    .argument("<queries>", 'one a line: {"intent": "…", "params": {…}, "expect": ["name"]}; expect [] must not run')
    .option("--config <file>", "take the routing settings from the server's configuration")
    .option("--model <model>", "default, none, a folder or a name on the hub (default: REACH_MODEL)")
    .option("--no-params", "route by the intent alone")
    .option("--all-runnable", "let every confident match run, whatever its effect, to measure ranking alone")
    .option("--learn <queries>", "first replay these labelled queries as the caller's successful calls")
    .option(
      "--written-examples <file>",
      'add model-written examples, one capability a line: {"name": "…", "examples": ["…"]}',
    )
    .addOption(
      new Option("--fit [precision]", "propose thresholds that reach this precision").preset("95%").argParser(share),
    );
  for (const word of Object.values(FLOORS)) {
    command.option(`--min-${word} <share>`, `exit with 1 if ${word} is lower`, share);
  }
  command
    .option("--max-wrong-writes <count>", "exit with 1 if more wrong writes would run", count)
    .option("--json", "print JSON")
    .action(run);
}

function share(text: string): number {
  const value = text.endsWith("%") ? Number(text.slice(0, -1)) / 100 : Number(text);
  if (/\d/.test(text) && value >= 0 && value <= 1) return value;
  throw new InvalidArgumentError("Write a share as 0.95 or 95%.");
}

function count(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Write a whole number, such as 0.");
}

async function run(capabilities: string, queries: string, flags: Flags, command: Command): Promise<void> {
  const { readLabelledSet, readQueries, withWrittenExamples } = await import("../../routing/eval/labelled.js");
  const { evaluate } = await import("../../routing/eval/evaluate.js");
  const { readRoutingSettings } = await import("../../routing/read-settings.js");
  const { createLogger } = await import("../../telemetry/log.js");
  const settings = await readRoutingSettings(flags.config, flags.model);
  const set = await readLabelledSet(capabilities, queries);
  if (!flags.params) for (const query of set.queries) query.params = undefined;
  if (flags.writtenExamples !== undefined)
    set.capabilities = await withWrittenExamples(set.capabilities, flags.writtenExamples);
  const earlierCalls = flags.learn === undefined ? [] : await readQueries(flags.learn, set.capabilities);
  const bar = createProgressBar();
  const evaluation = await evaluate(set, {
    settings,
    log: createLogger("warn"),
    targetPrecision: flags.fit,
    allRunnable: flags.allRunnable,
    earlierCalls,
    onDownload: createDownloadBar().onDownload,
    onProgress: bar.update,
  }).finally(bar.clear);

  if (flags.json) printJson(evaluation);
  else show(evaluation, flags.allRunnable);
  const failures = Object.entries(FLOORS).flatMap(([figure, word]) => {
    const floor = command.getOptionValue(new Option(`--min-${word}`).attributeName());
    const value = evaluation[figure as keyof typeof FLOORS];
    if (floor === undefined || (value !== null && value >= floor)) return [];
    return `${word} is ${value === null ? "not measurable on these queries" : shown(value)}; --min-${word} asks for ${shown(floor)}.`;
  });
  if (evaluation.wrong_writes > (flags.maxWrongWrites ?? Infinity)) {
    failures.push(`Wrong writes: ${evaluation.wrong_writes}; --max-wrong-writes allows ${flags.maxWrongWrites}.`);
  }
  if (evaluation.fit === null) {
    failures.push(
      `No threshold reaches a precision of ${shown(flags.fit)}. Add examples or not_for to the confused pairs.`,
    );
  }
  for (const failure of failures) note(failure);
  if (failures.length > 0) process.exitCode = EXIT.failed;
}

function shown(value: number | null | undefined): string {
  return typeof value === "number" ? `${(100 * value).toFixed(1)}%` : "-";
}

function showMisses(misses: Evaluation["misses"]): void {
  if (misses.length === 0) return;
  const rows = misses
    .slice(0, MISSES_SHOWN)
    .map(({ intent, expect, decision, best, confidence }) => [
      decision === "matched" ? "runs wrongly" : decision,
      expect[0] ?? "(out of scope)",
      best ?? "",
      percent(confidence),
      intent,
    ]);
  printLines(`\n${formatTable(["MISS", "EXPECTED", "BEST", "CONFIDENCE", "QUERY"], rows)}`);
  if (misses.length > MISSES_SHOWN) print(`And ${misses.length - MISSES_SHOWN} more, which --json lists.`);
}

function showEffects({ reads, writes }: Evaluation, allRunnable: boolean): void {
  const rows = Object.entries({ reads, writes }).map(([effect, part]) => [
    effect,
    part.queries,
    shown(part.top_1),
    shown(part.coverage),
    part.runs,
    part.wrong_runs,
    shown(part.precision),
  ]);
  printLines(`\n${formatTable(["EFFECT", "IN SCOPE", "TOP-1", "COVERAGE", "RUNS", "WRONG", "PRECISION"], rows)}`);
  if (writes.queries > 0 && !allRunnable) {
    print("A write runs only when the choice is no guess. --all-runnable measures ranking alone.");
  }
}

function show(evaluation: Evaluation, allRunnable = false): void {
  const { latency_ms: latency, fit } = evaluation;
  printFacts({
    Matcher: evaluation.matcher,
    Capabilities: evaluation.capabilities,
    Queries: `${evaluation.queries}, of which ${evaluation.out_of_scope} out of scope`,
    Learned: evaluation.learned === 0 ? "" : `${evaluation.learned} wordings`,
    "Top-1": shown(evaluation.top_1),
    "Top-5": shown(evaluation.top_5),
    Precision: `${shown(evaluation.precision)} of the calls that would run are right`,
    Coverage: `${shown(evaluation.coverage)} of in-scope queries would run`,
    Refused: evaluation.refused === null ? "" : `${shown(evaluation.refused)} of out-of-scope queries would not run`,
    "Wrong writes": `${evaluation.wrong_writes} would run`,
    Calibration: `confidence is off by ${shown(evaluation.calibration_error)} on average`,
    Latency: `${latency.median.toFixed(1)} ms at the median, ${latency.p95.toFixed(1)} ms at the 95th percentile`,
  });
  showEffects(evaluation, allRunnable);
  const bins = evaluation.calibration.map(({ from, to, queries, right }) => [
    `${from} to ${to}`,
    queries,
    shown(right),
  ]);
  printLines(`\n${formatTable(["CONFIDENCE", "QUERIES", "RIGHT"], bins)}`);
  const pairs = evaluation.confused.map((pair) => [
    pair.expected ?? "(out of scope)",
    pair.chosen,
    pair.queries,
    pair.ran,
    pair.example,
  ]);
  if (pairs.length > 0) printLines(`\n${formatTable(["EXPECTED", "CHOSEN", "QUERIES", "RAN", "FOR EXAMPLE"], pairs)}`);
  showMisses(evaluation.misses);
  if (!fit) return;
  printLines(
    `\n# Precision ${shown(fit.precision)} and coverage ${shown(fit.coverage)} on these queries; check it on others.`,
  );
  printLines(`routing:\n  match_threshold: ${fit.match_threshold}\n  no_match_threshold: ${fit.no_match_threshold}`);
}
