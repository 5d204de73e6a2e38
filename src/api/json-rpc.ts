import type { ServerResponse } from "node:http";
import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../base/json.js";
import { ENVELOPE_VALUES, parseWithin } from "../base/payloads.js";
import type { CallRequest } from "../calls/request.js";
import type { Domain } from "./domain.js";
import { ENVELOPE_BYTES, type HttpRequest, type HttpResponse, header, identify, readBody, send } from "./http.js";
import { toCallRequest } from "./requests.js";
import { toInvokeMessage } from "./rest/bodies.js";

// What MCP and A2A, both JSON-RPC over HTTP, have in common.

/** One authenticated request. */
export interface Exchange {
  domain: Domain;
  principal: Principal;
  request: HttpRequest;
  response: HttpResponse;
}

const utf8 = new TextDecoder("utf-8", { fatal: true });
/** A body this small is read before admission, so that a cancel gets through a full server. */
const SMALL_BYTES = 2048;
/** How far down a message its payload may lie. */
const ENVELOPE_DEPTH = 6;
const PARSE_ERROR = -32700;

/** Authenticates, admits and reads a request, with its numbers exact, and holds its place until `answer` is done. */
export async function serveJsonRpc(
  { domain, request, response }: Omit<Exchange, "principal">,
  isCancel: (body: JsonObject) => boolean,
  answer: (exchange: Exchange, body: Json) => Promise<void>,
): Promise<void> {
  const { admission, limits } = domain;
  const principal = await identify(domain, request);
  let admitted = Number(header(request, "content-length")) <= SMALL_BYTES ? undefined : admission.enter(principal);
  try {
    const limit = { bytes: limits.payload_bytes + ENVELOPE_BYTES, setting: "payload_bytes" } as const;
    const bytes = await readBody(request, limits, limit, admitted);
    let body: Json;
    try {
      body = parseWithin(
        "the request's body",
        utf8.decode(bytes),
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
    if (!(isJsonObject(body) && isCancel(body))) admitted ??= admission.enter(principal);
    await answer({ domain, principal, request, response }, body);
  } finally {
    admitted?.leave();
  }
}

/** Reads REST's fields. `params` may also be JSON text, which keeps long numbers whole in clients that round them. */
export function callRequestOf({ domain, request }: Exchange, { params, ...fields }: JsonObject): CallRequest {
  const { message } = toInvokeMessage(fields, ["params"]);
  if (params != null) message.paramsJson = typeof params === "string" ? params : stringifyJson(params);
  return toCallRequest(message, domain.limits, header(request, "traceparent"));
}

export function openEventStream(response: HttpResponse): ServerResponse {
  return (response as ServerResponse).writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
}
