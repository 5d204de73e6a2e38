import { type Command, Option } from "commander";
import { readSourceFiles } from "../../declarations/read.js";
import type { Difference, DiffResult, IntentOutcome } from "../../sdk/diff.js";
import { encodeValue } from "../../sdk/values.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { EXIT, reportFailure } from "../failure.js";
import { wholeNumber } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { createProgressBar } from "../progress.js";

interface DiffFlags extends ClientFlags {
  prune?: boolean;
  intents?: number;
  failOn: "any" | "breaking";
}

const SIGNS: Record<string, string> = { created: "+", updated: "~", deleted: "-" };
/** Past this many, what is wholly new is only named. */
const MOST_NEW_IN_FULL = 20;
const LONGEST_VALUE = 400;

export function addDiffCommand(program: Command): void {
  addClientCommand(program, "diff", "show what apply would change, what would break, and which intents would move", [
    "reach diff catalogue/",
    "reach diff catalogue/ --prune --fail-on breaking",
  ])
    .argument("<path...>", "YAML, JSON or JSON Lines files, folders of them, or - for standard input")
    .option("--prune", "compare as apply --prune would")
    .option("--intents <count>", "how many different recent intents to replay (default: 200)", wholeNumber)
    .addOption(
      new Option("--fail-on <what>", "exit with 1 on any difference, or only on a breaking one")
        .choices(["any", "breaking"])
        .default("any"),
    )
    .action(async (paths: string[], flags: DiffFlags) => {
      // Here 1 means a difference, so no failure may end with it.
      process.exitCode = await runDiff(paths, flags).catch((error) =>
        Math.max(reportFailure(error, flags.json === true), EXIT.usage),
      );
    });
}

async function runDiff(paths: string[], { prune, intents, failOn, ...flags }: DiffFlags): Promise<number> {
  const files = await readSourceFiles(paths);
  const bar = createProgressBar();
  const result = await connect(flags)
    .diff(files, { prune, intents, onProgress: ({ stage, done, total }) => bar.update(stage, done, total) })
    .finally(bar.clear);
  const breaking = result.differences.filter((one) => one.breaking.length > 0).length;
  if (flags.json) printJson(result);
  else printDiff(result, breaking);
  return (failOn === "any" ? result.differences.length : breaking) > 0 ? 1 : 0;
}

function printDiff({ differences, movedIntents, replayedIntents, warnings }: DiffResult, breaking: number): void {
  const isNew = ({ action, kind, comparedWith }: Difference): boolean =>
    action === "created" && !comparedWith && (kind === "capability" || kind === "offer");
  const isBrief = differences.filter(isNew).length > MOST_NEW_IN_FULL;
  for (const difference of differences) {
    const { kind, name, action, fields, comparedWith } = difference;
    print(`${SIGNS[action]} ${kind} ${name}${comparedWith ? `, against version ${comparedWith}` : ""}`);
    for (const field of isBrief && isNew(difference) ? [] : fields) {
      if (action === "created" && kind !== "policy" && !comparedWith) print(`    ${field.name}: ${shown(field.after)}`);
      else printField(field);
    }
    for (const reason of difference.breaking) print(`    BREAKING: ${reason}`);
  }
  if (isBrief) note("The values of what is new are left out; --json has them.");
  if (movedIntents.length > 0) print("\nIntents that would go elsewhere:");
  for (const { intent, caller, count, before, after } of movedIntents) {
    print(`  ${shown(intent)} (${caller}, ${plural(count, "time")}): ${placeOf(before)} -> ${placeOf(after)}`);
  }
  const replay = `${movedIntents.length} of ${plural(replayedIntents, "recent intent")} would go elsewhere.`;
  if (differences.length === 0) print("No differences.");
  else {
    const counts = `${plural(differences.length, "difference")}, ${breaking} breaking.`;
    print(`\n${counts} ${replayedIntents > 0 ? replay : "No recent intents were replayed."}`);
  }
  for (const warning of warnings) note(`warning: ${warning}`);
}

function printField({ name, before, after, overridden }: Difference["fields"][number]): void {
  const remark = overridden ? " (an overlay decides the value in use)" : "";
  if (Array.isArray(before) && Array.isArray(after)) {
    const [old, now] = [new Set(before.map((one) => encodeValue(one))), new Set(after.map((one) => encodeValue(one)))];
    const items = [
      ...before.flatMap((item) => (now.has(encodeValue(item)) ? [] : `      - ${shown(item)}`)),
      ...after.flatMap((item) => (old.has(encodeValue(item)) ? [] : `      + ${shown(item)}`)),
    ];
    for (const line of [`    ${name}:${items.length > 0 ? "" : " in another order"}${remark}`, ...items]) print(line);
    return;
  }
  const [old, now] = [written(before), written(after)];
  // Two long values are shown from the point where they start to differ.
  let same = 0;
  while (same < old.length && old[same] === now[same]) same++;
  const from = same > LONGEST_VALUE / 2 ? same - 40 : 0;
  print(`    ${name}: ${cut(old, from)} -> ${cut(now, from)}${remark}`);
}

function written(value: unknown): string {
  return value === undefined ? "(none)" : encodeValue(value);
}

function cut(text: string, from: number): string {
  return `${from > 0 ? "…" : ""}${text.slice(from, from + LONGEST_VALUE)}${text.length > from + LONGEST_VALUE ? "…" : ""}`;
}

function shown(value: unknown): string {
  return cut(written(value), 0);
}

function placeOf({ decision, capability }: IntentOutcome): string {
  if (decision === "matched") return capability ?? "";
  return capability ? `${capability}, once confirmed` : decision;
}
