import { type InputRequiredResult, isSpecType, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { Refusal } from "../../base/errors.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { ACTIONS, type Answer, NO_ANSWER, type OpenQuestion } from "../../base/question.js";
import { answerCall } from "../../calls/receipts/answers.js";
import { readCall } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { send } from "../http.js";
import type { ClientAbilities } from "./client-abilities.js";
import type { McpExchange } from "./exchange.js";

// A call's question as MCP's elicitation. The answer may reach any replica, so what comes back with it names the call
// and the question: the `requestState` in 2026-07-28, and the id of Reach's request in 2025-11-25.

const REFERENCE = /^reach\/([\w-]{1,64})\/([\d.]{1,32})\/([\w-]+)$/;
const NO_FIELDS = { type: "object", properties: {} };

export interface Elicitation {
  method: "elicitation/create";
  params: Record<string, unknown>;
}

/** `undefined` if the client cannot show the question, as when its schema is more than MCP's flat form. */
export function elicitationOf({ callId, question }: ShownCall, client: ClientAbilities): Elicitation | undefined {
  if (!question) return undefined;
  const { id, message, schema = NO_FIELDS, url } = question;
  const method = "elicitation/create";
  if (url)
    return client.url ? { method, params: { mode: "url", message, url, elicitationId: `${callId}/${id}` } } : undefined;
  const params = { mode: "form", message, requestedSchema: schema };
  return client.form && isSpecType.ElicitRequestFormParams(params) ? { method, params } : undefined;
}

export function referenceTo({ parts, principal }: McpExchange, callId: string, questionId: string): string {
  const proof = parts.keys.pseudonym(`question/${principal.tenant}/${principal.agent}/${callId}/${questionId}`);
  return `reach/${callId}/${questionId}/${proof}`;
}

function readReference(exchange: McpExchange, given: unknown): { callId: string; questionId: string } | undefined {
  const [, callId, questionId] = (typeof given === "string" && REFERENCE.exec(given)) || [];
  return callId && questionId && given === referenceTo(exchange, callId, questionId)
    ? { callId, questionId }
    : undefined;
}

const keyOf = ({ name, id }: OpenQuestion): string => name ?? id;

export function inputRequired(exchange: McpExchange, call: ShownCall, elicitation: Elicitation): InputRequiredResult {
  const question = call.question as OpenQuestion;
  return {
    resultType: "input_required",
    inputRequests: { [keyOf(question)]: elicitation } as InputRequiredResult["inputRequests"],
    requestState: referenceTo(exchange, call.callId, question.id),
  };
}

/** The call that a client's retry goes on with. A retry that lacks the answer leaves the question open. */
export async function takeRetry(exchange: McpExchange, requestState: unknown, responses: unknown): Promise<ShownCall> {
  const { parts, principal } = exchange;
  const reference = readReference(exchange, requestState);
  if (!reference)
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, "The requestState is not one that Reach gave you.");
  const call = await readCall(parts, principal, { callId: reference.callId });
  if (call.question?.id !== reference.questionId || !isJsonObject(responses)) return call;
  return answerWith(exchange, call, responses[keyOf(call.question)]);
}

/** Answers the call's open question with an elicitation's result, if that is one. */
export async function answerWith(
  { parts, principal }: McpExchange,
  call: ShownCall,
  result: unknown,
): Promise<ShownCall> {
  const { callId, requestId, question } = call;
  const answer = question && answerIn(result, question);
  if (!answer) return call;
  try {
    return (await answerCall(parts, principal, { callId }, { ...answer, questionId: question.id })).call;
  } catch (error) {
    if (error instanceof Refusal) error.requestId = requestId;
    throw error;
  }
}

/** Takes a client's response to an elicitation of the older revision. False if the message is none. */
export async function takeResponse(exchange: McpExchange, { id, method, result }: JsonObject): Promise<boolean> {
  const { parts, principal, response } = exchange;
  const reference = method === undefined && readReference(exchange, id);
  if (!reference) return false;
  const { callId, questionId } = reference;
  const call = await readCall(parts, principal, { callId });
  if (call.question?.id === questionId) {
    // The client has closed its form and will not send another response, so one that does not fit counts as none.
    const giveUp = (): Promise<ShownCall> => answerWith(exchange, call, NO_ANSWER);
    await answerWith(exchange, call, answerIn(result, call.question) ?? NO_ANSWER).catch(async (error) => {
      if (error instanceof Refusal && ["invalid_request", "too_large", "masked_param"].includes(error.reason))
        await giveUp();
      throw error;
    });
  }
  send(response, 202, "");
  return true;
}

function answerIn(result: unknown, { schema }: OpenQuestion): Answer | undefined {
  if (!isJsonObject(result)) return undefined;
  const action = ACTIONS.find((one) => one === result.action);
  return action && { action, content: schema && isJsonObject(result.content) ? result.content : undefined };
}
