import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { z } from "zod";
import { anyText, flag, text } from "../../declarations/forms/fields.js";

/** An item of VS Code's `inputs`: a value that VS Code asks for, and keeps where no other program can read it. */
export const inputForm = z.object(
  {
    id: text,
    description: anyText.nullish(),
    default: anyText.nullish(),
    password: flag.nullish(),
    options: z.array(z.union([anyText, z.object({ value: anyText }).transform(({ value }) => value)])).nullish(),
  },
  "must be a map with an id",
);
export type Input = z.output<typeof inputForm>;

/** What the `${…}` of one file stand for. */
export interface Scope {
  /** Where relative paths start. */
  folder: string;
  /** Absent for a file that its client uses in every workspace. */
  workspace?: string;
  inputs: Input[];
}

/** What an entry needs and Link does not have. */
export interface Unresolved {
  message: string;
  input?: Input;
}

const WORKSPACE_VARIABLE = "REACH_WORKSPACE_FOLDER";
const WORKSPACE_NAME = /^(workspaceFolder|workspaceRoot|workspaceFolderBasename)(?::(?!-)(.+))?$/;
const EDITOR_NAME = /^(config|command|extensionInstallFolder):(?!-)/;
const ENV_NAME = /^(?:env:)?(\w+)(?::-(.*))?$/s;

export function scopeOf(file: string, inputs: Input[]): Scope {
  const home = dirname(resolve(file));
  const isForAll = home === join(homedir(), ".cursor") || /[\\/]User([\\/]profiles[\\/][^\\/]+)?$/.test(home);
  const own = [".vscode", ".cursor"].includes(basename(home)) ? dirname(home) : home;
  const given = process.env[WORKSPACE_VARIABLE];
  const workspace = given ? resolve(given) : isForAll ? undefined : own;
  return { folder: workspace ?? home, workspace, inputs };
}

/** The environment variable that gives an input its value. */
export function inputVariable(id: string): string {
  return `REACH_INPUT_${id.toUpperCase().replace(/[^\p{L}\p{N}]/gu, "_")}`;
}

/** Whether a variable of Reach's own is one that a client's file reads. */
export function isFileVariable(name: string): boolean {
  return name === WORKSPACE_VARIABLE || name.startsWith("REACH_INPUT_");
}

/**
 * Fills in a text's variables in one pass, so that a value which holds `${` stays as it is. A `${NAME}` whose value
 * differs in `ownEnv` is left for the program to read: mcp-remote and shells do.
 */
export function fillVariables(
  written: string,
  scope: Scope,
  report: (unresolved: Unresolved) => void,
  ownEnv: Record<string, string> = {},
): string {
  return written.replace(/\$\{([^}]*)\}/g, (whole, name: string) => {
    if (Object.hasOwn(ownEnv, name) && ownEnv[name] !== process.env[name]) return whole;
    const value = findValue(name, scope) ?? whole;
    if (typeof value === "string") return value;
    report({ ...value, message: `${whole} ${value.message}` });
    return whole;
  });
}

/** Gives `undefined` for a text that no client treats as a variable, such as a shell's `${name%.txt}`. */
function findValue(name: string, { workspace, inputs }: Scope): string | Unresolved | undefined {
  if (name === "userHome") return homedir();
  if (name === "pathSeparator" || name === "/") return sep;
  if (name === "cwd") return process.cwd();
  if (EDITOR_NAME.test(name)) return { message: "is known only to the editor, so write its value in its place" };

  const [, kind, folderName] = WORKSPACE_NAME.exec(name) ?? [];
  if (kind) {
    if (!workspace) return { message: `has no value in a file for all workspaces, so set ${WORKSPACE_VARIABLE}` };
    if (folderName && folderName !== basename(workspace))
      return { message: "is another folder of the editor's, so write its path in its place" };
    return kind === "workspaceFolderBasename" ? basename(workspace) : workspace;
  }
  if (name.startsWith("input:")) {
    const id = name.slice("input:".length);
    const input = inputs.findLast((one) => one.id === id) ?? { id };
    const variable = inputVariable(id);
    return process.env[variable] ?? (input.default || { message: `has no value, so set ${variable}`, input });
  }
  const [, variable = name.match(/^env:(.+)/)?.[1], fallback] = ENV_NAME.exec(name) ?? [];
  if (variable === undefined) return undefined;
  const value = Object.hasOwn(process.env, variable) ? process.env[variable] : undefined;
  return value || (fallback ?? value ?? { message: `needs the variable ${variable}, which is not set` });
}
