import {
  type Client,
  type InputRequiredResult,
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { isJsonObject, stringifyJson } from "../../base/json.js";
import { traceHeaders } from "../../base/trace-context.js";
import { FEATURE_METHODS, type McpFeature, WATCH_METHOD } from "../../declarations/mcp-features.js";
import type { Delivery, DeliveryControl, Outcome } from "../adapter.js";
import { notSent, providerError, succeeded, UnsendableError } from "../outcomes.js";
import { watchResources } from "./resource-watch.js";

const ANY_RESULT = z.looseObject({});
const NO_METHOD = /"code"\s*:\s*-32601\b/;
const REFERENCES: Record<McpFeature, string> = { resources: "ref/resource", prompts: "ref/prompt" };

/** Sends the request that a call to a server's resources or prompts holds. Rejects when no answer came. */
export async function requestFeature(
  client: Client,
  feature: McpFeature,
  delivery: Delivery,
  control: DeliveryControl,
  options: { signal: AbortSignal; timeout: number; headers?: Record<string, string> },
  answers: object | undefined,
): Promise<Outcome | InputRequiredResult> {
  // This is checked here as well as in the schema, because a schema can be edited, and the right to read resources or
  // prompts must never run a tool.
  const { method, ...given } = delivery.params;
  const isOthers = isJsonObject(given.ref) && given.ref.type !== REFERENCES[feature];
  if (typeof method !== "string" || !FEATURE_METHODS[feature].includes(method) || isOthers) {
    return notSent(new UnsendableError(`This is not a request for an MCP server's ${feature}.`));
  }
  try {
    if (method === WATCH_METHOD) return await watchResources(client, delivery, control, options.headers);
    const params = { ...given, ...answers, _meta: delivery.traceparent ? traceHeaders(delivery) : undefined };
    const answer = await client.request({ method, params }, ANY_RESULT, { ...options, allowInputRequired: true });
    if (isInputRequiredResult(answer)) return answer;
    const { _meta, resultType: _, ...result } = answer;
    return succeeded(stringifyJson(result), delivery.maxResultBytes);
  } catch (error) {
    // The newer revision answers an unknown method with a 404, which the SDK does not read.
    const lacksMethod = error instanceof SdkHttpError && error.status === 404 && NO_METHOD.test(`${error.data.text}`);
    if (!lacksMethod && !(error instanceof ProtocolError)) throw error;
    const { code, message } =
      error instanceof ProtocolError
        ? error
        : { code: ProtocolErrorCode.MethodNotFound, message: `It has no ${method}.` };
    return { ...providerError(`The provider answered ${code}: ${message}`), contentJson: JSON.stringify({ code }) };
  }
}
