import type { Domain } from "../domain.js";
import type { HttpRoute } from "../http.js";

/** Reach as an MCP server. The SDK is loaded by the first request. */
export function mcpRoutes(domain: Domain): HttpRoute[] {
  let endpoint: Promise<HttpRoute["handle"]> | undefined;
  return [
    {
      method: "POST",
      path: "/mcp",
      async handle(...args) {
        endpoint ??= import("./endpoint.js").then(({ createEndpoint }) => createEndpoint(domain));
        return (await endpoint)(...args);
      },
    },
  ];
}
