import {
  CLIENT_CAPABILITIES_META_KEY,
  type InputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { readTraceContext } from "../../base/trace-context.js";
import type { CallRequest } from "../../calls/intake/request.js";
import { hasEnded } from "../../calls/model/states.js";
import { cancelCall } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { listIn, objectIn } from "../../declarations/importers/imported.js";
import { LISTED_UNDER, type ListMethod } from "../../declarations/mcp-features.js";
import { followCall } from "../follow-call.js";
import { closedSignal, toRefusal } from "../http.js";
import { callRequestOf } from "../json-rpc.js";
import { refusalJson } from "../rest/errors.js";
import { abilitiesOf } from "./client-abilities.js";
import { DEFAULT_WAIT_MS } from "./default-tools.js";
import type { McpExchange } from "./exchange.js";
import { elicitationOf, inputRequired, takeRetry } from "./questions.js";

const { InternalError, InvalidParams, MethodNotFound } = ProtocolErrorCode;
/** The older revision's code for a resource that does not exist. */
const NOT_FOUND = -32002;
/** A slow server holds up every other server's part of a list for this long. */
const LIST_WAIT_MS = 10_000;

export type SourceRequest = { method: string } & Record<string, unknown>;

export function requestFor(exchange: McpExchange, source: string, request: SourceRequest): CallRequest {
  // Through JSON, which leaves out what is undefined.
  const params = JSON.stringify(request);
  // MCP gives a client no way to collect such a result later, or to send a ticket. It asks again after the grant.
  const fields = { capability: source, params, wait_for_approval: false };
  return { ...callRequestOf(exchange, fields), takesGrant: true, mcpMethod: request.method };
}

/** Makes one call to a source, and gives its result. Rejects only with an error for the client. */
export function askSource(
  exchange: McpExchange,
  source: string,
  asked: SourceRequest,
  { meta, waitMs = DEFAULT_WAIT_MS }: { meta?: object; waitMs?: number } = {},
): Promise<JsonObject> {
  return withClientErrors(exchange, async () =>
    resultOf(exchange, await invoke(exchange, source, asked, meta, waitMs)),
  );
}

/** As `askSource`, for the requests in which MCP lets a server ask a question. */
export function askInRounds(
  exchange: McpExchange,
  source: string,
  asked: SourceRequest,
  { mcpReq }: ServerContext,
): Promise<{ result: JsonObject } | { question: InputRequiredResult }> {
  async function resume(requestState: unknown): Promise<ShownCall> {
    let call = await takeRetry(exchange, requestState, mcpReq.inputResponses);
    if (call.capability !== source) throw new ProtocolError(InvalidParams, "The requestState is another request's.");
    const wait = { waitMs: DEFAULT_WAIT_MS, pollMs: DEFAULT_WAIT_MS, signal: closedSignal(exchange.response) };
    for await (const news of followCall(exchange, call, wait)) call = news;
    return call;
  }
  return withClientErrors(exchange, async () => {
    const state = mcpReq.requestState();
    const call = await (state === undefined
      ? invoke(exchange, source, asked, mcpReq._meta, DEFAULT_WAIT_MS)
      : resume(state));
    const elicitation = elicitationOf(
      call,
      abilitiesOf(objectIn(mcpReq.envelope as JsonObject)[CLIENT_CAPABILITIES_META_KEY]),
    );
    return elicitation
      ? { question: inputRequired(exchange, call, elicitation) }
      : { result: await resultOf(exchange, call) };
  });
}

function invoke(
  exchange: McpExchange,
  source: string,
  asked: SourceRequest,
  meta: object | undefined,
  waitMs: number,
): Promise<ShownCall> {
  const request = { ...requestFor(exchange, source, asked), waitMs };
  request.trace = readTraceContext((meta ?? {}) as JsonObject) ?? request.trace;
  return exchange.parts.intake.invoke(exchange.principal, request, () => closedSignal(exchange.response));
}

async function resultOf({ parts, principal, place }: McpExchange, call: ShownCall): Promise<JsonObject> {
  const { callId, capability, question } = call;
  if (!hasEnded(call.status)) {
    // MCP gives a client no way to collect this result later.
    await cancelCall(parts, principal, { callId });
    const why = question ? "asked a question, which this client cannot be shown here" : "did not answer in time";
    throw new ProtocolError(InternalError, `${capability} ${why}.`);
  }
  const { status, content, error, requestId } = await place.beforeParse(call);
  const result = objectIn(JSON.parse(content ?? "{}"));
  if (status === "success") return result;
  const said = result.code === NOT_FOUND ? InvalidParams : result.code;
  const code = said === InvalidParams || said === MethodNotFound ? said : InternalError;
  throw new ProtocolError(code, `${capability}: ${error?.message ?? status}`, { request_id: requestId, error });
}

async function withClientErrors<Result>({ parts }: McpExchange, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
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
