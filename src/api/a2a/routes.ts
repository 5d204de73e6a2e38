import type { Route } from "../admission/admit.js";
import type { Domain } from "../domain.js";
import { header } from "../http.js";
import { kindByLength } from "../json-rpc.js";

/** Reach as an A2A agent. The SDK is loaded by the first request. */
export function a2aRoutes(domain: Domain): Route[] {
  let endpoint: typeof import("./endpoint.js") | undefined;
  return [
    {
      method: "GET",
      path: "/.well-known/agent-card.json",
      kind: (request) => (header(request, "authorization") === undefined ? "anonymous" : "work"),
      async handle(request, response, _, { principal }) {
        endpoint ??= await import("./endpoint.js");
        endpoint.serveCard({ domain, request, response }, principal);
      },
    },
    {
      method: "POST",
      path: "/a2a",
      kind: kindByLength,
      async handle(request, response, _, entry) {
        endpoint ??= await import("./endpoint.js");
        return endpoint.serveRpc({ domain, request, response }, entry);
      },
    },
  ];
}
