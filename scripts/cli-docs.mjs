// Rewrites the part of docs/cli.md below its marker from the commands themselves. With --check it only compares.
// Build first: npm run build && node scripts/cli-docs.mjs
import { readFileSync, writeFileSync } from "node:fs";
import { createProgram } from "../dist/src/cli/program.js";

const PAGE = new URL("../docs/cli.md", import.meta.url);
const MARKER = "<!-- The rest is written by scripts/cli-docs.mjs. -->";

const prose = (text) => text.replace(/[|*<]/g, "\\$&");
const row = (term, meaning) => `| \`${term.replaceAll("|", "\\|")}\` | ${prose(meaning)} |`;

function examplesOf(command) {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help.split("\nExamples:\n")[1]?.trimEnd().replace(/^ {2}/gm, "");
}

function describe(command, path) {
  const name = `${path} ${command.name()}`;
  const below = command.commands.flatMap((each) => describe(each, name));
  const examples = examplesOf(command);
  if (!examples && below.length > 0) return below;
  const help = command.createHelp();
  const options = command.options.filter((option) => !option.hidden && option.helpGroupHeading !== "Common options:");
  const rows = [
    ...command.registeredArguments.map((each) => row(each.name(), help.argumentDescription(each))),
    ...options.map((each) => row(each.flags, `${each.mandatory ? "required: " : ""}${help.optionDescription(each)}`)),
  ];
  const summary = prose(command.description()).replace(/^./, (first) => first.toUpperCase());
  return [
    `### \`${`${name} ${command.usage().replace(/\[(options|command)\] ?/g, "")}`.trim()}\``,
    `${summary}.`,
    rows.length > 0 && ["| takes | meaning |", "| --- | --- |", ...rows].join("\n"),
    examples && `\`\`\`sh\n${examples}\n\`\`\``,
    ...below,
  ].filter(Boolean);
}

const blocks = createProgram().commands.flatMap((command, at, all) => [
  ...(command.helpGroup() === all[at - 1]?.helpGroup() ? [] : [`## ${command.helpGroup().replace(":", "")}`]),
  ...describe(command, "reach"),
]);
const before = readFileSync(PAGE, "utf8");
const after = `${before.split(MARKER)[0]}${[MARKER, ...blocks].join("\n\n")}\n`;
if (!process.argv.includes("--check")) writeFileSync(PAGE, after);
else if (after !== before) {
  console.error("docs/cli.md is out of date. Run: npm run build && node scripts/cli-docs.mjs");
  process.exitCode = 1;
}
