import {
  type Attributes,
  context,
  createTraceState,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { type TraceContext, traceHeaders } from "../base/trace-context.js";
import { ReachError } from "./errors.js";

const TRACEPARENT = /^00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})$/;

/** Runs a request in a client span, and gives it the headers that carry the span to the server. */
export function inClientSpan<T>(
  name: string,
  attributes: Attributes,
  send: (headers: Record<string, string>) => Promise<T>,
): Promise<T> {
  return trace
    .getTracer("agent-reach")
    .startActiveSpan(name, { kind: SpanKind.CLIENT, attributes }, (span) => ending(span, send(headersOf(span))));
}

/** Runs a handler in a span under the attempt's `traceparent`. */
export function inHandlerSpan<T>(
  name: string,
  attributes: Attributes,
  { traceparent = "", tracestate }: TraceContext,
  handle: () => Promise<T>,
): Promise<T> {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent) ?? [];
  const parent =
    traceId && spanId
      ? trace.setSpanContext(ROOT_CONTEXT, {
          traceId,
          spanId,
          traceFlags: Number(`0x${flags}`),
          traceState: createTraceState(tracestate),
          isRemote: true,
        })
      : ROOT_CONTEXT;
  const span = trace.getTracer("agent-reach").startSpan(name, { kind: SpanKind.CONSUMER, attributes }, parent);
  return ending(span, context.with(trace.setSpan(parent, span), handle));
}

function headersOf(span: Span): Record<string, string> {
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  if (!isSpanContextValid(span.spanContext())) return {};
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}`;
  return traceHeaders({ traceparent, tracestate: traceState?.serialize() });
}

async function ending<T>(span: Span, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    // Only the reason: a message may quote a param.
    const reason = error instanceof ReachError ? error.reason : undefined;
    span.setStatus({ code: SpanStatusCode.ERROR, message: reason });
    span.setAttribute("error.type", reason ?? (error instanceof Error ? error.name : "_OTHER"));
    throw error;
  } finally {
    span.end();
  }
}
