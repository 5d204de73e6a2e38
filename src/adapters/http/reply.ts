import { STATUS_CODES } from "node:http";
import { isJsonObject, isJsonSyntax, parseToRelay } from "../../base/json.js";
import { DECIMAL } from "../../base/money.js";
import type { Delivery, Outcome } from "../adapter.js";
import { type Failed, invalidResult, succeeded, tooLarge, type Unknown } from "../outcomes.js";
import type { Secret } from "../secret.js";
import { JSON_TYPE } from "./body.js";
import type { HttpReply } from "./client.js";

export interface Expectation extends Pick<Delivery, "isGoodResult"> {
  /** Whether text, binary and empty replies count as results. */
  any: boolean;
  hasCallback: boolean;
  maxBytes: number;
  secret: Secret;
}

const TEXT_TYPE = /^text\/|^[^;]*[/+](xml|yaml|x-yaml|x-ndjson|jsonl|javascript|x-www-form-urlencoded)\b|charset=/i;
const utf8 = new TextDecoder("utf-8", { fatal: true });

export function outcomeOf(reply: HttpReply, expected: Expectation): Outcome {
  if (reply.status >= 300)
    return statusFailure(reply.status, reply.body?.toString() ?? "", reply.headers["retry-after"]);
  if (reply.status === 202 && expected.hasCallback) return { kind: "accepted" };
  const outcome = resultOf(reply, expected);
  const cost = reply.headers["reach-cost"];
  if (outcome.kind === "success" && typeof cost === "string" && DECIMAL.test(cost)) outcome.cost = cost;
  return outcome;
}

function resultOf({ status, headers, body }: HttpReply, { any, maxBytes, secret, isGoodResult }: Expectation): Outcome {
  if (!body) return tooLarge(maxBytes);
  if (body.length === 0) {
    if (any || status !== 200) return { kind: "success", contentJson: "null" };
    return invalidResult("The provider answered 200 with an empty body, where JSON was expected.");
  }
  const encoding = headers["content-encoding"];
  if (encoding && encoding !== "identity") {
    return invalidResult(`The provider compressed its answer with ${encoding}, which Reach did not ask for.`);
  }
  const type = String(headers["content-type"] ?? "");
  if (!any || JSON_TYPE.test(type)) return jsonResult(body, type, isGoodResult);
  if (TEXT_TYPE.test(type)) {
    const charset = /charset="?([\w-]+)/i.exec(type)?.[1] ?? "utf-8";
    try {
      return succeeded(JSON.stringify(new TextDecoder(charset, { fatal: true }).decode(body)), maxBytes);
    } catch {
      return invalidResult(`The provider's text is not valid ${charset}.`);
    }
  }
  const text = body.toString();
  if (secret.redact(text) !== text) return invalidResult("The provider's binary answer holds its credential.");
  const file = { content_type: type || "application/octet-stream", base64: body.toString("base64") };
  return succeeded(JSON.stringify(file), maxBytes);
}

/** A JSON result passes on as its own text, so that no number is rounded. */
export function jsonResult(bytes: Uint8Array, type = "", isGoodResult?: Delivery["isGoodResult"]): Outcome {
  let text: string;
  try {
    text = utf8.decode(bytes);
  } catch {
    return invalidResult("The provider's answer is not valid UTF-8.");
  }
  const contentJson = text.trim();
  if (isGoodResult?.(contentJson) || isJsonSyntax(text)) return { kind: "success", contentJson };
  const what = isHtml(text) ? "HTML" : `invalid JSON${type && ` (${type})`}`;
  return invalidResult(`The provider answered with ${what}, where JSON was expected: ${gistOf(text)}`);
}

/** The outcome of a status of 300 or more. */
export function statusFailure(status: number, text: string, retryAfter?: string | null): Failed | Unknown {
  const answered = `${status} ${STATUS_CODES[status] ?? ""}`.trim();
  if (status < 400) {
    const message = `The provider answered with a redirect (${answered}), which Reach never follows. Declare the final URL.`;
    return { kind: "failed", reason: "redirect", message };
  }
  const json = isJsonSyntax(text) ? parseToRelay(text) : undefined;
  const said = messageIn(json) ?? gistOf(text);
  const message = `The provider answered ${answered}${said ? `: ${said}` : "."}`;
  // A gateway says these when it lost touch with the tool behind it, which may still have done the work.
  if ([502, 504, 520, 524].includes(status)) return { kind: "unknown", reason: "gateway_error", message };
  const failed: Failed = {
    kind: "failed",
    reason: status === 401 ? "provider_unauthorized" : "provider_error",
    message,
  };
  if (json !== undefined) failed.contentJson = text.trim();
  if ([408, 425, 429, 500, 503].includes(status)) failed.transient = true;
  const waitMs = retryAfterMs(retryAfter);
  if (waitMs) failed.retryAfterMs = waitMs;
  return failed;
}

/** The wait that a Retry-After header asks for, in seconds or as a date. */
export function retryAfterMs(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const waitMs = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return waitMs > 0 && Number.isSafeInteger(waitMs) ? waitMs : undefined;
}

/** The sentence in an error body, wherever the common frameworks put it. */
export function messageIn(json: unknown): string | undefined {
  if (!isJsonObject(json)) return typeof json === "string" ? json : undefined;
  const inner = isJsonObject(json.error) ? json.error.message : json.error;
  return [json.message, json.error_description, json.detail, inner, json.title].find(
    (it): it is string => typeof it === "string" && it !== "",
  );
}

function isHtml(text: string): boolean {
  return /^\s*<(!doctype html|html|head|body|h1)/i.test(text);
}

function gistOf(text: string): string {
  return isHtml(text) ? (/<title>([^<]*)</i.exec(text)?.[1]?.trim() ?? "a web page") : text.trim();
}
