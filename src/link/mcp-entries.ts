import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../base/json.js";
import { fixName } from "../declarations/forms/capability-form.js";
import { anyText, flag, list, map, read, text } from "../declarations/forms/fields.js";
import { formatPath } from "../declarations/path.js";
import { expandVariables } from "./adapters/processes.js";
import type { StdioCommand } from "./adapters/stdio-types.js";

/** One stdio server of an `mcpServers` section. */
export interface McpServerEntry {
  /** Goes before the name of each of its tools. */
  name: string;
  command: StdioCommand;
  includeTools?: string[];
  excludeTools: string[];
  /** Its new tools, texts and schemas go live without review. */
  trusted: boolean;
}

// Each client adds keys of its own. Those that withhold a server or a tool are honoured, and the rest ignored.
const entryForm = z.object(
  {
    command: text,
    args: z.array(anyText, "must be a list").nullish(),
    env: map(anyText).nullish(),
    cwd: text.nullish(),
    disabled: flag.nullish(),
    enabled: flag.nullish(),
    trusted: flag.nullish(),
    includeTools: list(text).optional(),
    excludeTools: list(text).optional(),
    disabledTools: list(text).optional(),
  },
  "must be a map with command and args",
);

/** An entry that cannot be used is left out with a warning, and does not stop the rest. */
export function readMcpServers(section: JsonObject, warn: (message: string) => void): McpServerEntry[] {
  const entries = new Map<string, McpServerEntry>();
  for (const [key, value] of Object.entries(section)) {
    try {
      const entry = readEntry(key, value);
      if (entry && entries.has(entry.name)) throw new Error(`its name ${entry.name} is taken`);
      if (entry) entries.set(entry.name, entry);
    } catch (error) {
      warn(`The MCP server ${key} is left out: ${messageOf(error)}`);
    }
  }
  return [...entries.values()];
}

function readEntry(key: string, value: Json): McpServerEntry | undefined {
  if (isJsonObject(value) && !value.command && (value.url || value.serverUrl || value.httpUrl)) {
    throw new Error("it has a URL, so Reach can call it directly; use `reach import mcp URL`");
  }
  const problems: string[] = [];
  const entry = read(entryForm, value, (path, message) => problems.push(`${formatPath(path) || "it"} ${message}`));
  if (!entry) throw new Error(problems.join("; "));
  if (entry.disabled || entry.enabled === false) return undefined;
  const name = fixName(key);
  if (!name) throw new Error("its name needs a letter or a digit");
  return {
    name,
    command: {
      argv: [entry.command, ...(entry.args ?? [])].map(expandVariables),
      env: entry.env ?? undefined,
      cwd: entry.cwd ? expandVariables(entry.cwd) : undefined,
    },
    includeTools: entry.includeTools,
    excludeTools: [...(entry.excludeTools ?? []), ...(entry.disabledTools ?? [])],
    trusted: entry.trusted === true,
  };
}
