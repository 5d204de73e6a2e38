import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { Refusal } from "../base/errors.js";
import { LightAbort } from "../base/light-abort.js";
import type { Limits } from "../base/limits.js";
import { tooLarge } from "../base/payloads.js";
import type { Logger } from "../telemetry/log.js";
import type { Metrics } from "../telemetry/metrics.js";
import { discardBody } from "./discard.js";

export type HttpRequest = IncomingMessage | Http2ServerRequest;
export type HttpResponse = ServerResponse | Http2ServerResponse;

export interface HttpRoute {
  /** `*` takes any. */
  method: "GET" | "POST" | "*";
  /** A pattern's groups reach the handler decoded. */
  path: string | RegExp;
  /** A Refusal that it throws before answering is sent as REST's error body. */
  handle(request: HttpRequest, response: HttpResponse, groups: string[]): void | Promise<void>;
}

/** Room, beyond a payload, for the intent and the other fields of a request. */
export const ENVELOPE_BYTES = 256 * 1024;

export function header(request: HttpRequest, name: string): string | undefined {
  return request.headers[name] as string | undefined;
}

export function decodePart(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Refusal("invalid_request", "The path or a header is not properly percent-encoded.");
  }
}

export interface BodyLimit {
  bytes: number;
  /** The setting that it follows from, if any. */
  setting?: keyof Limits;
}

/** The limit of a JSON body that carries one payload. */
export function payloadLimit(limits: Limits): BodyLimit {
  return { bytes: limits.payload_bytes + ENVELOPE_BYTES, setting: "payload_bytes" };
}

export function checkBodySize(bytes: number, limits: Limits, limit: BodyLimit): void {
  if (!(bytes > limit.bytes)) return;
  if (limit.setting) throw tooLarge("the request", bytes, limits, limit.setting);
  throw new Refusal(
    "too_large",
    `The size of the request (${bytes}) is over the ${limit.bytes} bytes that it may have.`,
  );
}

/**
 * Reads a body, and refuses one that is too large as soon as that is known. The rest is then discarded as it comes.
 * `onChunk` may throw a refusal too, or give a promise for which reading waits.
 */
export function readBody(
  request: HttpRequest,
  limits: Limits,
  limit: BodyLimit,
  onChunk?: (bytes: number, soFar: number) => Promise<void> | undefined,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    checkBodySize(Number(header(request, "content-length")), limits, limit);
    const chunks: Buffer[] = [];
    let bytes = 0;
    let waiting: Promise<void> | undefined;
    const stream = request as IncomingMessage;
    const refuse = (refusal: unknown): void => {
      chunks.length = 0;
      discardBody(stream.off("data", take));
      reject(refusal);
    };
    const take = (chunk: Buffer): void => {
      try {
        bytes += chunk.length;
        checkBodySize(bytes, limits, limit);
        const wait = onChunk?.(chunk.length, bytes);
        chunks.push(chunk);
        if (!wait) return;
        stream.pause();
        waiting = wait.then(() => void stream.resume(), refuse);
      } catch (refusal) {
        refuse(refusal);
      }
    };
    // The listeners live as long as the request, and must not keep a second copy of the body.
    const whole = (): void => resolve(chunks.length === 1 ? (chunks.pop() as Buffer) : Buffer.concat(chunks.splice(0)));
    const cutShort = (): void => reject(new Refusal("invalid_request", "The request ended before its body did."));
    if (stream.destroyed || stream.aborted) return cutShort();
    stream.on("data", take).on("error", cutShort).on("aborted", cutShort);
    stream.on("end", () => (waiting ? waiting.then(whole) : whole()));
  });
}

export function send(response: HttpResponse, status: number, body: string, headers?: OutgoingHttpHeaders): void {
  (response as ServerResponse)
    .writeHead(status, {
      "content-type": "application/json; charset=utf-8",
      "content-length": Buffer.byteLength(body),
      ...headers,
    })
    .end(body);
}

export function isClosed(response: HttpResponse): boolean {
  return "stream" in response ? response.stream.destroyed : response.destroyed;
}

/** One for all, since making the default reason captures a stack. */
const CLOSED = new DOMException("The response has closed.", "AbortError");

/** Aborts once the client has gone, or has been answered. */
export function whenClosed(response: HttpResponse): LightAbort {
  const closed = new LightAbort();
  if (isClosed(response)) closed.abort(CLOSED);
  else response.on("close", () => closed.abort(CLOSED));
  return closed;
}

export function closedSignal(response: HttpResponse): AbortSignal {
  return whenClosed(response).signal;
}

/** Counts a failure, and makes it fit for the wire: an unexpected one goes to the log, and only there. */
export function toRefusal({ log, metrics }: { metrics: Metrics; log: Logger }, error: unknown): Refusal {
  const refusal =
    error instanceof Refusal
      ? error
      : new Refusal("internal", "Reach failed to handle the request. The cause is in its log.");
  if (refusal !== error) log.error({ err: error }, "a request failed");
  metrics.refusals[refusal.reason].inc();
  return refusal;
}
