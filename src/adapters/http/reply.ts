import { STATUS_CODES } from "node:http";
import { messageOf } from "../../base/errors.js";
import { isJsonObject, isJsonSyntax, parseToRelay } from "../../base/json.js";
import { DECIMAL } from "../../base/money.js";
import { isSecretHeader, isUsualHeader } from "../../declarations/response-headers.js";
import type { Answered, Delivery, Outcome } from "../adapter.js";
import { type Failed, invalidResult, succeeded, tooLarge, type Unknown } from "../outcomes.js";
import type { Secret } from "../secret.js";
import { JSON_TYPE } from "./body.js";
import type { HttpReply } from "./client.js";
import { codingsOf, decodeLoosely, decodeText, decompress } from "./decoding.js";

export interface Expectation extends Pick<Delivery, "isGoodResult"> {
  /** Whether text, binary and empty replies count as results. */
  any: boolean;
  hasCallback: boolean;
  maxBytes: number;
  secret: Secret;
  /** The headers to keep besides the usual ones, in lower case. */
  namedHeaders?: string[];
}

const TEXT_TYPE = /^text\/|^[^;]*[/+](xml|yaml|x-yaml|x-ndjson|jsonl|javascript|x-www-form-urlencoded)\b/i;

export function outcomeOf(reply: HttpReply, expected: Expectation): Outcome | Promise<Outcome> {
  const encoding = reply.headers["content-encoding"];
  if (encoding === undefined || !reply.body?.length) return outcomeOfPlain(reply, expected);
  return decompress(reply.body, codingsOf(encoding), expected.maxBytes).then(
    (body) => outcomeOfPlain({ ...reply, body }, expected),
    (error) => outcomeOfPlain({ ...reply, body: undefined }, expected, invalidResult(messageOf(error))),
  );
}

/** `unreadable` says why there is no body, where that is not its size. */
function outcomeOfPlain(reply: HttpReply, expected: Expectation, unreadable?: Failed): Outcome {
  const { status, headers, body } = reply;
  if (status === 202 && expected.hasCallback) return { kind: "accepted" };
  const type = String(headers["content-type"] ?? "");
  const outcome =
    status >= 300
      ? statusFailure(status, body ? decodeLoosely(body, type) : "", headers["retry-after"])
      : (unreadable ?? resultOf(reply, type, expected));
  const cost = headers["reach-cost"];
  if (outcome.kind === "success" && typeof cost === "string" && DECIMAL.test(cost)) outcome.cost = cost;
  if (outcome.kind === "success" || outcome.kind === "failed") keepHeaders(outcome, headers, expected);
  return outcome;
}

function keepHeaders(outcome: Answered, headers: HttpReply["headers"], { namedHeaders, secret }: Expectation): void {
  for (const name in headers) {
    if (!(isUsualHeader(name) || namedHeaders?.includes(name)) || isSecretHeader(name)) continue;
    if (Object.hasOwn(secret.headers, name)) continue;
    // A link to the next page repeats the query, with any key that was in it.
    const value = secret.redact([headers[name]].flat().join(", "));
    outcome.responseHeaders = { ...outcome.responseHeaders, [name]: value };
  }
}

function resultOf({ status, body }: HttpReply, type: string, expected: Expectation): Outcome {
  const { any, maxBytes, secret, isGoodResult } = expected;
  if (!body) return tooLarge(maxBytes);
  if (body.length === 0) {
    if (any || status !== 200) return { kind: "success", contentJson: "null" };
    return invalidResult("The provider answered 200 with an empty body, where JSON was expected.");
  }
  if (!any || JSON_TYPE.test(type)) {
    const result = jsonResult(body, type, isGoodResult);
    // One byte in another charset can become three bytes in UTF-8.
    return result.kind === "success" && body.length * 3 > maxBytes ? succeeded(result.contentJson, maxBytes) : result;
  }
  if (TEXT_TYPE.test(type) || /charset=(?!binary)/i.test(type)) {
    try {
      return succeeded(JSON.stringify(decodeText(body, type)), maxBytes);
    } catch (error) {
      // Some frameworks add a charset to every type, images too.
      if (TEXT_TYPE.test(type)) return invalidResult(messageOf(error));
    }
  }
  const text = body.toString();
  if (secret.redact(text) !== text) return invalidResult("The provider's binary answer holds its credential.");
  const file = { content_type: type || "application/octet-stream", base64: body.toString("base64") };
  return succeeded(JSON.stringify(file), maxBytes);
}

/** A JSON result passes on as its own text, so that no number is rounded. */
export function jsonResult(bytes: Buffer, type = "", isGoodResult?: Delivery["isGoodResult"]): Outcome {
  let text: string;
  try {
    text = decodeText(bytes, type);
  } catch (error) {
    return invalidResult(messageOf(error));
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
  // A gateway gives these statuses when it has lost its connection to the tool, which may still have done the work.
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
