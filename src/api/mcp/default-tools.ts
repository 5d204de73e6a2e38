import type { Tool } from "@modelcontextprotocol/server";
import { ACTIONS } from "../../base/question.js";

export const TOOL = {
  search: "reach_search",
  invoke: "reach_invoke",
  result: "reach_get_result",
  cancel: "reach_cancel",
} as const;

/** Under the minute after which most MCP clients give up on a request. */
export const DEFAULT_WAIT_MS = 45_000;

export const INSTRUCTIONS =
  `Reach leads to many tools and agents, called capabilities. Say what you need to ${TOOL.invoke}, or look first ` +
  `with ${TOOL.search}. When an answer has a field "next", it says what to do.`;

const text = (description: string) => ({ type: "string", description });
const intent = text("What you need done, in one plain sentence of any language.");
const requestId = text("The request_id of an earlier call.");
const timeout = {
  type: "integer",
  minimum: 0,
  description: `How long to wait, by default ${DEFAULT_WAIT_MS}. The call goes on after the wait ends.`,
};

export const DEFAULT_TOOLS: Tool[] = [
  {
    name: TOOL.search,
    description:
      "Find the capabilities that can do something, best first, each with its input schema and its effect: " +
      "read, write or destructive. Runs nothing.",
    inputSchema: {
      type: "object",
      properties: {
        intent,
        domain: text("Search only this domain."),
        limit: { type: "integer", minimum: 1, maximum: 50, description: "The most to return, by default 5." },
      },
      required: ["intent"],
    },
    annotations: { readOnlyHint: true },
  },
  {
    name: TOOL.invoke,
    description:
      "Run a capability, chosen by your intent or by its name. When several fit, or the best one changes things, " +
      "nothing runs and you get candidates: confirm one by sending the same intent, params and request_id again " +
      "with it as capability. When a param is missing or approval is needed, the answer says what to send.",
    inputSchema: {
      type: "object",
      properties: {
        intent,
        capability: text(
          "A capability's exact name, which skips the search. Send the intent too, and Reach learns the wording.",
        ),
        params: { type: "object", additionalProperties: true, description: "The capability's input." },
        request_id: text("A new, unique id for this call. Sending the same call with it again never runs it twice."),
        subject: text("The id of the customer or person whom the call is about, if you were given one."),
        ticket: text("A ticket that an approver has issued. A queued call needs none."),
        timeout_ms: timeout,
        answer: {
          type: "object",
          description:
            "Only for the question of an earlier call: send it with that call's request_id, and nothing else.",
          properties: {
            question_id: { type: "string" },
            action: { type: "string", enum: [...ACTIONS] },
            content: { type: "object", additionalProperties: true },
          },
          required: ["question_id", "action"],
        },
      },
    },
  },
  {
    name: TOOL.result,
    description: "Wait for the result of a call that was still queued or running.",
    inputSchema: {
      type: "object",
      properties: { request_id: requestId, timeout_ms: timeout },
      required: ["request_id"],
    },
    annotations: { readOnlyHint: true },
  },
  {
    name: TOOL.cancel,
    description: "Stop a call that is queued or running.",
    inputSchema: { type: "object", properties: { request_id: requestId }, required: ["request_id"] },
    annotations: { idempotentHint: true },
  },
];
