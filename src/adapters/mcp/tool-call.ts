import { isDeepStrictEqual } from "node:util";
import {
  type CallToolResult,
  Client,
  type ClientOptions,
  ProtocolError,
  SdkError,
  SdkErrorCode,
} from "@modelcontextprotocol/client";
import { parseToRelay, stringifyJson } from "../../base/json.js";
import { traceHeaders } from "../../base/trace-context.js";
import { featureOfTool } from "../../declarations/mcp-features.js";
import type { Delivery, DeliveryControl, Outcome } from "../adapter.js";
import { invalidResult, providerError, succeeded } from "../outcomes.js";
import { unbox } from "../sdk-json.js";
import { requestFeature } from "./feature-request.js";

// What MCP is like on any transport.

export const CONNECT_MS = 30_000;

/** The longest wait that a timer can hold: the deadline, which progress extends, ends a call instead. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

/** The SDK sees a result only in its box. Reach checks it against the offer's own output schema. */
const ACCEPT_ANY: ClientOptions["jsonSchemaValidator"] = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

const EMPTY = /^\s*\{\s*\}\s*$/;
const STARTED_TASK: Outcome = {
  kind: "unknown",
  reason: "invalid_result",
  message: "The tool started a task in place of an answer, which Reach did not ask for and does not follow.",
};

export function createClient(options: ClientOptions): Client {
  const fixed = { inputRequired: { autoFulfill: false }, jsonSchemaValidator: ACCEPT_ANY };
  return new Client({ name: "agent-reach", version: "1" }, { ...fixed, ...options });
}

/** Rejects when no answer came; the transport knows why. Aborting the signal tells the server to stop. */
export async function callTool(
  client: Client,
  tool: string,
  delivery: Delivery,
  control: DeliveryControl,
  options: { signal: AbortSignal; headers?: Record<string, string> },
): Promise<Outcome> {
  const { params, traceparent, maxResultBytes } = delivery;
  const request = { name: tool, arguments: params, ...(traceparent && { _meta: traceHeaders(delivery) }) };
  try {
    const feature = featureOfTool(tool);
    if (feature)
      return await requestFeature(client, feature, delivery, control, { ...options, timeout: NO_TIMEOUT_MS });
    const result = await client.callTool(request, {
      ...options,
      timeout: NO_TIMEOUT_MS,
      onprogress: ({ progress, total, message }) =>
        control.progress({ message, fraction: total ? Math.min(Math.max(progress / total, 0), 1) : undefined }),
    });
    return outcomeOf(result, maxResultBytes);
  } catch (error) {
    if (error instanceof ProtocolError) return providerError(`The provider answered ${error.code}: ${error.message}`);
    const code = error instanceof SdkError ? error.code : undefined;
    if (code === SdkErrorCode.UnsupportedResultType) {
      if (((error as SdkError).data as { resultType?: string } | undefined)?.resultType === "task") return STARTED_TASK;
      return {
        kind: "failed",
        reason: "input_required",
        message: "The tool asked for input, which a call cannot give.",
      };
    }
    if (code === SdkErrorCode.InvalidResult || code === SdkErrorCode.ClientHttpUnexpectedContent) {
      return invalidResult(`The provider's answer is not MCP: ${(error as Error).message}`);
    }
    throw error;
  }
}

function outcomeOf(answer: CallToolResult, maxBytes: number): Outcome {
  const { content, structuredContent: boxed, isError, _meta, resultType: _, ...others } = answer;
  if (content.length === 0 && boxed == null && !isError) {
    if (others.task) return STARTED_TASK;
    const keys = Object.keys(others).filter((key) => others[key] != null);
    if (keys.length > 0)
      return invalidResult(`The tool's result has no content, only ${keys.join(", ")}, which MCP does not define.`);
  }
  const structuredContent = boxed == null ? undefined : unbox(boxed);
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  const plain = content.length === 1 && texts.length === 1 ? texts[0] : { content };
  // Text beside structured content only spells it out, unless that is empty. An image or a resource is a result of its own.
  const isTextAlone =
    EMPTY.test(structuredContent?.text ?? "") && !texts.every((text) => !text.trim() || EMPTY.test(text));
  const isBoth =
    structuredContent != null &&
    (texts.length < content.length || isTextAlone) &&
    !isDeepStrictEqual(parseToRelay(structuredContent.text), { content });
  const result = succeeded(
    stringifyJson(isBoth ? { content, structuredContent } : (structuredContent ?? plain)),
    maxBytes,
  );
  if (!isError) return result;
  const failed = providerError(texts.join("\n") || "The tool reported an error.");
  return result.kind === "success" ? { ...failed, contentJson: result.contentJson } : failed;
}
