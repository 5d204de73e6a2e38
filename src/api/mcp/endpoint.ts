import { createMcpHandler, localhostAllowedOrigins, validateOriginHeader } from "@modelcontextprotocol/server";
import { fromSdk } from "../../adapters/sdk-json.js";
import { Refusal } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import type { Route } from "../admission/admit.js";
import type { Kind } from "../admission/kinds.js";
import { closedSignal, type HttpResponse, header, send } from "../http.js";
import { openEventStream, serveJsonRpc } from "../json-rpc.js";
import { cancelNamed, SESSION_HEADER } from "./cancellation.js";
import { newSessionId } from "./client-abilities.js";
import { TOOL } from "./default-tools.js";
import { answerDirectly } from "./direct-call.js";
import type { McpExchange, McpParts } from "./exchange.js";
import { serveListen, serveNotices } from "./listen.js";
import { takeResponse } from "./questions.js";
import { createServer } from "./server.js";
import { withinToolSet } from "./tool-set.js";

const CANCELLED = "notifications/cancelled";

/** Each request gets a server of its own, so any replica can answer it. */
export function createEndpoint(parts: McpParts): Route["handle"] {
  const exchanges = new WeakMap<Request, McpExchange>();
  const handler = createMcpHandler(
    ({ requestInfo, era }) => createServer(exchanges.get(requestInfo as Request) as McpExchange, era),
    { onerror: (err) => parts.log.debug({ err }, "an MCP request was turned away") },
  );

  async function answer(exchange: McpExchange, body: Json): Promise<void> {
    const { request, response } = exchange;
    if (await answerDirectly(exchange, body)) return;
    if (isJsonObject(body) && (await takeResponse(exchange, body))) return;
    const { method, params } = isJsonObject(body) ? body : ({} as JsonObject);
    if (method === CANCELLED && isJsonObject(params)) await cancelNamed(exchange, params.requestId);
    const headers = Object.entries(request.headers).filter(([name]) => /^(accept$|content-type$|mcp-)/.test(name));
    const forSdk = new Request("http://reach/mcp", {
      method: "POST",
      headers: headers as [string, string][],
      signal: closedSignal(response),
    });
    if (method === "subscriptions/listen")
      return serveListen(exchange, forSdk, body as JsonObject, (events) => relay(events, response));
    exchanges.set(forSdk, exchange);
    // Nothing is kept of a session: its id tells one client's request numbers from another's, and what it can do.
    if (method === "initialize") response.setHeader(SESSION_HEADER, newSessionId(params));
    await relay(await handler.fetch(forSdk, { parsedBody: body }), response);
  }

  return (request, response, _, entry) => {
    checkOrigin(parts, header(request, "origin"));
    const principal = withinToolSet(entry.principal, request);
    if (request.method !== "POST") return serveNotices({ parts, principal, place: entry.place, request, response });
    return serveJsonRpc({ parts, request, response }, { ...entry, principal }, kindOf, answer);
  };
}

function kindOf({ method, params }: JsonObject): Kind {
  if (typeof method === "string" && /^(resources|prompts|completion)\//.test(method)) return "call";
  if (method !== "tools/call") return method === CANCELLED || method === "tasks/cancel" ? "cancel" : "other";
  const tool = isJsonObject(params) ? params.name : undefined;
  return tool === TOOL.cancel ? "cancel" : tool === TOOL.result ? "other" : "call";
}

function checkOrigin(parts: McpParts, origin: string | undefined): void {
  if (origin === undefined) return;
  if (validateOriginHeader(origin, [...localhostAllowedOrigins(), new URL(parts.publicUrl()).hostname]).ok) return;
  throw new Refusal("permission_denied", "/mcp takes no request from a web page of another origin than public_url.");
}

async function relay(answer: Response, response: HttpResponse): Promise<void> {
  if (!answer.body || !answer.headers.get("content-type")?.includes("event-stream")) {
    const text = await answer.text();
    return send(response, answer.status, text && fromSdk(text));
  }
  const stream = openEventStream(response);
  stream.write(": open\n\n");
  // The SDK writes each event as one chunk.
  for await (const event of answer.body.pipeThrough(new TextDecoderStream())) {
    stream.write(event.replace(/(?<=(?:^|\n)data: )[^\n]+/g, fromSdk));
  }
  stream.end();
}
