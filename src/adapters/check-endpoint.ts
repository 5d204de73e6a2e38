import { isJsonObject, type Json, parseOutline, stringifyJson } from "../base/json.js";
import { DECIMAL } from "../base/money.js";
import type { CheckEndpoint } from "../declarations/types.js";
import type { Adapter, CheckAnswer, CheckRequest } from "./adapter.js";

/** How long a provider has to answer a check. */
export const CHECK_TIMEOUT_MS = 10_000;
/** How many bytes an answer may have in addition to its result. */
const ENVELOPE_BYTES = 32 * 1024;

/**
 * Asks an offer's `check` endpoint. Only a successful reply that names a status counts as an answer; a 404 or a 500
 * does not.
 */
export async function askCheckEndpoint(
  adapter: Pick<Adapter, "deliver">,
  endpoint: CheckEndpoint,
  question: CheckRequest,
  deadline: AbortSignal,
): Promise<CheckAnswer> {
  const outcome = await adapter.deliver(
    // A program's answer is JSON whatever its `output` says.
    endpoint.type === "command" ? { ...endpoint, output: "json" } : endpoint,
    {
      ...question,
      isCheck: true,
      timeoutMs: CHECK_TIMEOUT_MS,
      params: { call_id: question.callId, attempt: question.attempt },
      maxResultBytes: question.maxResultBytes + ENVELOPE_BYTES,
    },
    { deadline, cancel: new AbortController().signal, progress() {} },
  );
  if (outcome.kind === "success") return readAnswer(outcome.contentJson);
  return { kind: "none", why: "message" in outcome ? outcome.message : "The check gave no result." };
}

function readAnswer(json: string): CheckAnswer {
  let answer = parseAnswer(json);
  // An MCP tool without structured content answers with text.
  if (typeof answer === "string") answer = parseAnswer(answer);
  const { status, content, error, cost, progress } = isJsonObject(answer) ? answer : ({} as Record<string, undefined>);
  switch (status) {
    case "never_ran":
      return { kind: "never_ran" };
    case "running": {
      const { message, fraction } = isJsonObject(progress) ? progress : { message: null, fraction: null };
      const part = typeof fraction === "number" && fraction >= 0 && fraction <= 1 ? fraction : undefined;
      return { kind: "running", progress: progress ? { message: textOf(message, 2048), fraction: part } : undefined };
    }
    case "success": {
      const charged = DECIMAL.test(String(cost)) ? String(cost) : undefined;
      return { kind: "ended", ending: { kind: "success", contentJson: stringifyJson(content ?? null), cost: charged } };
    }
    case "failed": {
      const said = isJsonObject(error) ? error : { reason: null, message: error };
      const reason = textOf(said.reason, 128) ?? "provider_error";
      const message = textOf(said.message, 2000) ?? "The provider gave no reason.";
      return { kind: "ended", ending: { kind: "failed", reason, message } };
    }
    case "unknown":
      return { kind: "none", why: "The provider cannot tell." };
    default:
      return { kind: "none", why: "The answer's status must be success, failed, running, never_ran or unknown." };
  }
}

/**
 * The content is kept as text, which is cheap whatever its shape. An answer that has `status` twice is not accepted.
 */
function parseAnswer(json: string): Json {
  const keepsText = (depth: number, key?: string): boolean => depth === 1 && key !== "error" && key !== "progress";
  try {
    return parseOutline(json, { values: 1000, refusesDuplicates: true, keepsText });
  } catch {
    return null;
  }
}

function textOf(value: Json | undefined, maxLength: number): string | undefined {
  return typeof value === "string" && value !== "" ? value.slice(0, maxLength) : undefined;
}
