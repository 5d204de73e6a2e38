import type { CallToolRequestParams, CallToolResult } from "@modelcontextprotocol/server";
import { InvokeRequestSchema } from "../../../gen/reach/v1/invoke_pb.js";
import { RouteRequestSchema } from "../../../gen/reach/v1/router_pb.js";
import type { JsonObject } from "../../base/json.js";
import { readTraceContext } from "../../base/trace-context.js";
import { route } from "../../calls/intake/route.js";
import type { Call, Progress } from "../../calls/model/call.js";
import { hasEnded } from "../../calls/model/states.js";
import { cancelCall, findCall, markBeforeShowing } from "../../calls/receipts/receipts.js";
import { followCall, PROGRESS_POLL_MS } from "../follow-call.js";
import { closedSignal, toRefusal } from "../http.js";
import { callRequestOf } from "../json-rpc.js";
import { invalidField, toMessage } from "../rest/bodies.js";
import { candidateJson } from "../rest/errors.js";
import { newRequestId } from "./cancellation.js";
import { DEFAULT_WAIT_MS, TOOL } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { capabilityOfTool, paramsOfTool } from "./plain-tools.js";
import { jsonToolResult, plainResult, receiptResult, refusalResult } from "./results.js";

export interface ToolCall {
  id: string | number;
  params: CallToolRequestParams;
  era: "legacy" | "modern";
  onProgress?(progress: Progress): void;
}

type Handler = (exchange: McpExchange, args: JsonObject, toolCall: ToolCall) => Promise<CallToolResult>;

/** Most calls end within this first wait, which reads nothing from the Ledger. */
const FIRST_WAIT_MS = 1000;
/** Keys of `_meta` that start so are a request's fields, such as `reach/request_id`. */
const META_PREFIX = "reach/";

const HANDLERS = new Map<string, Handler>([
  [TOOL.search, search],
  [TOOL.invoke, async (exchange, ...rest) => receiptResult(exchange, await invoke(exchange, ...rest))],
  [TOOL.result, getResult],
  [TOOL.cancel, cancel],
]);

export function findTool(exchange: McpExchange, name: string): Handler | undefined {
  const handler = HANDLERS.get(name);
  const capability = handler ? undefined : capabilityOfTool(exchange, name);
  if (capability === undefined) return handler;
  return async (_, args, toolCall) => {
    const params = paramsOfTool(exchange, capability, args);
    return plainResult(exchange, await invoke(exchange, { capability, params }, toolCall));
  };
}

/** Never rejects: a refusal is a tool's error, since only that reaches the model. */
export async function answerToolCall(
  exchange: McpExchange,
  handler: Handler,
  toolCall: ToolCall,
): Promise<CallToolResult> {
  try {
    return await handler(exchange, (toolCall.params.arguments ?? {}) as JsonObject, toolCall);
  } catch (error) {
    return refusalResult(exchange, toRefusal(exchange.parts, error));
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

async function invoke(exchange: McpExchange, args: JsonObject, toolCall: ToolCall): Promise<Call> {
  const { parts, principal, response } = exchange;
  const meta = (toolCall.params._meta ?? {}) as JsonObject;
  const fields = Object.entries(meta).filter(([key]) => key.startsWith(META_PREFIX));
  // What the host sets wins over what its model wrote.
  const given = { ...args, ...Object.fromEntries(fields.map(([key, it]) => [key.slice(META_PREFIX.length), it])) };
  const request = callRequestOf(exchange, given);
  request.trace = readTraceContext(meta) ?? request.trace;
  request.mcpMethod = "tools/call";
  const isCollectable = request.requestId !== undefined;
  request.requestId ??= newRequestId(exchange, toolCall.id);
  const { waitMs = DEFAULT_WAIT_MS } = request;
  const until = performance.now() + waitMs;
  request.waitMs = Math.min(waitMs, toolCall.onProgress ? PROGRESS_POLL_MS : FIRST_WAIT_MS);

  const accepted = await parts.intake.invoke(principal, request, () => closedSignal(response), exchange.place);
  if (hasEnded(accepted.status)) return exchange.place.beforeParse(accepted);
  const gone = closedSignal(response);
  const call = await wait(exchange, accepted, until - performance.now(), gone, toolCall);
  // In the newer revision a client cancels by closing its request. One that chose the id has only stopped waiting.
  if (gone.aborted && toolCall.era === "modern" && !isCollectable && !hasEnded(call.status)) {
    await cancelCall(parts, principal, { callId: call.callId });
  }
  return call;
}

async function getResult(exchange: McpExchange, args: JsonObject, toolCall: ToolCall): Promise<CallToolResult> {
  const { parts, principal, response } = exchange;
  const { requestId, waitMs } = earlierCall(args);
  const call = await markBeforeShowing(parts, await findCall(parts, principal, { requestId }));
  return receiptResult(exchange, await wait(exchange, call, waitMs, closedSignal(response), toolCall));
}

async function cancel({ parts, principal, place }: McpExchange, args: JsonObject): Promise<CallToolResult> {
  const { outcome, call } = await cancelCall(parts, principal, { requestId: earlierCall(args).requestId }, place);
  return jsonToolResult({ request_id: call.requestId, status: call.status, cancel: outcome });
}

function earlierCall(args: JsonObject): { requestId: string; waitMs: number } {
  const { requestId, timeoutMs = DEFAULT_WAIT_MS } = toMessage(InvokeRequestSchema, args);
  if (!requestId) throw invalidField("request_id", "is required");
  return { requestId, waitMs: timeoutMs };
}

async function wait(
  exchange: McpExchange,
  first: Call,
  waitMs: number,
  signal: AbortSignal,
  { onProgress }: ToolCall,
): Promise<Call> {
  const report = ({ status, progress }: Call): void => {
    if (progress && !hasEnded(status)) onProgress?.(progress);
  };
  let call = first;
  report(call);
  for await (call of followCall(exchange, first, { waitMs, pollMs: onProgress ? PROGRESS_POLL_MS : waitMs, signal })) {
    report(call);
  }
  return exchange.place.beforeParse(call);
}
