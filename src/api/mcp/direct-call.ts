import {
  classifyInboundRequest,
  isJsonContentType,
  isSpecType,
  ProtocolError,
  SERVER_INFO_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { isJsonObject, type Json } from "../../base/json.js";
import { header } from "../http.js";
import { answerToolCall, findTool } from "./call-tool.js";
import { clientOf } from "./client-abilities.js";
import type { McpExchange } from "./exchange.js";
import { Reply } from "./reply.js";
import { SERVER_INFO } from "./server.js";

const MODERN_REVISION = "2026-07-28";

/**
 * Answers a tool call that the SDK finds valid. The SDK's own HTTP handler builds a server and web streams for each
 * request, which costs several times the call, and it cannot take a question's answer on another replica. False
 * leaves the request to it.
 */
export async function answerDirectly(exchange: McpExchange, body: Json): Promise<boolean> {
  const { request, response } = exchange;
  if (!isJsonObject(body) || body.method !== "tools/call") return false;
  if (!isJsonContentType(header(request, "content-type") ?? null)) return false;
  const revision = header(request, "mcp-protocol-version");
  const mcpMethodHeader = header(request, "mcp-method");
  const route = classifyInboundRequest({ httpMethod: "POST", protocolVersionHeader: revision, mcpMethodHeader, body });
  const { id } = body;
  const params: unknown = body.params;
  if (route.kind === "reject" || (typeof id !== "string" && typeof id !== "number")) return false;
  if (!isSpecType.CallToolRequestParams(params)) return false;
  const era = route.kind;
  const headersFit =
    era === "modern"
      ? revision === MODERN_REVISION && mcpMethodHeader !== undefined && header(request, "mcp-name") === params.name
      : revision === undefined || SUPPORTED_PROTOCOL_VERSIONS.includes(revision);
  const tool = headersFit && findTool(exchange, params.name);
  if (!tool) return false;

  const reply = new Reply(response);
  const tell = header(request, "accept")?.includes("text/event-stream") ? (it: object) => reply.tell(it) : undefined;
  try {
    const client = clientOf(exchange, params, era);
    const answer = await answerToolCall(exchange, tool, { id, params, era, client, tell });
    const _meta = era === "modern" && { ...(answer._meta as object), [SERVER_INFO_META_KEY]: SERVER_INFO };
    reply.end({ id, result: _meta ? { resultType: "complete", ...answer, _meta } : answer });
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    reply.end({ id, error: { code: error.code, message: error.message, data: error.data } });
  }
  return true;
}
