import type { IncomingHttpHeaders } from "node:http";
import { PassThrough } from "node:stream";
import { createParser } from "eventsource-parser";
import type { Dispatcher } from "undici";
import { messageOf } from "../../base/errors.js";
import {
  connectionLost,
  type Failed,
  invalidResult,
  type NotSent,
  notSent,
  tooLarge,
  type Unknown,
} from "../outcomes.js";
import { type Secret, withSecretQuery } from "../secret.js";
import { onAbort } from "../signals.js";
import type { HttpClient } from "./client.js";
import { codingsOf, decodeLoosely, decodeText, decompressed, UndecodableError } from "./decoding.js";
import { statusFailure } from "./reply.js";

/** What happened to one request. An SDK's errors do not give this information. */
export interface Watch {
  /** Set just before the request's first byte is written. */
  sent?: boolean;
  /** A status of 300 or more. */
  status?: number;
  /** Where a redirect pointed. */
  location?: string;
  failure?: NotSent | Unknown | Failed;
}

export interface SdkFetchOptions {
  http: HttpClient;
  url: string;
  hosts: string[];
  headers: Record<string, string>;
  secret: Secret;
  /** The limit on a result; a message may be larger by its envelope and escapes. */
  maxBytes: number;
  /** Turns a message from the wire into what the SDK should read. It throws for one that is past a limit. */
  towardsSdk(text: string, watch: Watch): string;
  fromSdk(text: string): string;
  watchOf(headers: Headers, method: string): Watch;
}

const ENVELOPE_BYTES = 1024 * 1024;

/**
 * A `fetch` for a protocol's SDK. It goes through the address guard, contacts only one origin, limits sizes, keeps
 * numbers exact and follows no redirects.
 */
export function createSdkFetch(options: SdkFetchOptions): typeof fetch {
  const { http, hosts, secret } = options;
  return async (input, init = {}) => {
    const url = withSecretQuery(String(input), secret);
    if (url.origin !== new URL(options.url).origin) throw new Error("Reach contacts only the endpoint's own origin.");
    init.signal?.throwIfAborted();
    const given = new Headers(init.headers);
    const headers = { ...options.headers, ...Object.fromEntries(given), ...secret.headers };
    const body = typeof init.body === "string" ? options.fromSdk(init.body) : undefined;
    const request = { method: init.method ?? "GET", path: url.pathname + url.search, headers, body, idempotent: false };
    const held = http.pool(options.url, hosts);
    return new Promise((resolve, reject) => {
      const reader = new Reader(options, options.watchOf(given, request.method), resolve, reject);
      const unlisten = init.signal && onAbort(init.signal, () => reader.abandon(init.signal?.reason));
      void reader.ended.then(() => {
        unlisten?.();
        held.release();
      });
      held.value.dispatch(request, reader);
    });
  };
}

/** Hands on a whole body, or an event stream event by event. */
class Reader implements Dispatcher.DispatchHandler {
  readonly ended: Promise<void>;
  private end: (() => void) | undefined;
  private controller: Dispatcher.DispatchController | undefined;
  private init = { status: 0, headers: new Headers() };
  private events: ReadableStreamDefaultController<Uint8Array> | undefined;
  private readonly chunks: Buffer[] = [];
  /** Takes the body in, if it is compressed. */
  private compressed: PassThrough | undefined;
  /** Of the body, or of the event that is still incomplete. */
  private bytes = 0;
  private readonly decoder = new TextDecoder("utf-8", { fatal: true });
  private readonly parser = createParser({
    onRetry: (ms) => this.emit(`retry: ${ms}\n`),
    onEvent: ({ id, event, data }) => {
      const lines = this.convert(data).replaceAll("\n", "\ndata: ");
      this.emit(`${id ? `id: ${id}\n` : ""}${event ? `event: ${event}\n` : ""}data: ${lines}\n\n`);
    },
  });

  constructor(
    private readonly options: SdkFetchOptions,
    private readonly watch: Watch,
    private readonly resolve: (response: Response) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    this.ended = new Promise((end) => {
      this.end = end;
    });
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    // undici queues a request again after some connections close, and may connect after an abort. The request must not
    // be sent in either case.
    if (this.controller || !this.end) {
      controller.abort(new Error("the connection closed"));
    } else {
      this.controller = controller;
      this.watch.sent = true;
    }
  }

  onResponseStart(_controller: Dispatcher.DispatchController, status: number, given: IncomingHttpHeaders): void {
    if (status < 200) return;
    // With no Location to read, an SDK cannot follow a redirect by itself.
    const kept = Object.entries(given).filter(([name]) => name !== "location" && name !== "content-length");
    this.init = { status, headers: new Headers(kept.map(([name, value]): [string, string] => [name, String(value)])) };
    if (status >= 300 && status < 400) this.watch.location = given.location;
    const codings = codingsOf(given["content-encoding"]);
    if (codings.length > 0) {
      this.compressed = new PassThrough();
      void this.expand(this.compressed, codings);
    }
    if (status !== 200 || !/^text\/event-stream/i.test(given["content-type"] ?? "")) return;
    const stream = new ReadableStream<Uint8Array>({
      start: (events) => {
        this.events = events;
      },
      cancel: () => this.abandon(new Error("abandoned")),
    });
    this.resolve(new Response(stream, this.init));
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.compressed) this.take(chunk);
    else if (this.isPastLimit(this.compressed.writableLength)) this.fail(tooLarge(this.options.maxBytes));
    else this.compressed.write(chunk);
  }

  onResponseEnd(): void {
    if (this.compressed) this.compressed.end();
    else this.complete();
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    this.fail(this.controller ? connectionLost(error) : notSent(error));
  }

  abandon(error: unknown): void {
    if (!this.end) return;
    this.finish();
    this.events?.error(error);
    this.reject(error);
    this.controller?.abort(new Error("abandoned"));
  }

  private async expand(source: PassThrough, codings: string[]): Promise<void> {
    try {
      for await (const chunk of decompressed(source, codings)) {
        if (!this.end) return;
        this.take(chunk);
      }
      this.complete();
    } catch (error) {
      if (this.init.status >= 300) this.complete();
      // If the stream breaks, Reach cannot know what the rest of it would have said.
      else this.fail(this.events ? connectionLost(error) : invalidResult(messageOf(error)));
    }
  }

  private isPastLimit(bytes: number): boolean {
    // MCP sends a structured result twice, once as text.
    return bytes > this.options.maxBytes * 3 + ENVELOPE_BYTES;
  }

  private take(chunk: Buffer): void {
    this.bytes += chunk.length;
    if (this.isPastLimit(this.bytes)) this.fail(tooLarge(this.options.maxBytes));
    // An event stream is always UTF-8.
    else if (this.events) this.parser.feed(this.decoder.decode(chunk, { stream: true }));
    else this.chunks.push(chunk);
  }

  private complete(): void {
    if (!this.end) return;
    const { status, headers } = this.init;
    try {
      const text = (status >= 300 ? decodeLoosely : decodeText)(
        Buffer.concat(this.chunks),
        headers.get("content-type") ?? "",
      );
      if (status >= 300) {
        Object.assign(this.watch, { status, failure: statusFailure(status, text, headers.get("retry-after")) });
      }
      if (this.events) this.events.close();
      else this.resolve(new Response(this.convert(text) || null, this.init));
      this.finish();
    } catch (error) {
      this.fail(error instanceof UndecodableError ? invalidResult(error.message) : connectionLost(error));
    }
  }

  private convert(text: string): string {
    try {
      return this.options.towardsSdk(text, this.watch);
    } catch (error) {
      this.fail({
        ...tooLarge(this.options.maxBytes),
        message: `The provider's answer is too large: ${messageOf(error)}.`,
      });
      return "";
    }
  }

  private emit(text: string): void {
    this.bytes = 0;
    if (this.end) this.events?.enqueue(Buffer.from(text));
  }

  private fail(failure: NonNullable<Watch["failure"]>): void {
    if (this.end) this.watch.failure = failure;
    this.abandon(new Error(failure.message));
  }

  private finish(): void {
    this.end?.();
    this.end = undefined;
    this.compressed?.destroy();
  }
}
