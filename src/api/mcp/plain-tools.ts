import {
  isSpecType,
  type ListToolsResult,
  ProtocolError,
  ProtocolErrorCode,
  type Tool,
} from "@modelcontextprotocol/server";
import { LRUCache } from "lru-cache";
import type { JsonObject } from "../../base/json.js";
import { featureOf } from "../../declarations/mcp-features.js";
import type { Effect } from "../../declarations/types.js";
import { type Capability, type Catalogue, mayCall } from "../../registry/catalogue.js";
import { toPageToken, toPosition } from "../page-tokens.js";
import { DEFAULT_TOOLS } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { toDeclaredParams } from "./plain-arguments.js";
import { toPlainSchema } from "./plain-schema.js";
import { isEnabled } from "./sources.js";
import { HASH_MARK, toolName } from "./tool-names.js";

const PAGE_SIZE = 500;
const HINTS: Record<Effect, Tool["annotations"]> = {
  read: { readOnlyHint: true, destructiveHint: false },
  write: { readOnlyHint: false, destructiveHint: false },
  destructive: { readOnlyHint: false, destructiveHint: true },
};
const ANY_PARAMS = { additionalProperties: true };
const hashedNames = new LRUCache<string, string>({ max: 10_000 });

/** What the agent may call, after the default tools, which a model needs for a slow call or an approval. */
export function listPlainTools({ parts, principal }: McpExchange, cursor: string | undefined): ListToolsResult {
  const listing = ["tools", principal.tenant, principal.agent];
  const after = lastNameOf(listing, cursor ?? "");
  const rest = parts.catalogue
    .list(principal.tenant)
    .filter((one) => one.name > after && isEnabled(one) && mayCall(principal, one) && !featureOf(one.record.spec))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const page = rest.slice(0, PAGE_SIZE);
  const tools = [...(cursor ? [] : DEFAULT_TOOLS), ...page.map((capability) => toTool(parts.catalogue, capability))];
  if (page.length === rest.length) return { tools };
  return { tools, nextCursor: toPageToken(listing, page.at(-1)?.name ?? "") };
}

function lastNameOf(listing: string[], cursor: string): string {
  try {
    return toPosition(listing, cursor);
  } catch {
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, "cursor is not a nextCursor of this list of tools.");
  }
}

/** The capability that a plain tool stands for. The right to it is checked by the call. */
export function capabilityOfTool({ parts, principal }: McpExchange, tool: string): string | undefined {
  const { catalogue } = parts;
  if (!tool.includes(HASH_MARK)) return catalogue.get(principal.tenant, tool.replaceAll("__", "."))?.name;
  const known = hashedNames.get(tool);
  if (known) return catalogue.get(principal.tenant, known)?.name;
  const found = catalogue.list(principal.tenant).find(({ name }) => toolName(name) === tool)?.name;
  hashedNames.set(tool, found);
  return found;
}

export function paramsOfTool({ parts, principal }: McpExchange, name: string, args: JsonObject): JsonObject {
  const capability = parts.catalogue.get(principal.tenant, name);
  return toDeclaredParams(capability && inputSchemaOf(parts.catalogue, capability), args);
}

export function inputSchemaOf(catalogue: Catalogue, capability: Capability): JsonObject | undefined {
  const offer = catalogue.targets(capability)[0]?.offer ?? [...capability.offers.values()].find((one) => !one.disabled);
  return offer?.spec.inputSchema;
}

/** With no output schema: a call that outlasts its wait answers with an id to poll, which would not fit one. */
function toTool(catalogue: Catalogue, capability: Capability): Tool {
  const { name, title, description, effect } = capability.record.spec;
  const texts = { name: toolName(name), title: title ?? name, description, annotations: HINTS[effect] };
  const tool = { ...texts, inputSchema: toPlainSchema(inputSchemaOf(catalogue, capability) ?? ANY_PARAMS) };
  return isSpecType.Tool(tool) ? (tool as Tool) : { ...texts, inputSchema: { type: "object" } };
}
