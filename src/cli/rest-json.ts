import { textJson } from "../base/message-json.js";
import { type ReachError, RefusedError } from "../sdk/errors.js";
import type { Receipt } from "../sdk/types.js";

/** Renames the keys of one of the SDK's objects, but not those of its values. */
export function snakeKeys(object: object): Record<string, unknown> {
  const snake = (key: string): string => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [snake(key), value]));
}

export function receiptJson({ contentJson, question, ...receipt }: Receipt): object {
  return snakeKeys({ ...receipt, ...(question && { question: snakeKeys(question) }), content: textJson(contentJson) });
}

export function headerLines({ responseHeaders }: Receipt): string[] {
  return Object.entries(responseHeaders).map(([name, value]) => `${name}: ${value}`);
}

export function errorJson(error: ReachError): object {
  const details = error instanceof RefusedError && {
    ...error.metadata,
    ...(error.candidates.length > 0 && { candidates: error.candidates.map(snakeKeys) }),
    ...(error.fields.length > 0 && { fields: error.fields }),
    retry_after_ms: error.retryAfterMs,
  };
  return { request_id: error.requestId ?? null, error: { ...details, reason: error.reason, message: error.message } };
}
