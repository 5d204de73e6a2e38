import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { suggest } from "../../src/cli/commands/completion.js";
import { createProgram } from "../../src/cli/program.js";
import { CLI } from "../support/reach.js";

const program = createProgram();
const words = (line: string) => suggest(program, line).map(([, word]) => word);

test("every command is offered under its task, in the order of --help", () => {
  const listed = program.helpInformation().split("\n\n").slice(3).join("\n");
  const rows = suggest(program, "reach ").map(([group, word], at, all) =>
    group === all[at - 1]?.[0] ? word : `${group}: ${word}`,
  );
  expect(rows.join(" ")).toBe([...listed.matchAll(/^(\S.*)|^ {2}(\S+)/gm)].map((row) => row[1] ?? row[2]).join(" "));
  expect(program.commands.filter((command) => !command.helpGroup())).toEqual([]);
});

test("offers subcommands, options and choices, and leaves a file's name to the shell", () => {
  expect(words("reach token r")).toEqual(["revoke", "rotate"]);
  expect(words("reach serve --port 1 --li")).toEqual(["--link"]);
  expect(words("reach completion ")).toEqual(["bash", "zsh", "fish"]);
  expect([words("reach serve --link "), words("reach link --sup")]).toEqual([[], []]);
});

test("the script works in bash", () => {
  const script = `reach() { "$NODE" "$CLI" "$@"; }; eval "$(reach completion bash)"
    COMP_LINE='reach token r'; COMP_POINT=13; _reach; echo "\${COMPREPLY[*]}"`;
  const env = { PATH: process.env.PATH, NODE: process.execPath, CLI };
  expect(execFileSync("bash", ["--norc", "-c", script], { env, encoding: "utf8" })).toBe("revoke rotate\n");
});
