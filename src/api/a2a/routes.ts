import type { Route } from "../admission/admit.js";
import { header } from "../http.js";
import { kindByLength } from "../json-rpc.js";
import type { A2aParts } from "./exchange.js";

/** Reach as an A2A agent. The SDK is loaded by the first request. */
export function a2aRoutes(parts: A2aParts): Route[] {
  let endpoint: typeof import("./endpoint.js") | undefined;
  return [
    {
      method: "GET",
      path: "/.well-known/agent-card.json",
      kind: (request) => (header(request, "authorization") === undefined ? "anonymous" : "work"),
      async handle(request, response, _, { principal }) {
        endpoint ??= await import("./endpoint.js");
        endpoint.serveCard({ parts, request, response }, principal);
      },
    },
    {
      method: "POST",
      path: "/a2a",
      kind: kindByLength,
      async handle(request, response, _, entry) {
        endpoint ??= await import("./endpoint.js");
        return endpoint.serveRpc({ parts, request, response }, entry);
      },
    },
  ];
}
