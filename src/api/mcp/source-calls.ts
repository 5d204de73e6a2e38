import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { readTraceContext } from "../../base/trace-context.js";
import type { CallRequest } from "../../calls/intake/request.js";
import { hasEnded } from "../../calls/model/states.js";
import { cancelCall } from "../../calls/receipts/receipts.js";
import { listIn } from "../../declarations/importers/imported.js";
import { LISTED_UNDER, type ListMethod } from "../../declarations/mcp-features.js";
import { closedSignal, toRefusal } from "../http.js";
import { callRequestOf } from "../json-rpc.js";
import { refusalJson } from "../rest/errors.js";
import { DEFAULT_WAIT_MS } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";

const { InternalError, InvalidParams, MethodNotFound } = ProtocolErrorCode;
/** The older revision's code for a resource that does not exist. */
const NOT_FOUND = -32002;
/** A slow server holds up every other server's part of a list for this long. */
const LIST_WAIT_MS = 10_000;

export type SourceRequest = { method: string } & Record<string, unknown>;

export function requestFor(exchange: McpExchange, source: string, request: SourceRequest): CallRequest {
  // Through JSON, which leaves out what is undefined.
  const params = JSON.stringify(request);
  return { ...callRequestOf(exchange, { capability: source, params }), mcpMethod: request.method };
}

/** Makes one call to a source, and gives its result. Rejects only with an error for the client. */
export async function askSource(
  exchange: McpExchange,
  source: string,
  asked: SourceRequest,
  { meta = {}, waitMs = DEFAULT_WAIT_MS }: { meta?: object; waitMs?: number } = {},
): Promise<JsonObject> {
  const { parts, principal, place, response } = exchange;
  try {
    const request = { ...requestFor(exchange, source, asked), waitMs };
    request.trace = readTraceContext(meta as JsonObject) ?? request.trace;
    const answered = await parts.intake.invoke(principal, request, () => closedSignal(response));
    if (!hasEnded(answered.status)) {
      // MCP gives a client no way to collect this result later.
      await cancelCall(parts, principal, { callId: answered.callId });
      throw new ProtocolError(InternalError, `${source} did not answer within ${waitMs / 1000} s.`);
    }
    const { status, content, error, requestId } = await place.beforeParse(answered);
    const parsed = JSON.parse(content ?? "{}");
    const result = isJsonObject(parsed) ? parsed : {};
    if (status === "success") return result;
    const said = result.code === NOT_FOUND ? InvalidParams : result.code;
    const code = said === InvalidParams || said === MethodNotFound ? said : InternalError;
    throw new ProtocolError(code, `${source}: ${error?.message ?? status}`, { request_id: requestId, error });
  } catch (error) {
    if (error instanceof ProtocolError) throw error;
    const refusal = toRefusal(parts, error);
    const code = refusal.reason === "invalid_params" ? InvalidParams : InternalError;
    throw new ProtocolError(code, refusal.message, refusalJson(refusal));
  }
}

export function lacksMethod(error: unknown): boolean {
  return error instanceof ProtocolError && error.code === MethodNotFound;
}

export interface SourcePage {
  items: JsonObject[];
  nextCursor?: string;
}

export async function listSource(
  exchange: McpExchange,
  source: string,
  method: ListMethod,
  cursor: string | undefined,
  meta?: object,
): Promise<SourcePage> {
  const result = await askSource(exchange, source, { method, cursor }, { meta, waitMs: LIST_WAIT_MS }).catch(
    (error): JsonObject => {
      // Many servers with resources have no list of templates.
      if (lacksMethod(error)) return {};
      throw error;
    },
  );
  const items = listIn(result[LISTED_UNDER[method]]).filter(isJsonObject);
  return { items, nextCursor: typeof result.nextCursor === "string" ? result.nextCursor : undefined };
}
