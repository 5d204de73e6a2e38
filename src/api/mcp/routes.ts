import type { Route } from "../admission/admit.js";
import type { Domain } from "../domain.js";
import { kindByLength } from "../json-rpc.js";

/** Reach as an MCP server. The SDK is loaded by the first request. */
export function mcpRoutes(domain: Domain): Route[] {
  let endpoint: Promise<Route["handle"]> | undefined;
  return [
    {
      method: "POST",
      path: "/mcp",
      kind: kindByLength,
      async handle(...args) {
        endpoint ??= import("./endpoint.js").then(({ createEndpoint }) => createEndpoint(domain));
        return (await endpoint)(...args);
      },
    },
  ];
}
