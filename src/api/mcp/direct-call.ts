import {
  classifyInboundRequest,
  isJsonContentType,
  isSpecType,
  SERVER_INFO_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { isJsonObject, type Json, stringifyJson } from "../../base/json.js";
import { header, send } from "../http.js";
import { answerToolCall, findTool } from "./call-tool.js";
import type { McpExchange } from "./exchange.js";
import { SERVER_INFO } from "./server.js";

const MODERN_REVISION = "2026-07-28";

/**
 * Answers a tool call that the SDK finds valid and that asks for no progress. The SDK's own HTTP handler builds a
 * server and web streams for each request, which costs several times the call. False leaves the request to it.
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
  if (!isSpecType.CallToolRequestParams(params) || params._meta?.progressToken !== undefined) return false;
  const era = route.kind;
  const headersFit =
    era === "modern"
      ? revision === MODERN_REVISION && mcpMethodHeader !== undefined && header(request, "mcp-name") === params.name
      : revision === undefined || SUPPORTED_PROTOCOL_VERSIONS.includes(revision);
  const tool = headersFit && findTool(exchange, params.name);
  if (!tool) return false;

  const answer = await answerToolCall(exchange, tool, { id, params, era });
  const result =
    era === "modern"
      ? { ...answer, resultType: "complete", _meta: { ...answer._meta, [SERVER_INFO_META_KEY]: SERVER_INFO } }
      : answer;
  send(response, 200, stringifyJson({ jsonrpc: "2.0", id, result }));
  return true;
}
