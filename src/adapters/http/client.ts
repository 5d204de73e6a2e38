import type { IncomingHttpHeaders } from "node:http";
import { type Dispatcher, Pool } from "undici";
import type { StopSignal } from "../../base/light-abort.js";
import { asConnector } from "../../base/outbound/dispatcher.js";
import { type Held, IdleCache } from "../idle-cache.js";
import { connectionKey, type Network } from "../network.js";
import { connectionLost, misconfigured, type NotSent, notSent, timedOut, type Unknown } from "../outcomes.js";
import { createSocketOpener } from "../sockets.js";

export interface HttpRequest {
  /** Names the pool and its origin. */
  url: string;
  hosts: string[];
  method: string;
  path: string;
  /** Names and values in turn. */
  headers: string[];
  body: string | Buffer | undefined;
  maxBytes: number;
  signal: StopSignal;
}

export interface HttpReply {
  kind: "reply";
  status: number;
  headers: IncomingHttpHeaders;
  /** Absent when it was larger than `maxBytes`. */
  body: Buffer | undefined;
}

export type Exchange = HttpReply | { kind: "broken"; status?: number; failure: NotSent | Unknown };

/** Guarded HTTP/1.1 that writes a request at most once and follows no redirect. */
export interface HttpClient {
  /** Never rejects. */
  send(request: HttpRequest): Promise<Exchange>;
  /** The pool behind `send`, for protocols that stream. */
  pool(url: string, hosts: string[]): Held<Pool>;
  close(): Promise<void>;
}

export function createHttpClient(network: Network): HttpClient {
  const pools = new IdleCache<Pool>((pool) => pool.destroy());
  const pool: HttpClient["pool"] = (url, hosts) =>
    pools.hold(connectionKey(url, hosts), () => openPool(network, url, hosts));
  return {
    pool,
    send: (request) =>
      new Promise((resolve) => {
        if (request.signal.aborted) return resolve({ kind: "broken", failure: timedOut(false) });
        let held: Held<Pool>;
        try {
          held = pool(request.url, request.hosts);
        } catch {
          return resolve({ kind: "broken", failure: misconfigured("The URL is not an http or https URL.") });
        }
        const { method, path, headers, body } = request;
        held.value.dispatch({ method, path, headers, body, idempotent: false }, new Exchanger(request, held, resolve));
      }),
    close: () => pools.close(),
  };
}

function openPool(network: Network, url: string, hosts: string[]): Pool {
  const { origin } = new URL(url);
  return new Pool(origin, {
    connect: asConnector(createSocketOpener(network, origin, hosts)),
    // If a request is sent just as the server closes an idle connection, the call ends as `unknown`. So Reach closes
    // idle connections first: before 2 s, the shortest common default, if the server names no timeout, and otherwise
    // before firewalls and proxies tend to drop them.
    keepAliveTimeout: 1000,
    keepAliveMaxTimeout: 30_000,
    headersTimeout: 0,
    bodyTimeout: 0,
  });
}

/** Collects one reply, and knows at every moment whether the request has touched a socket. */
class Exchanger implements Dispatcher.DispatchHandler {
  /** Set just before the first byte is written. */
  private controller: Dispatcher.DispatchController | undefined;
  private status: number | undefined;
  private headers: IncomingHttpHeaders = {};
  private readonly chunks: Buffer[] = [];
  private bytes = 0;
  private done = false;

  constructor(
    private readonly request: HttpRequest,
    private readonly held: Held<Pool>,
    private readonly resolve: (exchange: Exchange) => void,
  ) {
    request.signal.addEventListener("abort", this);
  }

  handleEvent(): void {
    this.abandon({ kind: "broken", status: this.status, failure: timedOut(this.controller !== undefined) });
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    // undici queues a request again after some connections close, and may connect after the deadline. The request must
    // not be sent in either case.
    if (this.controller || this.done) controller.abort(new Error("the connection closed"));
    else this.controller = controller;
  }

  onResponseStart(_controller: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.status = status;
    this.headers = headers;
    if (this.request.method !== "HEAD" && Number(headers["content-length"]) > this.request.maxBytes) {
      this.abandon(this.reply(undefined));
    }
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.bytes > this.request.maxBytes) this.abandon(this.reply(undefined));
    else this.chunks.push(chunk);
  }

  onResponseEnd(): void {
    this.finish(this.reply(this.chunks.length === 1 ? this.chunks[0] : Buffer.concat(this.chunks)));
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    const failure = this.controller ? connectionLost(error) : notSent(error);
    this.finish({ kind: "broken", status: this.status, failure });
  }

  private reply(body: Buffer | undefined): HttpReply {
    return { kind: "reply", status: this.status as number, headers: this.headers, body };
  }

  private abandon(exchange: Exchange): void {
    this.finish(exchange);
    this.controller?.abort(new Error("abandoned"));
  }

  private finish(exchange: Exchange): void {
    if (this.done) return;
    this.done = true;
    this.request.signal.removeEventListener("abort", this);
    this.held.release();
    this.resolve(exchange);
  }
}
