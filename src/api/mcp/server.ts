import { ProtocolError, ProtocolErrorCode, Server } from "@modelcontextprotocol/server";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/server/validators/ajv";
import { boxPayloads } from "../../adapters/sdk-json.js";
import { VERSION } from "../../base/version.js";
import type { Progress } from "../../calls/model/call.js";
import { toRefusal } from "../http.js";
import { answerToolCall, findTool } from "./call-tool.js";
import { DEFAULT_TOOLS, INSTRUCTIONS } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { listPlainTools } from "./plain-tools.js";

export const SERVER_INFO = { name: "agent-reach", version: VERSION };

const jsonSchemaValidator = new AjvJsonSchemaValidator();

/** The SDK's server for one request. */
export function createServer(exchange: McpExchange, era: "legacy" | "modern"): Server {
  const options = { capabilities: { tools: {} }, instructions: INSTRUCTIONS, jsonSchemaValidator };
  const server = new Server(SERVER_INFO, options);

  server.setRequestHandler("tools/list", ({ params }) => {
    const shown = new URL(exchange.request.url ?? "", "http://reach").searchParams.get("tools");
    if (shown === null) return { tools: DEFAULT_TOOLS };
    if (shown !== "plain") throw invalid("In the server's URL, write ?tools=plain or leave `tools` out.");
    try {
      return listPlainTools(exchange, params?.cursor);
    } catch (error) {
      if (error instanceof ProtocolError) throw error;
      throw new ProtocolError(ProtocolErrorCode.InternalError, toRefusal(exchange.parts, error).message);
    }
  });

  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const tool = findTool(exchange, params.name);
    if (!tool) throw invalid(`There is no tool named ${params.name.slice(0, 256)}.`);
    const progressToken = params._meta?.progressToken;
    let reached = -1;
    function onProgress({ fraction, message }: Progress): void {
      // Progress must rise with each notification, even when only its message is new.
      reached = Math.max(fraction ?? 0, reached + 1e-6);
      const report = { progressToken, progress: reached, total: fraction === undefined ? undefined : 1, message };
      mcpReq.notify({ method: "notifications/progress", params: report }).catch(() => {});
    }
    const { result } = boxPayloads({
      result: await answerToolCall(exchange, tool, {
        id: mcpReq.id,
        params,
        era,
        onProgress: progressToken === undefined ? undefined : onProgress,
      }),
    });
    return result;
  });
  return server;
}

function invalid(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InvalidParams, message);
}
