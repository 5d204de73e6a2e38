import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { parse as parseEnvFile } from "dotenv";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { fixName } from "../../declarations/forms/capability-form.js";
import { anyText, flag, list, map, read, text } from "../../declarations/forms/fields.js";
import { formatPath } from "../../declarations/path.js";
import { decodeSource } from "../../declarations/read.js";
import type { StdioCommand } from "../adapters/stdio-types.js";
import { fillVariables, type Input, type Scope, type Unresolved } from "./variables.js";

/** One server of a client's file. */
export interface McpServerEntry {
  /** Goes before the name of each of its tools. */
  name: string;
  command: StdioCommand;
  includeTools?: string[];
  excludeTools: string[];
  /** Its new tools, texts and schemas go live without review. */
  trusted: boolean;
}

export interface McpServers {
  entries: McpServerEntry[];
  /** One for each entry that is left out. */
  warnings: string[];
  missingInputs: Input[];
}

// Each client adds keys of its own. Those that withhold a server or a tool are honoured, and the rest ignored.
const commonKeys = {
  trusted: flag.nullish(),
  tools: list(z.unknown()).optional(),
  includeTools: list(text).optional(),
  excludeTools: list(text).optional(),
  disabledTools: list(text).optional(),
};

const programForm = z.object({
  ...commonKeys,
  command: text,
  args: z.array(anyText, "must be a list").nullish(),
  env: map(anyText.nullable()).nullish(),
  envFile: anyText.nullish(),
  cwd: anyText.nullish(),
  sandboxEnabled: flag.nullish(),
});

const remoteForm = z.object({
  ...commonKeys,
  url: text,
  type: text.nullish(),
  headers: map(anyText, z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a header's name")).nullish(),
});

const switchForm = z.object(
  { disabled: flag.nullish(), enabled: flag.nullish() },
  "must be a map with command and args, or with url",
);

const MAX_ENV_FILE_BYTES = 1024 * 1024;

type Fill = (written: string, ownEnv?: Record<string, string>) => string;

/** An entry that cannot be used is left out with a warning, and does not stop the rest. */
export function readMcpServers(section: JsonObject, scope: Scope): McpServers {
  const entries = new Map<string, McpServerEntry>();
  const inputs = new Map<string, Input>();
  const warnings: string[] = [];
  for (const [key, value] of Object.entries(section)) {
    const problems = new Set<string>();
    const report = ({ message, input }: Unresolved): void => {
      problems.add(message);
      if (input) inputs.set(input.id, input);
    };
    try {
      const entry = readEntry(key, value, (written, own) => fillVariables(written, scope, report, own), scope.folder);
      if (entry && entries.has(entry.name)) throw new Error(`its name ${entry.name} is taken`);
      if (entry && problems.size === 0) entries.set(entry.name, entry);
    } catch (error) {
      // If a path or URL still holds a variable, only the missing variable is reported.
      if (problems.size === 0) problems.add(messageOf(error));
    }
    if (problems.size > 0) warnings.push(`The MCP server ${key} is left out: ${[...problems].join("; ")}`);
  }
  return { entries: [...entries.values()], warnings, missingInputs: [...inputs.values()] };
}

function readEntry(key: string, value: Json, fill: Fill, folder: string): McpServerEntry | undefined {
  const { disabled, enabled } = readOrThrow(switchForm, value);
  if (disabled || enabled === false || !isJsonObject(value)) return undefined;
  const name = fixName(key);
  if (!name) throw new Error("its name needs a letter or a digit");
  const url = value.command ? undefined : (value.url ?? value.serverUrl ?? value.httpUrl);
  const entry = url ? readOrThrow(remoteForm, { ...value, url }) : readOrThrow(programForm, value);
  const isToolList = entry.tools?.every((tool) => typeof tool === "string" && tool !== "*");
  return {
    name,
    command: "url" in entry ? toRemote(entry, fill) : toProgram(entry, fill, folder),
    includeTools: entry.includeTools ?? (isToolList ? (entry.tools as string[]) : undefined),
    excludeTools: [...(entry.excludeTools ?? []), ...(entry.disabledTools ?? [])],
    trusted: entry.trusted === true,
  };
}

function toProgram(entry: z.output<typeof programForm>, fill: Fill, folder: string): StdioCommand {
  if (entry.sandboxEnabled) throw new Error("it asks for a sandbox, and Link has none; run it in a container instead");
  const pathOf = (written: string): string => resolve(folder, fill(withHome(written)));
  const written = Object.entries(entry.env ?? {});
  const ownEnv = Object.fromEntries(written.flatMap(([key, value]) => (value === null ? [] : [[key, fill(value)]])));
  const args = entry.args ?? [];
  // Cursor takes a whole command line as the command.
  const isLine = args.length === 0 && !existsSync(pathOf(entry.command));
  const words = isLine ? splitWords(entry.command) : [entry.command, ...args];
  const argv = words.map((word) => fill(withHome(word), ownEnv));
  const cwd = pathOf(entry.cwd ?? "");
  const fromFile = entry.envFile ? readEnvFile(pathOf(entry.envFile)) : {};
  for (const [key] of written) delete fromFile[key];
  return { argv, cwd, filledEnv: { ...fromFile, ...ownEnv } };
}

function toRemote(entry: z.output<typeof remoteForm>, fill: Fill): StdioCommand {
  const url = fill(entry.url);
  const headers = Object.entries(entry.headers ?? {}).map(([key, value]) => [key, fill(value).trim()] as const);
  const [unsendable] = headers.find(([, value]) => /[^ -~]/.test(value)) ?? [];
  if (unsendable)
    throw new Error(
      `its header ${unsendable} holds a line break or a character outside ASCII; check how it was copied`,
    );
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Error("its url must start with http:// or https://");
  const { username, password } = new URL(url);
  if (username || password) throw new Error("its url holds a password; put that in headers, as Authorization");
  return { url, headers: Object.fromEntries(headers), transport: entry.type === "sse" ? "sse" : undefined };
}

function readEnvFile(path: string): Record<string, string> {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new Error(`its envFile ${path} does not exist`);
  if (!found.isFile() || found.size > MAX_ENV_FILE_BYTES)
    throw new Error(`its envFile ${path} is not a file of at most 1 MiB`);
  const { text: content } = decodeSource(path, readFileSync(path));
  // UTF-16 with no byte order mark is valid UTF-8, in which no line would match.
  if (content.includes("\0")) throw new Error(`${path} is not UTF-8 text; save it with the encoding UTF-8`);
  return parseEnvFile(content);
}

function withHome(written: string): string {
  return written.replace(/^~(?=\/|$)/, homedir);
}

function splitWords(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\$\{[^}]*\}|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function readOrThrow<T>(form: z.ZodType<T>, value: Json): T {
  const problems: string[] = [];
  const found = read(form, value, (path, message) => problems.push(`${formatPath(path) || "it"} ${message}`));
  if (!found) throw new Error(problems.join("; "));
  return found;
}
