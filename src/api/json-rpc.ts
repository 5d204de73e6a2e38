import type { ServerResponse } from "node:http";
import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../base/json.js";
import type { Limits } from "../base/limits.js";
import { checkDepth, checkSize, ENVELOPE_VALUES, parseWithin } from "../base/payloads.js";
import { readTraceContext } from "../base/trace-context.js";
import type { CallRequest } from "../calls/intake/request.js";
import type { AdmittedRequest } from "./admission/admit.js";
import type { Kind } from "./admission/kinds.js";
import type { Place } from "./admission/place.js";
import { type HttpRequest, type HttpResponse, header, send } from "./http.js";
import { toCallRequest } from "./requests.js";
import { toInvokeMessage } from "./rest/bodies.js";

// What MCP and A2A, both JSON-RPC over HTTP, have in common.

/** One authenticated request. */
export interface JsonRpcExchange<Parts> {
  parts: Parts;
  principal: Principal;
  place: Place;
  request: HttpRequest;
  response: HttpResponse;
}

const utf8 = new TextDecoder("utf-8", { fatal: true });
const CANCEL_BYTES = 2048;
/** How far down a message its payload may lie. */
const ENVELOPE_DEPTH = 6;
const PARSE_ERROR = -32700;

/** Only its body tells what a request is. One that could be a cancel is read as one, so that it gets through a full server. */
export function kindByLength(request: HttpRequest): Kind {
  return Number(header(request, "content-length")) <= CANCEL_BYTES ? "cancel" : "call";
}

/** Parses a request, with its numbers exact, and answers it once it has been admitted as what it turns out to be. */
export async function serveJsonRpc<Parts extends { limits: Limits }>(
  { parts, request, response }: Pick<JsonRpcExchange<Parts>, "parts" | "request" | "response">,
  { principal, place, takeBody }: AdmittedRequest,
  kindOf: (body: JsonObject) => Kind,
  answer: (exchange: JsonRpcExchange<Parts>, body: Json) => Promise<void>,
): Promise<void> {
  const { limits } = parts;
  let body: Json;
  try {
    body = parseWithin(
      "the request's body",
      utf8.decode(takeBody()),
      limits.json_depth + ENVELOPE_DEPTH,
      limits.json_values + ENVELOPE_VALUES,
    );
  } catch (error) {
    if (error instanceof Refusal && error.reason === "too_large") throw error;
    const failure = {
      code: PARSE_ERROR,
      message: error instanceof Refusal ? error.message : "The request's body is not UTF-8.",
    };
    return send(response, 400, JSON.stringify({ jsonrpc: "2.0", id: null, error: failure }));
  }
  await place.become(isJsonObject(body) ? kindOf(body) : "call");
  await answer({ parts, principal, place, request, response }, body);
}

/** Reads REST's fields. `params` may also be JSON text, which keeps long numbers whole in clients that round them. */
export function callRequestOf(
  { parts, request }: JsonRpcExchange<{ limits: Limits }>,
  { params, ...fields }: JsonObject,
): CallRequest {
  const { message } = toInvokeMessage(fields, ["params"]);
  // A model or another agent cannot be counted on to send its call again with a ticket.
  if (fields.wait_for_approval == null) message.waitForApproval = true;
  const { limits } = parts;
  const parsed = isJsonObject(params) ? params : undefined;
  if (parsed) {
    checkDepth("the params", parsed, limits);
    // Printing is costly, and only a body near the limit can hold params past it.
    const isShort = Number(header(request, "content-length")) <= limits.payload_bytes;
    if (!isShort) checkSize("the params", stringifyJson(parsed), limits);
  } else if (params != null) {
    message.paramsJson = typeof params === "string" ? params : stringifyJson(params);
  }
  return toCallRequest(message, limits, readTraceContext(request.headers), parsed);
}

export function openEventStream(response: HttpResponse): ServerResponse {
  return (response as ServerResponse).writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
}
