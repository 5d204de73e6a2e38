import type { Command } from "commander";
import { readSourceFiles } from "../../declarations/read.js";
import { EFFECTS } from "../../declarations/types.js";
import type { ApplyResult } from "../../sdk/catalogue.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { note, print, printJson, printLines } from "../output.js";
import { createProgressBar } from "../progress.js";
import { formatTable } from "../table.js";

const MOST_CREATED_SHOWN = 60;
const MOST_INFERRED_SHOWN = 60;

export function addApplyCommand(program: Command): void {
  addClientCommand(program, "apply", "declare capabilities, overlays and policy from files, and show what changes", [
    "reach apply examples/shop",
    "reach apply tools.yaml policy.yaml --prune --dry-run",
  ])
    .argument("<path...>", "YAML, JSON or JSON Lines files, folders of them, or - for standard input")
    .option("--dry-run", "show what would change, and write nothing")
    .option("--prune", "also delete the applied offers and overlays that the files leave out")
    .action(async (paths: string[], flags: ClientFlags & { dryRun?: boolean; prune?: boolean }) => {
      const { dryRun, prune } = flags;
      const files = await readSourceFiles(paths);
      const bar = createProgressBar();
      const result = await connect(flags)
        .apply(files, { dryRun, prune, onProgress: ({ stage, done, total }) => bar.update(stage, done, total) })
        .finally(bar.clear);
      if (flags.json) return printJson(result);
      printChanges(result.changes);
      print(summarise(result, dryRun));
      printInferred(result.inferredEffects);
      for (const warning of result.warnings) note(`warning: ${warning}`);
    });
}

/** A long run of additions is cut short; every update and deletion is shown. */
export function printChanges(changes: ApplyResult["changes"]): void {
  let created = 0;
  const shown = changes.filter(({ action }) => action !== "created" || ++created <= MOST_CREATED_SHOWN);
  const rows = shown.map(({ action, kind, name, fields }) => [
    action,
    kind,
    fields.length > 0 ? `${name} (${fields.join(", ")})` : name,
  ]);
  if (rows.length > 0) printLines(formatTable([], rows, 0));
  if (shown.length < changes.length) print(`and ${changes.length - shown.length} more created; --json lists them all`);
}

function printInferred(inferred: ApplyResult["inferredEffects"]): void {
  if (inferred.length > 0) print("Effects that were inferred; write `effect:` where one is wrong:");
  for (const effect of EFFECTS) {
    const names = inferred.flatMap((one) => (one.effect === effect ? one.capability : []));
    const more = names.length - MOST_INFERRED_SHOWN;
    const rest = more > 0 ? `, and ${more} more; --json lists them all` : "";
    if (names.length > 0) print(`  ${effect}: ${names.slice(0, MOST_INFERRED_SHOWN).join(", ")}${rest}`);
  }
}

function summarise({ changes, unchanged }: ApplyResult, dryRun: boolean | undefined): string {
  const counts = ["created", "updated", "deleted"].map(
    (action) => `${changes.filter((change) => change.action === action).length} ${action}`,
  );
  return `${dryRun ? "Dry run, nothing written: " : ""}${counts.join(", ")}, ${unchanged} unchanged.`;
}
