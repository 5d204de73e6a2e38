import type { JsonObject } from "../base/json.js";
import type { CapabilitySpec } from "./types.js";

// An MCP server's resources are one read capability, and its prompts another. A call's params are an MCP request's,
// with its `method` beside them.

/** Not MCP's own: it runs for as long as a client subscribes, and reports the updates of `uris` as its progress. */
export const WATCH_METHOD = "resources/watch";
export const MOST_WATCHED_URIS = 100;

export const FEATURE_METHODS = {
  resources: ["resources/list", "resources/templates/list", "resources/read", "completion/complete", WATCH_METHOD],
  prompts: ["prompts/list", "prompts/get", "completion/complete"],
};
export type McpFeature = keyof typeof FEATURE_METHODS;
export const MCP_FEATURES = Object.keys(FEATURE_METHODS) as McpFeature[];

/** The field of each listing's result that holds its items. */
export const LISTED_UNDER = {
  "resources/list": "resources",
  "resources/templates/list": "resourceTemplates",
  "prompts/list": "prompts",
} as const;
export type ListMethod = keyof typeof LISTED_UNDER;

/**
 * The text that an endpoint has in place of a tool's name. MCP allows neither `/` nor `*` in a tool's name, so the two
 * cannot clash.
 */
export const toolOfFeature = (feature: McpFeature): string => `${feature}/*`;

export function featureOfTool(tool: string): McpFeature | undefined {
  return tool === "resources/*" ? "resources" : tool === "prompts/*" ? "prompts" : undefined;
}

/** The tag tells such a capability from a tool of the same name, also where its endpoint is behind Link or a peer. */
export function featureOf({ name, tags, effect }: Pick<CapabilitySpec, "name" | "tags" | "effect">) {
  if (effect !== "read") return undefined;
  return MCP_FEATURES.find((feature) => name.endsWith(feature) && tags.includes(`mcp-${feature}`));
}

/** Whether a call only lists, completes or watches, as clients do unasked, and so gets no resource or prompt itself. */
export function isBrowsing(capability: Parameters<typeof featureOf>[0], { method }: JsonObject): boolean {
  const feature = featureOf(capability);
  if (!feature || method === "resources/read" || method === "prompts/get") return false;
  return FEATURE_METHODS[feature].includes(method as string);
}

const [text, object] = [{ type: "string" }, { type: "object" }];
const OWN_PARAMS: Record<McpFeature, JsonObject> = {
  resources: { uri: text, uris: { type: "array", items: text, minItems: 1, maxItems: MOST_WATCHED_URIS } },
  prompts: { name: text, arguments: object },
};

/** The declaration, but for its name and endpoint. */
export function featureForm(feature: McpFeature): JsonObject {
  const shared = { method: { enum: FEATURE_METHODS[feature] }, cursor: text, ref: object, argument: object };
  return {
    description: `Lists and reads the ${feature} of an MCP server.`,
    tags: [`mcp-${feature}`],
    effect: "read",
    auto_route: false,
    idempotent: true,
    // Each subscription holds a slot.
    ...(feature === "resources" && { max_concurrency: 256 }),
    input_schema: {
      type: "object",
      properties: { ...shared, context: object, ...OWN_PARAMS[feature] },
      required: ["method"],
    },
  };
}
