import type { Command } from "commander";
import { messageOf, Refusal, UserError } from "../../base/errors.js";
import { readSourceFiles } from "../../declarations/read.js";
import type { SourceFile } from "../../declarations/types.js";
import { addCommand } from "../connect.js";
import { EXIT } from "../failure.js";
import { note, plural, print, printJson } from "../output.js";

interface Checked {
  capabilities: number;
  overlays: number;
  policy: boolean;
  warnings: string[];
}

export function addCheckCommands(program: Command): void {
  addCommand(program, "check", "validate declarations, overlays and policy, with no server", [
    "reach check catalogue/",
    "reach check --link link.yaml",
  ])
    .argument("<path...>", "YAML, JSON or JSON Lines files, folders of them, or - for standard input")
    .option("--link", "read each file as reach link does")
    .option("--strict", "also exit with 1 on a warning")
    .option("--json", "print JSON, for scripts")
    .action(runCheck);

  addCommand(program, "schema", "print the JSON Schema of the forms, for editors", [
    "reach schema > reach.schema.json",
  ]).action(async () => printJson((await import("../../declarations/forms/json-schema.js")).formsSchema()));
}

async function runCheck(paths: string[], flags: { link?: boolean; strict?: boolean; json?: boolean }): Promise<void> {
  const files = await readSourceFiles(paths);
  const { describeProblem } = await import("../../declarations/load.js");
  try {
    const checked = await (flags.link ? checkForLink : checkForApply)(files);
    const { capabilities, overlays, policy, warnings } = checked;
    if (flags.strict && warnings.length > 0) process.exitCode = EXIT.failed;
    if (flags.json) return printJson({ valid: true, problems: [], ...checked });
    for (const warning of warnings) note(`warning: ${warning}`);
    const found = [plural(capabilities, "capability", "capabilities")];
    if (overlays > 0) found.push(plural(overlays, "overlay"));
    if (policy) found.push("a policy");
    print(`Valid: ${found.join(", ")} in ${plural(files.length, "file")}.`);
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof UserError)) throw error;
    const problems = (error instanceof Refusal && error.details.fields) || [{ field: "", message: messageOf(error) }];
    process.exitCode = EXIT.failed;
    if (flags.json) return printJson({ valid: false, problems, warnings: [] });
    for (const problem of problems) note(describeProblem(problem));
    const isLinks = !flags.link && (await checkForLink(files).catch(() => undefined));
    note(
      `Found ${plural(problems.length, "problem")}.${isLinks ? " If this is Link's file, check it with --link." : ""}`,
    );
  }
}

async function checkForApply(files: SourceFile[]): Promise<Checked> {
  const { loadFiles } = await import("../../declarations/load.js");
  const { checkOverlayLimits, overlayWarnings } = await import("../../registry/plan-overlays.js");
  const { policyWarnings } = await import("../../registry/policy-warnings.js");
  const { Overlays } = await import("../../registry/overlays.js");
  const { declarations, policy, overlays = [] } = loadFiles(files);
  checkOverlayLimits(overlays);
  const overlaid = new Overlays(overlays);
  const tools = declarations.map((one) => overlaid.over(one));
  // If the files declare no capability, they must be about capabilities that providers register, which only a server
  // knows.
  const doubts =
    tools.length > 0 ? [...overlayWarnings(overlays, tools), ...(policy ? policyWarnings(policy, [], tools) : [])] : [];
  return {
    capabilities: new Set(declarations.map(({ capability }) => capability.name)).size,
    overlays: overlays.length,
    policy: policy !== undefined,
    warnings: doubts,
  };
}

async function checkForLink(files: SourceFile[]): Promise<Checked> {
  const { loadLinkFile } = await import("../../link/link-file.js");
  // A capability with no endpoint is served through --forward, whatever its address will be.
  const loaded = files.map((file) => loadLinkFile(file, "http://forward.invalid"));
  return {
    capabilities: loaded.reduce((sum, { offers }) => sum + offers.length, 0),
    overlays: 0,
    policy: false,
    warnings: loaded.flatMap(({ warnings }) => warnings),
  };
}
