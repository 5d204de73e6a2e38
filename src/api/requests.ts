import type { Duration } from "@bufbuild/protobuf/wkt";
import { type DispatchRequest, type InvokeRequest, Prefer } from "../../gen/reach/v1/invoke_pb.js";
import { Refusal } from "../base/errors.js";
import { type JsonObject, type JsonSource, sourceOf } from "../base/json.js";
import type { Limits } from "../base/limits.js";
import type { Page } from "../base/page.js";
import { parseObject } from "../base/payloads.js";
import type { TraceContext } from "../base/trace-context.js";
import type { CallRequest, Wanted } from "../calls/intake/request.js";

const MAX_DURATION_MS = 10 * 366 * 86_400_000;

type WantedFields = Pick<InvokeRequest, "intent" | "capability" | "paramsJson" | "domain" | "tags">;

/** REST passes `params` that it has already parsed. */
export function toWanted(
  { intent, capability, paramsJson, domain, tags }: WantedFields,
  limits: Limits,
  params?: JsonObject,
): Wanted {
  return {
    intent: intent || undefined,
    capability: capability || undefined,
    params: paramsJson ? parseObject("the params", paramsJson, limits) : params,
    domain: domain || undefined,
    tags: tags.length > 0 ? tags : undefined,
  };
}

export function toCallRequest(
  message: InvokeRequest | DispatchRequest,
  limits: Limits,
  trace: TraceContext | undefined,
  parsed?: JsonObject,
  parsedFrom?: JsonSource,
): CallRequest {
  const { intent, capability, params, domain, tags } = toWanted(message, limits, parsed);
  return {
    intent,
    capability,
    params,
    paramsSource: params && message.paramsJson ? sourceOf(params, message.paramsJson) : parsedFrom,
    domain,
    tags,
    requestId: message.requestId || undefined,
    agentId: message.agentId || undefined,
    preferCost: message.prefer === Prefer.COST || undefined,
    version: message.version || undefined,
    sessionId: message.sessionId || undefined,
    subject: message.subject || undefined,
    contextRef: message.contextRef || undefined,
    ticket: message.ticket || undefined,
    waitForApproval: message.waitForApproval || undefined,
    expiresInMs: toMs("expires_in", message.expiresIn),
    callbackUrl: message.callbackUrl || undefined,
    parentCallId: message.parentCallId || undefined,
    waitMs: "timeoutMs" in message ? message.timeoutMs : undefined,
    trace,
  };
}

export function toMs(field: string, duration: Duration | undefined, leastMs = 1): number | undefined {
  if (!duration) return undefined;
  const ms = Math.ceil(Number(duration.seconds) * 1000 + duration.nanos / 1e6);
  if (ms >= leastMs && ms <= MAX_DURATION_MS) return ms;
  const message = `must be between ${leastMs} ms and ten years`;
  throw new Refusal("invalid_request", `${field} ${message}.`, { fields: [{ field, message }] });
}

export function badPageToken(): Refusal {
  return new Refusal(
    "invalid_request",
    "page_token is not a next_page_token of this listing. Keep the filters of the page that gave it, or start again.",
  );
}

export function toPage({ pageSize, pageToken }: { pageSize: number; pageToken: string }): Page {
  if (!/^\d{0,15}$/.test(pageToken)) throw badPageToken();
  return { limit: pageSize || 100, before: pageToken ? Number(pageToken) : undefined };
}

export function nextPageToken(rows: { seq: number }[], { limit }: Page): string {
  return rows.length === limit ? String(rows.at(-1)?.seq) : "";
}
