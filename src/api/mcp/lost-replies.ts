import type { CallToolResult } from "@modelcontextprotocol/server";
import { noteLostReply } from "../../calls/intake/lost-replies.js";
import type { CallRequest } from "../../calls/intake/request.js";
import { isClosed } from "../http.js";
import type { McpExchange } from "./exchange.js";

const RESENT =
  "An earlier request with the same arguments lost its connection before Reach could answer. This is that call's " +
  "result, and nothing ran again. Send the request once more if you do want a second call.";

export function noteIfUnanswered({ parts, principal, response }: McpExchange, request: CallRequest): void {
  if (isClosed(response)) noteLostReply(parts, principal, request);
  else response.on("close", () => response.writableEnded || noteLostReply(parts, principal, request));
}

export function sayResent(result: CallToolResult): CallToolResult {
  return {
    ...result,
    content: [...result.content, { type: "text", text: RESENT }],
    _meta: { ...result._meta, "reach/resent": true },
  };
}
