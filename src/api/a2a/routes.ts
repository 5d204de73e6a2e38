import type { Domain } from "../domain.js";
import type { HttpRoute } from "../http.js";

/** Reach as an A2A agent. The SDK is loaded by the first request. */
export function a2aRoutes(domain: Domain): HttpRoute[] {
  return [
    {
      method: "GET",
      path: "/.well-known/agent-card.json",
      handle: async (request, response) => (await import("./endpoint.js")).serveCard({ domain, request, response }),
    },
    {
      method: "POST",
      path: "/a2a",
      handle: async (request, response) => (await import("./endpoint.js")).serveRpc({ domain, request, response }),
    },
  ];
}
