import { AgentCard } from "@a2a-js/sdk";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { A2AError, toJsonRpcError } from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import type { Principal } from "../../access/principal.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import type { AdmittedRequest } from "../admission/admit.js";
import type { Kind } from "../admission/kinds.js";
import { header, send } from "../http.js";
import { openEventStream, serveJsonRpc } from "../json-rpc.js";
import { cardOf } from "./card.js";
import type { A2aExchange } from "./exchange.js";
import { roundOutsideData, wrapTextData } from "./payloads.js";
import { TaskHandler } from "./task-handler.js";

const HEARTBEAT_MS = 15_000;

type Incoming = Pick<A2aExchange, "parts" | "request" | "response">;

export function serveCard({ parts, request, response }: Incoming, principal: Principal | undefined): void {
  const card = cardOf({ parts, request }, principal);
  // Where clients of 0.3 look for the address.
  const older = { url: card.supportedInterfaces[0]?.url, protocolVersion: "0.3.0", preferredTransport: "JSONRPC" };
  const json = { ...(header(request, "a2a-version") === "1.0" ? {} : older), ...(AgentCard.toJSON(card) as object) };
  const caching = principal ? "private, no-store" : "max-age=300";
  send(response, 200, JSON.stringify(json), { "cache-control": caching, vary: "authorization, a2a-version" });
}

export function serveRpc(incoming: Incoming, entry: AdmittedRequest): Promise<void> {
  return serveJsonRpc(incoming, entry, kindOf, answer);
}

function kindOf({ method }: JsonObject): Kind {
  if (method === "CancelTask" || method === "tasks/cancel") return "cancel";
  if (method === "ListTasks") return "report";
  return typeof method === "string" && /^(Send|message\/)/.test(method) ? "call" : "other";
}

async function answer(exchange: A2aExchange, json: Json): Promise<void> {
  const { parts, request, response } = exchange;
  const body: JsonObject = isJsonObject(json) ? json : {};
  const handler = new TaskHandler(exchange);
  const version = header(request, "a2a-version") || (String(body.method).includes("/") ? "0.3" : "1.0");
  const transport = new (version === "0.3" ? LegacyJsonRpcTransportHandler : JsonRpcTransportHandler)(handler);
  // The SDK takes only an id that a double holds.
  const id = body.id instanceof ExactNumber ? body.id : undefined;
  const print = (reply: unknown): string => {
    if (version === "0.3") wrapTextData(reply);
    return stringifyJson(id ? { ...(reply as object), id } : reply);
  };
  let reply: unknown;
  try {
    validateVersion(version, cardOf({ parts, request }), "JSONRPC");
    const message = roundOutsideData(id ? { ...body, id: 0 } : body) as JsonObject;
    reply = await transport.handle(message, new ServerCallContext({ requestedVersion: version }));
    if (Symbol.asyncIterator in (reply as object))
      return await stream(exchange, reply as AsyncGenerator<unknown>, print);
  } catch (error) {
    if (!(error instanceof A2AError) || response.headersSent) throw handler.failure ?? error;
    reply = { jsonrpc: "2.0", id: body.id ?? null, error: toJsonRpcError(error) };
  }
  if (handler.failure) throw handler.failure;
  send(response, 200, print(reply));
}

/** The headers wait for the first event, so that what fails before it gets an ordinary answer. */
async function stream(
  { response }: A2aExchange,
  events: AsyncGenerator<unknown>,
  print: (reply: unknown) => string,
): Promise<void> {
  let next = await events.next();
  const out = openEventStream(response);
  const heartbeat = setInterval(() => out.write(": alive\n\n"), HEARTBEAT_MS);
  try {
    for (; !next.done; next = await events.next()) out.write(`data: ${print(next.value)}\n\n`);
  } finally {
    clearInterval(heartbeat);
  }
  out.end();
}
