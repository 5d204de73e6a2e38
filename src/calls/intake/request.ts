import { hash } from "node:crypto";
import type { Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import { canonicalJson, type JsonObject, type JsonSource, stringifyJson } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { checkId, tooLarge } from "../../base/payloads.js";
import type { TraceContext } from "../../base/trace-context.js";

/** What a request wants. Fields that were not given are `undefined`, never empty. */
export interface Wanted {
  intent?: string;
  capability?: string;
  params?: JsonObject;
  domain?: string;
  tags?: string[];
}

export interface CallRequest extends Wanted {
  /** The params as the caller wrote them, which is how they are stored and, if nothing changes them, delivered. */
  paramsSource?: JsonSource;
  requestId?: string;
  agentId?: string;
  preferCost?: boolean;
  version?: string;
  sessionId?: string;
  subject?: string;
  contextRef?: string;
  ticket?: string;
  waitForApproval?: boolean;
  /** For a way in that cannot carry a ticket: a granted request for the same call counts as its ticket. */
  takesGrant?: boolean;
  expiresInMs?: number;
  callbackUrl?: string;
  parentCallId?: string;
  /** For a call from a peer: how deep it is nested there. */
  depth?: number;
  /** How long an Invoke waits. */
  waitMs?: number;
  trace?: TraceContext;
  /** The MCP method that the request came by, for its span. */
  mcpMethod?: string;
}

/** What the Ledger keeps of a request, for delivering it later. */
export interface Payload {
  intent?: string;
  params?: JsonObject;
  /** Params of a read that were taken from the intent. */
  inferred?: JsonObject;
}

export function printPayload(payload: Payload, paramsSource?: JsonSource): string {
  const { intent, params, inferred } = payload;
  if (!params || params !== paramsSource?.value) return stringifyJson(payload);
  const before = intent === undefined ? "" : `"intent":${JSON.stringify(intent)},`;
  return `{${before}"params":${paramsSource.text}${inferred ? `,"inferred":${stringifyJson(inferred)}` : ""}}`;
}

export function checkWanted({ intent, capability }: Wanted, limits: Limits): void {
  if (capability === undefined && !intent?.trim())
    throw new Refusal("invalid_request", "Give an intent, a capability, or both.");
  if (intent !== undefined && intent.length > limits.intent_chars) {
    const characters = intent.length > 2 * limits.intent_chars ? intent.length : [...intent].length;
    if (characters > limits.intent_chars) throw tooLarge("the intent", characters, limits, "intent_chars");
  }
  checkId("capability", capability);
}

export function checkAgentId({ agent }: Principal, agentId: string | undefined): void {
  if (agentId !== undefined && agentId !== agent) {
    throw new Refusal("permission_denied", `agent_id is ${agentId}, but the token is ${agent}'s.`);
  }
}

export function checkIds({
  requestId,
  sessionId,
  subject,
  contextRef,
  ticket,
  parentCallId,
  version,
}: CallRequest): void {
  checkId("subject", subject);
  checkId("version", version);
  checkId("request_id", requestId);
  checkId("session_id", sessionId);
  checkId("context_ref", contextRef);
  checkId("ticket", ticket);
  checkId("parent_call_id", parentCallId);
}

/** What a resend must repeat. The wait, the ticket, the trace and the way of sending may all differ. */
export function hashRequest(request: CallRequest): string {
  const { intent, capability, domain, tags, preferCost, sessionId, contextRef, expiresInMs, callbackUrl } = request;
  const fields = [
    intent,
    capability,
    domain,
    tags?.toSorted(),
    preferCost || null,
    sessionId,
    contextRef,
    expiresInMs,
    callbackUrl,
  ];
  // Only when given, so that a request without one keeps the hash that release 0.1.0 stored.
  if (request.version !== undefined) fields.push(request.version);
  if (request.subject !== undefined) fields.push(["subject", request.subject]);
  return hash("sha256", JSON.stringify(fields) + canonicalJson(request.params ?? {}), "base64url");
}
