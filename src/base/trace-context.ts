import { createTraceState } from "@opentelemetry/api";

/** The W3C headers that carry a trace. A call's terms, a span and a delivery each hold them under these names. */
export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
}

const TRACEPARENT = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/;

/**
 * The trace in a request's headers or an MCP `_meta`, if it has a valid one. Malformed entries of `tracestate` are
 * dropped, and so is all of it past 512 characters.
 */
export function readTraceContext({ traceparent, tracestate }: Record<string, unknown>): TraceContext | undefined {
  if (typeof traceparent !== "string" || !TRACEPARENT.test(traceparent)) return undefined;
  const state = typeof tracestate === "string" && createTraceState(tracestate).serialize();
  return state ? { traceparent, tracestate: state } : { traceparent };
}

/** Only the headers that are set. */
export function traceHeaders({ traceparent, tracestate }: TraceContext = {}): Record<string, string> {
  if (!traceparent) return {};
  return tracestate ? { traceparent, tracestate } : { traceparent };
}

/** OpenTelemetry's attributes for a span in which a tool runs. */
export function toolAttributes(name: string, callId: string): Record<string, string> {
  return { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": callId };
}
