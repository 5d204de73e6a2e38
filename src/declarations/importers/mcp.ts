import type { Client } from "@modelcontextprotocol/client";
import { z } from "zod";
import { UserError } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { featureForm, featureOfTool, MCP_FEATURES, toolOfFeature } from "../mcp-features.js";
import type { Effect, McpEndpoint } from "../types.js";
import {
  type Imported,
  type ImportOptions,
  importEach,
  objectIn,
  type ToolForm,
  textIn,
  UnimportableError,
} from "./imported.js";
import { toolDigest } from "./mcp-digest.js";

export interface McpImportOptions extends ImportOptions {
  /** Where the tools are served: `url`, or `argv` for Link. */
  endpoint: Omit<McpEndpoint, "type" | "tool">;
  /** Lets the server's later changes go live without review. */
  trusted?: boolean;
}

/** Reach passes a server's questions on to the caller. Some servers list a tool only to a client that says so. */
export const MCP_CLIENT_CAPABILITIES = { elicitation: { form: {}, url: {} } };

const MOST_PAGES = 2000;
const MOST_IDLE_PAGES = 20;
const MOST_LISTED_CHARACTERS = 64 * 1024 * 1024;

// Looser than the SDK's own result, which would refuse a whole page over one broken tool.
const PAGE = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

/** All pages of `tools/list`, each tool once. Throws a UserError if the list does not end. */
export async function listMcpTools(client: Pick<Client, "request">, signal?: AbortSignal): Promise<{ tools: Json[] }> {
  const tools = new Map<string, Json>();
  let cursor: string | undefined;
  let characters = 0;
  let idlePages = 0;
  for (let pages = 1; ; pages++) {
    const page = await client.request({ method: "tools/list", params: cursor === undefined ? {} : { cursor } }, PAGE, {
      signal,
    });
    const before = tools.size;
    for (const tool of page.tools as Json[]) {
      const text = JSON.stringify(tool);
      characters += text.length;
      tools.set(textIn(objectIn(tool).name) ?? text, tool);
    }
    // A cursor is opaque: only its absence ends the list, not an empty or a repeated one.
    cursor = page.nextCursor ?? undefined;
    if (cursor === undefined) return { tools: [...tools.values()] };
    idlePages = tools.size > before ? 0 : idlePages + 1;
    if (idlePages === MOST_IDLE_PAGES || pages === MOST_PAGES || characters > MOST_LISTED_CHARACTERS) {
      throw new UserError(
        `The MCP server's list of tools does not end: ${pages} pages gave ${tools.size} different tools.`,
      );
    }
  }
}

/** The server's tools, and after them an entry for its resources and one for its prompts, if it has those. */
export async function listMcpServer(client: Client, signal?: AbortSignal): Promise<{ tools: Json[] }> {
  const has = client.getServerCapabilities() ?? {};
  const server = client.getServerVersion()?.name ?? "mcp";
  const features = MCP_FEATURES.filter((one) => has[one]).map((one) => ({ name: toolOfFeature(one), server }));
  const { tools } = has.tools || features.length === 0 ? await listMcpTools(client, signal) : { tools: [] };
  return { tools: [...tools, ...features] };
}

/** Converts a `tools/list` result, bare or in its JSON-RPC reply. */
export function importMcpTools(result: Json, options: McpImportOptions): Imported {
  const tools = objectIn(result).tools ?? objectIn(objectIn(result).result).tools;
  if (!Array.isArray(tools)) throw new UserError('This is not the result of tools/list: it has no list of "tools".');
  const imported = importEach(
    tools.map(objectIn).map((tool, at) => {
      const label = textIn(tool.name) ?? `tools[${at}]`;
      return { label, names: [label], toForm: () => toForm(tool, options) };
    }),
    options,
  );
  for (const one of options.endpoint.url ? imported.declarations : [])
    (one.offer.endpoint as McpEndpoint).toolDigest = toolDigest(one);
  return imported;
}

function toForm(tool: JsonObject, { endpoint, trusted, prefix }: McpImportOptions): ToolForm {
  const name = textIn(tool.name);
  if (name === undefined) throw new UnimportableError("it has no name");
  const served = { endpoint: { ...endpoint, type: "mcp", tool: name }, upstream: trusted ? { trusted } : undefined };
  const feature = featureOfTool(name);
  // Without a prefix, this capability would have the same name for every server.
  const owner = prefix ? undefined : textIn(tool.server);
  if (feature) return { ...featureForm(feature), name: owner ? `${owner}.${feature}` : feature, ...served };
  const annotations = objectIn(tool.annotations);
  const title = textIn(tool.title) ?? textIn(annotations.title);
  return {
    name,
    title,
    description: textIn(tool.description) ?? title ?? name,
    effect: effectOfHints(annotations),
    input_schema: asJsonSchema(tool.inputSchema),
    output_schema: asJsonSchema(tool.outputSchema),
    idempotent: annotations.readOnlyHint === true,
    ...served,
  };
}

/** Absent where the hints say nothing. MCP gives `destructiveHint` no meaning on a tool that is read-only. */
function effectOfHints({ readOnlyHint, destructiveHint }: JsonObject): Effect | undefined {
  if (readOnlyHint === true) return "read";
  if (destructiveHint === true) return "destructive";
  return readOnlyHint === false ? "write" : undefined;
}

/** Keeps a schema that does not say `type: object` from being read as shorthand. */
function asJsonSchema(schema: Json | undefined): Json | undefined {
  if (!isJsonObject(schema) || schema.type === "object") return schema;
  return { $schema: "https://json-schema.org/draft/2020-12/schema", ...schema };
}
