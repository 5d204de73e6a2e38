import type { OutgoingHttpHeaders } from "node:http";
import { type Candidate, HTTP_STATUS, type Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import { type HttpResponse, send } from "../http.js";

export function candidateJson({ inputSchema, ...candidate }: Candidate): object {
  return { ...candidate, input_schema: inputSchema ?? null };
}

export function refusalJson({ requestId, reason, message, details }: Refusal): object {
  const { metadata, candidates, fields, retryAfterMs } = details;
  return {
    request_id: requestId ?? null,
    error: {
      reason,
      message,
      ...metadata,
      candidates: candidates?.map(candidateJson),
      fields,
      retry_after_ms: retryAfterMs,
    },
  };
}

export function sendRefusal(
  response: HttpResponse,
  refusal: Refusal,
  status: number = HTTP_STATUS[refusal.reason],
  headers: OutgoingHttpHeaders = {},
): void {
  const { retryAfterMs } = refusal.details;
  if (retryAfterMs !== undefined) headers["retry-after"] = String(Math.ceil(retryAfterMs / 1000));
  if (refusal.reason === "unauthenticated") headers["www-authenticate"] ??= "Bearer";
  send(response, status, stringifyJson(refusalJson(refusal)), headers);
}
