import type { Route } from "../admission/admit.js";
import { kindByLength } from "../json-rpc.js";
import type { McpParts } from "./exchange.js";

/** Reach as an MCP server. The SDK is loaded by the first request. */
export function mcpRoutes(parts: McpParts): Route[] {
  let endpoint: Promise<Route["handle"]> | undefined;
  const handle: Route["handle"] = async (...args) => {
    endpoint ??= import("./endpoint.js").then(({ createEndpoint }) => createEndpoint(parts));
    return (await endpoint)(...args);
  };
  return ["/mcp", "/mcp/"].flatMap((path): Route[] => [
    { method: "POST", path, kind: kindByLength, handle },
    { method: "GET", path, handle },
  ]);
}
