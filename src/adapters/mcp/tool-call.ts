import { isDeepStrictEqual } from "node:util";
import {
  type CallToolResult,
  Client,
  type ClientOptions,
  type InputRequiredResult,
  isInputRequiredResult,
  ProtocolError,
  SdkError,
  SdkErrorCode,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { z } from "zod";
import { parseToRelay, stringifyJson } from "../../base/json.js";
import type { Answer } from "../../base/question.js";
import { pause } from "../../base/time.js";
import { traceHeaders } from "../../base/trace-context.js";
import { MCP_CLIENT_CAPABILITIES } from "../../declarations/importers/mcp.js";
import { featureOfTool, WATCH_METHOD } from "../../declarations/mcp-features.js";
import type { Delivery, DeliveryControl, Outcome } from "../adapter.js";
import { cannotAsk, invalidResult, providerError, succeeded } from "../outcomes.js";
import { unbox } from "../sdk-json.js";
import { until, withStop } from "../signals.js";
import { requestFeature } from "./feature-request.js";
import { followTask, NO_TIMEOUT_MS, needsTask } from "./follow-task.js";
import { type OpenCall, OpenCalls } from "./open-calls.js";
import { askNext, newRound, type Round, refusalRound, resumedRound } from "./rounds.js";

// The traits of MCP that are the same on every transport.

export const CONNECT_MS = 30_000;

/**
 * The SDK sees a result only as wrapped text, so it cannot check it. Reach checks it against the offer's own output
 * schema.
 */
const ACCEPT_ANY: ClientOptions["jsonSchemaValidator"] = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

const EMPTY = /^\s*\{\s*\}\s*$/;
const STARTED_TASK: Outcome = {
  kind: "unknown",
  reason: "invalid_result",
  message: "The tool started a task in place of an answer, in a way that MCP does not define.",
};
const NOT_VISITED: Outcome = {
  kind: "failed",
  reason: "input_required",
  message: "The tool needs a person to open a page first, which was declined or not answered.",
};
/** The pause before a request goes back to a server that wants no input, only to be asked again. */
const ROUND_PAUSE_MS = 250;
const LEGACY_TASK = z.looseObject({ task: z.looseObject({ taskId: z.string() }) });

const helpers = new WeakMap<Client, { tasks: TasksClientExtension; calls: OpenCalls }>();

export function createClient(options: ClientOptions): Client {
  const tasks = new TasksClientExtension();
  const client = new Client(
    { name: "agent-reach", version: "1" },
    {
      capabilities: MCP_CLIENT_CAPABILITIES,
      extensions: [tasks],
      inputRequired: { autoFulfill: false },
      jsonSchemaValidator: ACCEPT_ANY,
      ...options,
    },
  );
  helpers.set(client, { tasks, calls: new OpenCalls(client) });
  return client;
}

export interface CallOptions {
  /** Aborting it tells the server to stop. */
  signal: AbortSignal;
  headers?: Record<string, string>;
  /** Filled with the ids of the server's own requests that come on the call's stream. */
  requestIds?: Set<unknown>;
}

/** Rejects when no answer came; the transport knows why. */
export async function callTool(
  client: Client,
  tool: string,
  delivery: Delivery,
  control: DeliveryControl,
  { requestIds, ...options }: CallOptions,
): Promise<Outcome> {
  const { tasks, calls } = helpers.get(client) as { tasks: TasksClientExtension; calls: OpenCalls };
  const { params, traceparent, maxResultBytes, resumed } = delivery;
  const request = { name: tool, arguments: params, ...(traceparent && { _meta: traceHeaders(delivery) }) };
  const feature = featureOfTool(tool);
  const open: OpenCall = { ask: feature ? undefined : control.ask, requestIds };
  // The transport follows only the first request, by its key, and ends that request's signal with its stream.
  const later = <Result>(work: (options: Omit<CallOptions, "requestIds">) => Promise<Result>): Promise<Result> => {
    const { "idempotency-key": _, ...headers } = options.headers ?? {};
    return withStop(control, (signal) => work({ signal, headers }));
  };
  const follow = (taskId: string, round?: Round): Promise<Outcome> => {
    open.taskId = taskId;
    const toOutcome = (result: CallToolResult): Outcome => outcomeOf(result, maxResultBytes);
    return later((options) => followTask({ client, control, toOutcome, ...options }, taskId, round));
  };

  async function send(round: Round | undefined, options: Omit<CallOptions, "requestIds">): Promise<Outcome> {
    const hasResponses = round && !round.isRefusal && Object.keys(round.responses).length > 0;
    const answers = round && {
      requestState: round.requestState,
      ...(hasResponses && { inputResponses: round.responses }),
    };
    if (feature) {
      const patient = { ...options, timeout: NO_TIMEOUT_MS };
      const result = await requestFeature(client, feature, delivery, control, patient, answers);
      return isInputRequiredResult(result) ? giveInput(result) : result;
    }
    const sent = await tasks.callTool(answers ? { ...request, ...answers } : request, {
      ...options,
      allowInputRequired: true,
      timeout: NO_TIMEOUT_MS,
      onprogress: ({ progress, total, message }) =>
        control.progress({ message, fraction: total ? Math.min(Math.max(progress / total, 0), 1) : undefined }),
    });
    if (sent.kind === "task") return follow(sent.task.taskId);
    const result: unknown = sent.result;
    return isInputRequiredResult(result) ? giveInput(result) : outcomeOf(sent.result, maxResultBytes);
  }

  function giveInput(result: InputRequiredResult): Outcome | Promise<Outcome> {
    const next = newRound(result.inputRequests, { requestState: result.requestState });
    return askNext(next) ?? later((options) => pause(ROUND_PAUSE_MS, options.signal).then(() => send(next, options)));
  }

  async function start(): Promise<Outcome> {
    const hasTasks =
      client.getProtocolEra() !== "modern" && client.getServerCapabilities()?.tasks?.requests?.tools?.call;
    if (feature || !hasTasks || !(await until(options.signal, needsTask(client, tool))))
      return send(undefined, options);
    const message = { method: "tools/call", params: { ...request, task: {} } };
    return follow((await client.request(message, LEGACY_TASK, { ...options, timeout: NO_TIMEOUT_MS })).task.taskId);
  }

  function resume(round: Round, action: Answer["action"]): Outcome | Promise<Outcome> {
    if (round.taskId !== undefined) return (!control.cancel.aborted && askNext(round)) || follow(round.taskId, round);
    if (control.cancel.aborted) return { kind: "cancelled" };
    if (round.isRefusal && action !== "accept") return NOT_VISITED;
    return askNext(round) ?? (round.isRefusal ? start() : send(round, options));
  }

  let isAnswered = false;
  // A watch never ends, so if it counted as an open call, no question could ever be matched to its call.
  if (!feature || params.method !== WATCH_METHOD) calls.add(open);
  try {
    const outcome = await (resumed ? resume(resumedRound(resumed), resumed.answer.action) : start());
    isAnswered = outcome.kind === "success" || outcome.kind === "failed";
    return outcome;
  } catch (error) {
    isAnswered = error instanceof ProtocolError;
    const asking = error instanceof ProtocolError && askNext(refusalRound(error));
    if (asking) return asking;
    if (error instanceof ProtocolError) return providerError(`The provider answered ${error.code}: ${error.message}`);
    const code = error instanceof SdkError ? error.code : undefined;
    if (code === SdkErrorCode.UnsupportedResultType && feature) return cannotAsk("Only a tool can ask a question.");
    if (code === SdkErrorCode.UnsupportedResultType)
      return { kind: "unknown", reason: "invalid_result", message: (error as Error).message };
    if (code === SdkErrorCode.InvalidResult || code === SdkErrorCode.ClientHttpUnexpectedContent) {
      return invalidResult(`The provider's answer is not MCP: ${(error as Error).message}`);
    }
    throw error;
  } finally {
    calls.remove(open, isAnswered);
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
  // Text next to structured content only repeats it, unless the structured content is empty. An image or a resource is
  // part of the result.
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
