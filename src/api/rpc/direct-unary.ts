import type { ServerResponse } from "node:http";
import type { Http2ServerResponse } from "node:http2";
import { create, type DescMessage, fromBinary, type Message, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { compressionGzip } from "@connectrpc/connect-node";
import { MAX_TIMER_MS } from "../../base/time.js";
import { type HttpRequest, type HttpResponse, header, isClosed } from "../http.js";

// Connect's handler, with its web Headers, signals and chains of async iterators, costs more than the rest of a call.
// So a well-formed unary request in binary gRPC or Connect is read and answered here. Every other request, and the
// wording of every error, is left to Connect.

export const COMPRESS_MIN_BYTES = 64 * 1024;
const ENVELOPE_HEAD = 5;
const GRPC_UNIT_MS: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };
const CLIENT_GONE = new ConnectError("the client has gone", Code.Canceled);
const DEADLINE_PASSED = new ConnectError("the operation timed out", Code.DeadlineExceeded);

const GRPC = {
  name: "grpc",
  encoding: "grpc-encoding",
  accept: "grpc-accept-encoding",
  timeout: "grpc-timeout",
  readTimeout: (text: string): number =>
    /^\d{1,8}[HMSmun]$/.test(text) ? Number.parseInt(text, 10) * (GRPC_UNIT_MS[text.slice(-1)] as number) : Number.NaN,
};
const CONNECT = {
  name: "connect",
  encoding: "content-encoding",
  accept: "accept-encoding",
  timeout: "connect-timeout-ms",
  readTimeout: (text: string): number => (/^\d{1,10}$/.test(text) ? Number(text) : Number.NaN),
};
type Protocol = typeof GRPC;

function protocolOf(request: HttpRequest): Protocol | undefined {
  const type = header(request, "content-type");
  if (type === "application/proto") return CONNECT;
  const isGrpc = type === "application/grpc" || type === "application/grpc+proto";
  return isGrpc && request.httpVersionMajor === 2 ? GRPC : undefined;
}

/** `undefined` for a request that is for Connect to serve. */
export function readDirectly(
  input: DescMessage,
  request: HttpRequest,
  response: HttpResponse,
  body: Buffer,
): { message: Message; exchange: DirectExchange } | undefined {
  const protocol = protocolOf(request);
  if (!protocol || (header(request, protocol.encoding) ?? "identity") !== "identity") return undefined;
  const timeout = header(request, protocol.timeout);
  const timeoutMs = timeout === undefined ? Number.POSITIVE_INFINITY : protocol.readTimeout(timeout);
  const start = protocol === GRPC ? ENVELOPE_HEAD : 0;
  const isWhole =
    start === 0 || (body[0] === 0 && body.length >= start && body.readUInt32BE(1) === body.length - start);
  if (!isWhole || !(timeoutMs > 0)) return undefined;
  try {
    const message = fromBinary(input, body.subarray(start));
    return { message, exchange: new DirectExchange(protocol, request, response, performance.now() + timeoutMs) };
  } catch {
    return undefined;
  }
}

/** One request that is served without Connect. */
export class DirectExchange {
  #signal: AbortSignal | undefined;

  constructor(
    private readonly protocol: Protocol,
    private readonly request: HttpRequest,
    private readonly response: HttpResponse,
    private readonly deadline: number,
  ) {}

  get protocolName(): string {
    return this.protocol.name;
  }

  /** Aborts when the client has gone or its deadline has passed. Most methods never ask for it. */
  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const ended = new AbortController();
    this.#signal = ended.signal;
    const leftMs = this.deadline - performance.now();
    if (isClosed(this.response)) ended.abort(CLIENT_GONE);
    else {
      const timer = leftMs < MAX_TIMER_MS ? setTimeout(() => ended.abort(DEADLINE_PASSED), leftMs) : undefined;
      this.response.once("close", () => {
        clearTimeout(timer);
        ended.abort(CLIENT_GONE);
      });
    }
    return this.#signal;
  }

  answer(output: DescMessage, fields: object): Promise<void> | void {
    const bytes = toBinary(output, create(output, fields as never));
    const accepted = bytes.length < COMPRESS_MIN_BYTES ? undefined : header(this.request, this.protocol.accept);
    if (!accepted?.split(",").some((name) => name.trim() === "gzip")) return this.#write(bytes, false);
    return compressionGzip.compress(bytes).then((zipped) => this.#write(zipped, true));
  }

  #write(bytes: Uint8Array, isZipped: boolean): void {
    if (isClosed(this.response)) return;
    const headers: Record<string, string | number> =
      this.protocol === GRPC
        ? { "content-type": "application/grpc+proto" }
        : { "content-type": "application/proto", "content-length": bytes.length };
    if (isZipped) headers[this.protocol.encoding] = "gzip";
    (this.response as ServerResponse).writeHead(200, headers);
    if (this.protocol !== GRPC) return void (this.response as ServerResponse).end(bytes);
    const envelope = Buffer.allocUnsafe(ENVELOPE_HEAD + bytes.length);
    envelope[0] = Number(isZipped);
    envelope.writeUInt32BE(bytes.length, 1);
    envelope.set(bytes, ENVELOPE_HEAD);
    const response = this.response as Http2ServerResponse;
    response.addTrailers({ "grpc-status": "0" });
    response.end(envelope);
  }
}
