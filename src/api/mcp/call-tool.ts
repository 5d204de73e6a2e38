import {
  type CallToolRequestParams,
  type CallToolResult,
  type InputRequiredResult,
  ProtocolError,
} from "@modelcontextprotocol/server";
import { InvokeRequestSchema } from "../../../gen/reach/v1/invoke_pb.js";
import { RouteRequestSchema } from "../../../gen/reach/v1/router_pb.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { readTraceContext } from "../../base/trace-context.js";
import { isRead, noteLostReply, takeLostReply } from "../../calls/intake/lost-replies.js";
import { route } from "../../calls/intake/route.js";
import { hasEnded } from "../../calls/model/states.js";
import { answerCall } from "../../calls/receipts/answers.js";
import { noteCollected } from "../../calls/receipts/collection.js";
import { cancelCall, needsCaller, readCall } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { readAnswer } from "../answers.js";
import { followCall, PROGRESS_POLL_MS } from "../follow-call.js";
import { closedSignal, isClosed, toRefusal } from "../http.js";
import { callRequestOf } from "../json-rpc.js";
import { invalidField, toMessage } from "../rest/bodies.js";
import { candidateJson } from "../rest/errors.js";
import { newRequestId } from "./cancellation.js";
import type { ClientAbilities } from "./client-abilities.js";
import { awaitAcceptedConnection, elicitConnection } from "./connection-elicitation.js";
import { DEFAULT_WAIT_MS, TOOL } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { noteIfUnanswered, sayResent } from "./lost-replies.js";
import { capabilityOfTool, paramsOfTool } from "./plain-tools.js";
import { elicitationOf, inputRequired, referenceTo, takeRetry } from "./questions.js";
import { jsonToolResult, plainResult, receiptResult, refusalResult } from "./results.js";
import { newTask } from "./tasks.js";

export interface ToolCall {
  id: string | number;
  params: CallToolRequestParams & { requestState?: unknown; inputResponses?: unknown };
  era: "legacy" | "modern";
  client: ClientAbilities;
  /** Sends the client a message ahead of the result. Absent if it takes no stream. */
  tell?(message: object): void;
}

export type ToolResult = CallToolResult | InputRequiredResult | ReturnType<typeof newTask>;

type Handler = (exchange: McpExchange, args: JsonObject, toolCall: ToolCall) => Promise<ToolResult>;

/** Most calls end within this first wait, which reads nothing from the Ledger. A client that has tasks then gets one. */
const FIRST_WAIT_MS = 1000;
/** Keys of `_meta` that start so are a request's fields, such as `reach/request_id`. */
const META_PREFIX = "reach/";

const HANDLERS = new Map<string, Handler>([
  [TOOL.search, search],
  [TOOL.invoke, (exchange, args, toolCall) => (args.answer == null ? invoke : answer)(exchange, args, toolCall)],
  [TOOL.result, getResult],
  [TOOL.cancel, cancel],
]);

export function findTool(exchange: McpExchange, name: string): Handler | undefined {
  const handler = HANDLERS.get(name);
  const capability = handler ? undefined : capabilityOfTool(exchange, name);
  if (capability === undefined) return handler;
  return (_, args, toolCall) =>
    invoke(exchange, { capability, params: paramsOfTool(exchange, capability, args) }, toolCall);
}

/** Rejects only with a ProtocolError. A refusal is a tool's error, since only that reaches the model. */
export async function answerToolCall(exchange: McpExchange, handler: Handler, toolCall: ToolCall): Promise<ToolResult> {
  const { arguments: args = {}, requestState, inputResponses } = toolCall.params;
  try {
    if (inputResponses !== undefined) await awaitAcceptedConnection(exchange, inputResponses);
    if (requestState === undefined) return await handler(exchange, (args ?? {}) as JsonObject, toolCall);
    const call = await takeRetry(exchange, requestState, inputResponses);
    return resultOf(exchange, await wait(exchange, call, usualWaitMs(toolCall), toolCall), toolCall);
  } catch (error) {
    if (error instanceof ProtocolError) throw error;
    const refusal = toRefusal(exchange.parts, error);
    return elicitConnection(refusal, toolCall) ?? refusalResult(exchange, refusal);
  }
}

async function search(exchange: McpExchange, { limit = null, ...wanted }: JsonObject): Promise<CallToolResult> {
  // Not refused by admission, since only a tool's error reaches the model.
  exchange.parts.rateLimit(exchange.principal);
  const options = { limit: toMessage(RouteRequestSchema, { limit }).limit || undefined };
  const { decision, candidates } = await route(
    exchange.parts,
    exchange.principal,
    callRequestOf(exchange, wanted),
    options,
  );
  return jsonToolResult({ decision, candidates: candidates.map(candidateJson) });
}

async function invoke(exchange: McpExchange, args: JsonObject, toolCall: ToolCall): Promise<ToolResult> {
  const { parts, principal, response } = exchange;
  const meta = (toolCall.params._meta ?? {}) as JsonObject;
  const fields = Object.entries(meta).filter(([key]) => key.startsWith(META_PREFIX));
  // What the host sets wins over what its model wrote.
  const given = { ...args, ...Object.fromEntries(fields.map(([key, it]) => [key.slice(META_PREFIX.length), it])) };
  let request: ReturnType<typeof callRequestOf>;
  try {
    request = callRequestOf(exchange, given);
  } catch (error) {
    await parts.intake.recordMalformed(principal, error, { requestId: given.request_id, capability: given.capability });
    throw error;
  }
  request.trace = readTraceContext(meta) ?? request.trace;
  request.mcpMethod = "tools/call";
  const isCollectable = request.requestId !== undefined;
  const mayBeResend = !isCollectable && !isRead(parts, principal, request.capability);
  const lost = mayBeResend ? await takeLostReply(parts, principal, request) : undefined;
  request.requestId ??= lost?.requestId ?? newRequestId(exchange, toolCall.id);
  if (mayBeResend) noteIfUnanswered(exchange, request);
  const { waitMs = usualWaitMs(toolCall) } = request;
  const until = performance.now() + waitMs;
  request.waitMs = Math.min(waitMs, wantsProgress(toolCall) ? PROGRESS_POLL_MS : FIRST_WAIT_MS);

  let call: ShownCall;
  try {
    call = await parts.intake.invoke(principal, request, () => closedSignal(response), exchange.place);
  } catch (error) {
    // The first call's receipt has still not been given.
    if (lost?.call) noteLostReply(parts, principal, request);
    throw error;
  }
  call = await wait(exchange, call, until - performance.now(), toolCall);
  // In the newer revision a client cancels by closing its request, which is also what a broken connection looks like.
  const isGivenUp = !hasEnded(call.status) && toolCall.era === "modern" && !isCollectable && isClosed(response);
  if (isGivenUp && isRead(parts, principal, call.capability))
    await cancelCall(parts, principal, { callId: call.callId });
  return resultOf(exchange, call, toolCall, lost?.call !== undefined);
}

async function answer(exchange: McpExchange, args: JsonObject, toolCall: ToolCall): Promise<ToolResult> {
  const { answer: given, request_id = null, timeout_ms = null } = args;
  if (!isJsonObject(given)) throw invalidField("answer", "must be an object");
  const { requestId, waitMs = usualWaitMs(toolCall) } = earlierCall({ request_id, timeout_ms });
  const { call } = await answerCall(exchange.parts, exchange.principal, { requestId }, readAnswer(given));
  return resultOf(exchange, await wait(exchange, call, waitMs, toolCall), toolCall);
}

async function getResult(exchange: McpExchange, args: JsonObject, toolCall: ToolCall): Promise<ToolResult> {
  const { parts, principal } = exchange;
  const { requestId, waitMs = usualWaitMs(toolCall) } = earlierCall(args);
  const call = await readCall(parts, principal, { requestId });
  noteCollected(parts, principal, call);
  return resultOf(exchange, await wait(exchange, call, waitMs, toolCall), toolCall);
}

async function cancel({ parts, principal, place }: McpExchange, args: JsonObject): Promise<CallToolResult> {
  const { outcome, call } = await cancelCall(parts, principal, { requestId: earlierCall(args).requestId }, place);
  return jsonToolResult({ request_id: call.requestId, status: call.status, cancel: outcome });
}

function earlierCall(args: JsonObject): { requestId: string; waitMs?: number } {
  const { requestId, timeoutMs } = toMessage(InvokeRequestSchema, args);
  if (!requestId) throw invalidField("request_id", "is required");
  return { requestId, waitMs: timeoutMs };
}

function usualWaitMs({ client }: ToolCall): number {
  return client.tasks ? FIRST_WAIT_MS : DEFAULT_WAIT_MS;
}

function wantsProgress({ params, tell }: ToolCall): boolean {
  return tell !== undefined && params._meta?.progressToken !== undefined;
}

/** A question that the client cannot show comes as a receipt, for its model to answer. */
function resultOf(
  exchange: McpExchange,
  call: ShownCall,
  { params, era, client }: ToolCall,
  isResent = false,
): ToolResult {
  const isPlain = !HANDLERS.has(params.name);
  const elicitation = era === "modern" && elicitationOf(call, client);
  if (elicitation) return inputRequired(exchange, call, elicitation);
  if (client.tasks && !needsCaller(call)) return newTask(call, { isPlain, isResent });
  const result = isPlain ? plainResult(exchange, call) : receiptResult(exchange, call);
  return isResent ? sayResent(result) : result;
}

/** Waits for the call's end or its question. In the older revision, questions go to the client during the wait. */
async function wait(exchange: McpExchange, first: ShownCall, waitMs: number, toolCall: ToolCall): Promise<ShownCall> {
  if (hasEnded(first.status)) return exchange.place.beforeParse(first);
  const { era, client, tell } = toolCall;
  const signal = closedSignal(exchange.response);
  const report = wantsProgress(toolCall) ? createProgressReporter(toolCall) : undefined;
  let [call, leftMs] = [first, waitMs];
  let seenQuestion: string | undefined;
  report?.(call);
  for (;;) {
    const isAsking = seenQuestion !== undefined && call.question?.id === seenQuestion;
    const until = performance.now() + leftMs;
    const pollMs = report ? PROGRESS_POLL_MS : leftMs;
    for await (call of followCall(exchange, call, { waitMs: leftMs, pollMs, signal, seenQuestion })) report?.(call);
    const elicitation = era === "legacy" && tell && elicitationOf(call, client);
    if (elicitation && call.question && call.question.id !== seenQuestion) {
      seenQuestion = call.question.id;
      tell({ id: referenceTo(exchange, call.callId, seenQuestion), ...elicitation });
    } else if (!isAsking || performance.now() < until) return exchange.place.beforeParse(call);
    // The time that a person takes to answer is not part of the wait.
    leftMs = DEFAULT_WAIT_MS;
  }
}

function createProgressReporter({ params, tell }: ToolCall): (call: ShownCall) => void {
  const progressToken = params._meta?.progressToken;
  let reached = -1;
  return ({ status, progress }) => {
    if (!progress || hasEnded(status)) return;
    const { fraction, message } = progress;
    // Progress must rise with each notification, even when only its message is new.
    reached = Math.max(fraction ?? 0, reached + 1e-6);
    const report = { progressToken, progress: reached, total: fraction === undefined ? undefined : 1, message };
    tell?.({ method: "notifications/progress", params: report });
  };
}
