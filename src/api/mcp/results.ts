import { type CallToolResult, type ContentBlock, isSpecType } from "@modelcontextprotocol/server";
import type { Reason, Refusal } from "../../base/errors.js";
import { isJsonObject, type Json, JsonText, parseToRelay, stringifyJson } from "../../base/json.js";
import { awaitsApproval, type Call } from "../../calls/model/call.js";
import { questionFields } from "../../calls/receipts/receipt-json.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { refusalJson } from "../rest/errors.js";
import { TOOL } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { inputSchemaOf } from "./plain-tools.js";
import { withReadableLinks } from "./sources.js";

const POLL = `The call goes on. Do not send it again: call ${TOOL.result} with this request_id.`;
const AFTER_STATUS: Partial<Record<ShownCall["status"], string>> = {
  queued: POLL,
  running: POLL,
  unknown: `It may have had its effect. Do not send it again unless that is harmless; ${TOOL.result} shows a late result.`,
};

const ANSWER =
  `The call waits for an answer. Put its question to the user, and do not answer for them. Then call ${TOOL.invoke} with ` +
  'this request_id and answer: {question_id, action: "accept" or "decline", content: what its schema asks for, if any}.';

const AWAIT_APPROVAL =
  "The call waits for a person's approval, and then runs by itself. Tell the user. Do not send it again: " +
  `call ${TOOL.result} with this request_id.`;

const DENIED = "A person has denied the call. Tell the user, and do not send it again.";
const LATER = "Nothing ran. Wait a little, for error.retry_after_ms if it is given, and call again.";
const GIVE_UP = "Nothing ran. Tell the user; sending it again will not help.";

const AFTER_REFUSAL: Record<Reason, string> = {
  invalid_request: `Nothing ran. Correct the arguments to fit this tool's schema, and call again. ${TOOL.invoke} takes a capability's input under params.`,
  not_found:
    "Check the id or name against the answer that gave it. A request_id finds only your own calls that were accepted.",
  forbidden_param: "Nothing ran. Leave out the fields listed, and call again.",
  masked_param:
    "Nothing ran. A text such as [masked:email] stands for a value that you may not see. Leave that field out, or ask the user for the real value.",
  request_id_reused: `Nothing ran. Call again with a new request_id, or get the earlier call's result with ${TOOL.result}.`,
  too_large: "Nothing ran. Send less.",
  no_provider: `Nothing ran. Try later, or look for another capability with ${TOOL.search}.`,
  index_unavailable: `Nothing ran. Try later, or call ${TOOL.invoke} with a capability's exact name.`,
  rate_limited: LATER,
  overloaded: LATER,
  store_unavailable: LATER,
  unauthenticated: GIVE_UP,
  permission_denied: GIVE_UP,
  budget_exceeded: GIVE_UP,
  invalid_declaration: GIVE_UP,
  internal: `Reach failed. Tell the user. If you sent a request_id, call ${TOOL.result} with it before sending the call again.`,
  ambiguous:
    "Nothing ran. A candidate whose effect is write or destructive changes things, however high its confidence, so " +
    `read its description. If one does just what was asked, call ${TOOL.invoke} again with the same intent and ` +
    "params, this request_id, and that candidate as capability. If none does, or you are unsure, ask the user.",
  no_match: `Nothing ran. If a candidate fits, call ${TOOL.invoke} with it as capability; else say it in other words.`,
  invalid_params: "Nothing ran. Correct the fields listed, asking the user for any value you lack, and call again.",
  ticket_required: `Nothing ran. Tell the user. Once it is approved, call ${TOOL.invoke} with the same capability and params, and approval_id as ticket.`,
  connection_required:
    "Nothing ran. Show the user error.connect_url, which only they can open. Never ask them for a key or a password. Once they have connected, call again.",
  acceptance_unknown: `It may have started. Call ${TOOL.result} with this request_id before sending it again.`,
};

const textBlock = (text: string): ContentBlock => ({ type: "text", text });

export function jsonToolResult(value: object): CallToolResult {
  return { content: [textBlock(stringifyJson(value))], structuredContent: value };
}

export function refusalResult({ parts, principal }: McpExchange, refusal: Refusal): CallToolResult {
  const { reason, details } = refusal;
  const unfit =
    reason === "invalid_params" && parts.catalogue.get(principal.tenant, details.metadata?.capability ?? "");
  const denied = details.metadata?.approval_status === "denied";
  const advice = {
    input_schema: unfit ? inputSchemaOf(parts.catalogue, unfit) : undefined,
    next: denied ? GIVE_UP : AFTER_REFUSAL[reason],
  };
  return { ...jsonToolResult({ ...refusalJson(refusal), ...advice }), isError: true };
}

/** The part of a receipt that a model can use, followed by any content blocks of an upstream MCP tool. */
export function receiptResult(exchange: McpExchange, call: ShownCall): CallToolResult {
  const { status, error, progress, plan, question } = call;
  const { blocks, value } = contentOf(exchange, call);
  const isOpen = status === "queued" || status === "running";
  const result = jsonToolResult({
    request_id: call.requestId,
    tool_id: call.capability,
    version: call.attempt > 0 ? plan?.version : undefined,
    status,
    approval_id: call.terms.ticket,
    content: value,
    masked: call.masked,
    response_headers: call.responseHeaders,
    unused_params: plan?.unused?.length ? plan.unused : undefined,
    inferred_params: call.terms.inferred?.length ? call.terms.inferred : undefined,
    progress: isOpen ? progress : undefined,
    question: question && questionFields(question),
    error,
    may_have_run: error && call.mayHaveRun,
    payload_erased: call.erased || undefined,
    next: question ? ANSWER : nextStep(call),
  });
  if (blocks) result.content.push(...blocks);
  // Some clients show structured content in place of the blocks.
  if (blocks && value === undefined) delete result.structuredContent;
  if (!isOpen && status !== "success") result.isError = true;
  return result;
}

function nextStep(call: Call): string | undefined {
  if (awaitsApproval(call)) return AWAIT_APPROVAL;
  return call.status === "failed" && call.error?.reason === "approval_denied" ? DENIED : AFTER_STATUS[call.status];
}

/** A success as the tool itself would have answered. */
export function plainResult(exchange: McpExchange, call: ShownCall): CallToolResult {
  if (call.status !== "success" || call.erased) return receiptResult(exchange, call);
  const { blocks, value } = contentOf(exchange, call);
  const content = blocks ?? [textBlock(typeof value === "string" ? value : (call.content ?? "null"))];
  const unused = call.plan?.unused ?? [];
  if (unused.length > 0) content.push(textBlock(`These params are unknown and were not used: ${unused.join(", ")}`));
  const headers = call.responseHeaders;
  // A model is not shown `_meta`, and needs the link to the next page.
  if (headers) content.push(textBlock(`Response headers: ${JSON.stringify(headers)}`));
  const _meta = {
    "reach/request_id": call.requestId,
    "reach/version": call.plan?.version,
    ...(call.masked && { "reach/masked": call.masked }),
    ...(headers && { "reach/response_headers": headers }),
  };
  const isObject = isJsonObject(value) || (value instanceof JsonText && value.text.startsWith("{"));
  return isObject ? { content, structuredContent: value, _meta } : { content, _meta };
}

/** Takes apart what the MCP adapter stores for a result with several blocks or a binary one. */
function contentOf(
  exchange: McpExchange,
  { content: json, capability }: ShownCall,
): { blocks?: ContentBlock[]; value?: Json } {
  const value = json === undefined ? undefined : parseToRelay(json);
  if (!isJsonObject(value) || !Array.isArray(value.content) || value.content.length === 0) return { value };
  const { content, structuredContent, ...others } = value;
  if (Object.keys(others).length > 0 || !content.every((block) => isSpecType.ContentBlock(block))) return { value };
  return { blocks: withReadableLinks(exchange, capability, content as ContentBlock[]), value: structuredContent };
}
