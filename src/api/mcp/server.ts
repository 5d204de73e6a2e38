import { type CallToolResult, ProtocolError, ProtocolErrorCode, Server } from "@modelcontextprotocol/server";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/server/validators/ajv";
import { boxPayloads } from "../../adapters/sdk-json.js";
import { VERSION } from "../../base/version.js";
import { toRefusal } from "../http.js";
import { answerToolCall, findTool } from "./call-tool.js";
import { abilitiesOf } from "./client-abilities.js";
import { DEFAULT_TOOLS, INSTRUCTIONS } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { passThrough } from "./pass-through.js";
import { listPlainTools } from "./plain-tools.js";
import { serveTasks } from "./tasks.js";
import { queryOf, showsPlainTools } from "./tool-set.js";

export const SERVER_INFO = { name: "agent-reach", version: VERSION };

const jsonSchemaValidator = new AjvJsonSchemaValidator();

/** The SDK's server for one request. */
export function createServer(exchange: McpExchange, era: "legacy" | "modern"): Server {
  // A client reads these once, and a server with resources or prompts may be added at any time.
  const capabilities = {
    tools: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    prompts: { listChanged: true },
    completions: {},
  };
  const server = new Server(SERVER_INFO, { capabilities, instructions: INSTRUCTIONS, jsonSchemaValidator });
  passThrough(server, exchange);
  if (era === "modern") serveTasks(server, exchange);

  server.setRequestHandler("tools/list", ({ params }) => {
    if (!showsPlainTools(exchange.request)) return { tools: DEFAULT_TOOLS };
    const shown = queryOf(exchange.request).get("tools") ?? "plain";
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
    // Only what `answerDirectly` leaves comes here, such as a batch. It gets no progress, elicitation or task.
    const toolCall = { id: mcpReq.id, params, era, client: abilitiesOf({}) };
    return boxPayloads({ result: (await answerToolCall(exchange, tool, toolCall)) as CallToolResult }).result;
  });
  return server;
}

function invalid(message: string): ProtocolError {
  return new ProtocolError(ProtocolErrorCode.InvalidParams, message);
}
