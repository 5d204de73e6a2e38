import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { createFileRegistry, type DescMessage, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";

export interface ExportedSpan {
  /** The `service.name` of the process that sent it. */
  service: string;
  name: string;
  kind: "unspecified" | "internal" | "server" | "client" | "producer" | "consumer";
  traceId: string;
  spanId: string;
  /** Empty for a root. */
  parentSpanId: string;
  startMs: number;
  endMs: number;
  attributes: Record<string, unknown>;
  /** The status message of a span that failed. */
  error: string | undefined;
}

export interface TestCollector {
  url: string;
  /** The variables that make a process export here promptly. */
  env: Record<string, string>;
  /** All spans so far, or those of one `request_id`. */
  spans(requestId?: string): ExportedSpan[];
  /** The paths of all requests so far. */
  paths(): string[];
  /** Every byte received, to search for what must not be there. */
  text(): string;
  /** Answers the next export with an error that is not worth a retry. */
  refuseNext(): void;
  stop(): Promise<void>;
}

// biome-ignore lint/suspicious/noExplicitAny: messages decoded from a descriptor have no static type
type Decoded = any;

const KINDS = ["unspecified", "internal", "server", "client", "producer", "consumer"] as const;
const STATUS_ERROR = 2;
const ExportRequest = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, readFileSync(new URL("../../third_party/otlp-trace.binpb", import.meta.url))),
).getMessage("opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest") as DescMessage;

/** Receives OTLP over HTTP in protobuf, and decodes it with OpenTelemetry's own contracts. */
export async function startCollector(): Promise<TestCollector> {
  const requests: { path: string; body: Buffer }[] = [];
  const spans: ExportedSpan[] = [];
  let refusing = false;
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    if (refusing) {
      refusing = false;
      return void response.writeHead(401).end();
    }
    requests.push({ path: request.url ?? "", body });
    if (request.url === "/v1/traces") spans.push(...decode(body));
    response.setHeader("content-type", "application/x-protobuf").end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_BSP_SCHEDULE_DELAY: "50" },
    spans: (requestId) => spans.filter((span) => requestId === undefined || span.attributes.request_id === requestId),
    paths: () => requests.map(({ path }) => path),
    text: () => Buffer.concat(requests.map(({ body }) => body)).toString(),
    refuseNext() {
      refusing = true;
    },
    async stop() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

function decode(body: Buffer): ExportedSpan[] {
  const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString("hex");
  return (fromBinary(ExportRequest, body) as Decoded).resourceSpans.flatMap(({ resource, scopeSpans }: Decoded) =>
    scopeSpans
      .flatMap((scope: Decoded) => scope.spans)
      .map((span: Decoded) => ({
        service: toObject(resource.attributes)["service.name"],
        name: span.name,
        kind: KINDS[span.kind],
        traceId: hex(span.traceId),
        spanId: hex(span.spanId),
        parentSpanId: hex(span.parentSpanId),
        startMs: Number(span.startTimeUnixNano / 1000n) / 1000,
        endMs: Number(span.endTimeUnixNano / 1000n) / 1000,
        attributes: toObject(span.attributes),
        error: span.status?.code === STATUS_ERROR ? span.status.message : undefined,
      })),
  );
}

function toObject(pairs: Decoded[]): Record<string, unknown> {
  return Object.fromEntries(pairs.map(({ key, value }) => [key, toValue(value)]));
}

function toValue({ value: { case: type, value } }: Decoded): unknown {
  if (type === "arrayValue") return value.values.map(toValue);
  return type === "intValue" ? Number(value) : value;
}
