import { randomFillSync } from "node:crypto";
import {
  type Attributes,
  type Context,
  createTraceState,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import type { TraceContext } from "../base/trace-context.js";
import type { Logger } from "./log.js";

/** One step of a call. Every span carries the call's `request_id`; none may carry an intent or a param's value. */
export interface Span {
  /** The W3C header that makes what follows a child of this span. */
  readonly traceparent: string;
  readonly tracestate: string | undefined;
  /** False when attributes would be thrown away, so that costly ones need not be made. */
  readonly recording: boolean;
  child(name: string): Span;
  set(attributes: Attributes): void;
  /** `failure` is the reason, which becomes the span's error status and its `error.type`. */
  end(failure?: string): void;
}

export interface Tracing {
  /** Continues the trace of `parent`, or starts one. */
  start(name: string, kind: keyof typeof KINDS, parent: TraceContext | undefined, requestId: string, at?: number): Span;
  close(): Promise<void>;
}

const WARN_EVERY_MS = 60_000;
const KINDS = { server: SpanKind.SERVER, client: SpanKind.CLIENT, internal: SpanKind.INTERNAL };

export function traceIdOf(traceparent: string): string {
  return traceparent.slice(3, 35);
}

/** Exports spans only if the standard variables name somewhere to send them. Trace ids pass through either way. */
export async function startTracing(env: NodeJS.ProcessEnv, log: Logger): Promise<Tracing> {
  const configured =
    env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_TRACES_EXPORTER;
  if (!configured || env.OTEL_TRACES_EXPORTER === "none" || env.OTEL_SDK_DISABLED?.toLowerCase() === "true") {
    return { start: (_name, _kind, parent) => new IdOnlySpan(parent), close: async () => {} };
  }
  const { NodeSDK, core, resources } = await import("@opentelemetry/sdk-node");
  // Left to itself, the SDK drops spans without a word.
  let quietUntil = 0;
  core.setGlobalErrorHandler((err) => {
    if (performance.now() < quietUntil) return;
    quietUntil = performance.now() + WARN_EVERY_MS;
    log.warn({ err }, "spans could not be exported");
  });
  const sdk = new NodeSDK({
    resource: resources.defaultResource().merge(resources.resourceFromAttributes({ "service.name": "agent-reach" })),
    resourceDetectors: [resources.envDetector],
    // Spans are passed by hand, which spares every promise the cost of async context tracking.
    contextManager: null as never,
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  const tracer = trace.getTracer("agent-reach");
  return {
    start(name, kind, { traceparent, tracestate } = {}, requestId, at) {
      const [, traceId, spanId = "", flags = ""] = traceparent?.split("-") ?? [];
      const parent = traceId
        ? trace.setSpanContext(ROOT_CONTEXT, {
            traceId,
            spanId,
            traceFlags: Number.parseInt(flags, 16),
            traceState: createTraceState(tracestate),
            isRemote: true,
          })
        : ROOT_CONTEXT;
      return exportedSpan(tracer, name, KINDS[kind], parent, requestId, at);
    },
    close: () => sdk.shutdown(),
  };
}

function exportedSpan(
  tracer: Tracer,
  name: string,
  kind: SpanKind,
  parent: Context,
  requestId: string,
  startTime?: number,
): Span {
  const span = tracer.startSpan(name, { kind, startTime, attributes: { request_id: requestId } }, parent);
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  return {
    traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
    tracestate: traceState?.serialize() || undefined,
    recording: span.isRecording(),
    child: (step) => exportedSpan(tracer, step, SpanKind.INTERNAL, trace.setSpan(ROOT_CONTEXT, span), requestId),
    set: (attributes) => void span.setAttributes(attributes),
    end(failure) {
      if (failure) span.setStatus({ code: SpanStatusCode.ERROR, message: failure }).setAttribute("error.type", failure);
      span.end();
    },
  };
}

class IdOnlySpan implements Span {
  readonly traceparent: string;
  readonly tracestate: string | undefined;
  readonly recording = false;

  constructor(parent: TraceContext | undefined) {
    this.traceparent = parent?.traceparent ?? newTraceparent();
    this.tracestate = parent?.tracestate;
  }

  child(): Span {
    return this;
  }

  set(): void {}

  end(): void {}
}

const random = Buffer.alloc(24 * 256);
let used = random.length;

/** Not sampled, since nothing has recorded the span that it names. */
function newTraceparent(): string {
  if (used === random.length) {
    randomFillSync(random);
    used = 0;
  }
  used += 24;
  const hex = random.toString("hex", used - 24, used);
  return `00-${hex.slice(0, 32)}-${hex.slice(32)}-00`;
}
