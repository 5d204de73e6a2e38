import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { tooLarge } from "../base/payloads.js";
import type { Admitted } from "../calls/admission.js";
import type { Domain } from "./domain.js";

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

/** Who is asking. Unless `evenIfStale`, which is for results and heartbeats, the mirror must be fresh. */
export function identify(
  { authenticator }: Domain,
  request: HttpRequest,
  evenIfStale = false,
  forPeers = false,
): Promise<Principal> {
  if (!evenIfStale) authenticator.requireFresh();
  const tenant = header(request, "reach-tenant");
  return authenticator.authenticate(header(request, "authorization"), tenant && decodePart(tenant), forPeers);
}

export function decodePart(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Refusal("invalid_request", "The path or a header is not properly percent-encoded.");
  }
}

/** Reads a body, and refuses one that is too large as soon as that is known. The rest is then discarded as it comes. */
export function readBody(
  request: HttpRequest,
  limits: Limits,
  limit: { bytes: number; setting: keyof Limits },
  admitted?: Admitted,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const declared = Number(header(request, "content-length"));
    if (declared > limit.bytes) throw tooLarge("the request", declared, limits, limit.setting);
    const chunks: Buffer[] = [];
    let bytes = 0;
    const stream = request as IncomingMessage;
    const take = (chunk: Buffer): void => {
      try {
        bytes += chunk.length;
        if (bytes > limit.bytes) throw tooLarge("the request", bytes, limits, limit.setting);
        admitted?.grow(chunk.length);
        chunks.push(chunk);
      } catch (refusal) {
        stream.off("data", take).resume();
        reject(refusal);
      }
    };
    const cutShort = (): void => reject(new Refusal("invalid_request", "The request ended before its body did."));
    if (stream.destroyed || stream.aborted) return cutShort();
    stream.on("data", take).on("error", cutShort).on("aborted", cutShort);
    stream.on("end", () => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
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

/** Aborts once the client has gone, or has been answered. */
export function closedSignal(response: HttpResponse): AbortSignal {
  const closed = new AbortController();
  if ("stream" in response ? response.stream.destroyed : response.destroyed) closed.abort();
  else response.once("close", () => closed.abort());
  return closed.signal;
}

/** Counts a failure, and makes it fit for the wire: an unexpected one goes to the log, and only there. */
export function toRefusal({ log, metrics }: Domain, error: unknown): Refusal {
  const refusal =
    error instanceof Refusal
      ? error
      : new Refusal("internal", "Reach failed to handle the request. The cause is in its log.");
  if (refusal !== error) log.error({ err: error }, "a request failed");
  metrics.refusals[refusal.reason].inc();
  return refusal;
}
