import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { messageOf } from "../base/errors.js";
import { type Loop, startLoop } from "../base/loop.js";
import { type TraceContext, traceHeaders } from "../base/trace-context.js";
import type { Logger } from "../telemetry/log.js";

const CONNECT_TIMEOUT_MS = 5000;
const PROBE_TIMEOUT_MS = 5000;
const PROBE_EVERY_MS = 5000;

export interface ReachAddress {
  url: string;
  token: string;
  caFile?: string;
}

export interface UpstreamRequest {
  method: "GET" | "POST";
  path: string;
  body?: string;
  trace?: TraceContext;
  signal?: AbortSignal;
  /** Unset: for as long as Reach is there. */
  timeoutMs?: number;
}

export interface Answer {
  status: number;
  body: string;
  retryAfter?: string;
}

/** `sent` is false only when the request provably never left. */
export interface NoAnswer {
  sent: boolean;
  message: string;
}

/** Reach's REST surface, as Link's agent. Bodies pass as text, so they arrive unchanged. */
export class Upstream {
  /** Whether Reach answered the last probe. */
  isOnline = false;
  /**
   * Set while it takes long to find out that Reach is unreachable, as when packets are dropped. Requests then fail
   * without being tried.
   */
  #silence: NoAnswer | undefined;
  readonly #agent: http.Agent;
  readonly #probing: Loop;
  readonly #waiting = new Set<http.ClientRequest>();

  constructor(
    private readonly address: ReachAddress,
    log: Logger,
  ) {
    const options = { keepAlive: true, keepAliveMsecs: 15_000, timeout: 30_000 };
    const { url, caFile } = address;
    this.#agent = /^https/i.test(url)
      ? new https.Agent({ ...options, ca: caFile ? readFileSync(caFile) : undefined })
      : new http.Agent(options);
    this.#probing = startLoop("Probing Reach", PROBE_EVERY_MS, log, (signal) => this.#probe(signal));
  }

  /** Never rejects. */
  async send(request: UpstreamRequest): Promise<Answer | NoAnswer> {
    return this.#silence ?? this.#exchange(request);
  }

  async close(): Promise<void> {
    await this.#probing.stop();
    this.#agent.destroy();
  }

  async #probe(signal: AbortSignal): Promise<number | undefined> {
    const startedAt = performance.now();
    const answer = await this.#exchange({ method: "GET", path: "/healthz", signal, timeoutMs: PROBE_TIMEOUT_MS });
    this.isOnline = "status" in answer && answer.status === 200;
    const isSilent = "sent" in answer && performance.now() - startedAt > 1000;
    // One unanswered probe may only mean one dead connection. After two, the requests that wait for a result are told.
    if (isSilent && this.#silence)
      for (const request of this.#waiting) request.destroy(new Error("it stopped answering"));
    this.#silence = isSilent ? { ...answer, sent: false } : undefined;
    return this.isOnline ? undefined : isSilent ? 0 : 1000;
  }

  #exchange({ method, path, body, trace, signal, timeoutMs }: UpstreamRequest): Promise<Answer | NoAnswer> {
    const { url, token } = this.address;
    const client = this.#agent instanceof https.Agent ? https : http;
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      ...traceHeaders(trace),
    };
    return new Promise((resolve) => {
      // The path is given apart, since a URL would resolve an id such as `..`.
      const target = new URL(url);
      const options = { path: target.pathname.replace(/\/$/, "") + path, method, headers, signal, agent: this.#agent };
      const request = client.request(target, options);
      const giveUp = (ms: number, why: string) => setTimeout(() => request.destroy(new Error(why)), ms);
      const connecting = giveUp(CONNECT_TIMEOUT_MS, "no connection after 5 s");
      const answering = timeoutMs === undefined ? undefined : giveUp(timeoutMs, "no answer in time");
      let sent = false;
      const connected = (): void => {
        sent = true;
        clearTimeout(connecting);
      };
      const end = (outcome: Answer | NoAnswer): void => {
        clearTimeout(connecting);
        clearTimeout(answering);
        this.#waiting.delete(request);
        resolve(outcome);
      };
      const fail = (error: NodeJS.ErrnoException): void =>
        end({ sent, message: `Link has no contact with Reach at ${url}: ${messageOf(error).trim() || error.code}.` });
      this.#waiting.add(request);
      request.on("error", fail).once("socket", (socket) => {
        if (request.reusedSocket) connected();
        else socket.once(client === https ? "secureConnect" : "connect", connected);
      });
      request.once("response", (response) => {
        connected();
        const { statusCode: status = 0, headers } = response;
        text(response).then((answer) => end({ status, body: answer, retryAfter: headers["retry-after"] }), fail);
      });
      request.end(body);
    });
  }
}

/** What Link reads of an answer: a receipt's ids, or a refusal. Empty for what a proxy wrote. */
export function readAnswer({ body }: Answer): {
  call_id?: string;
  tool_id?: string;
  error?: {
    reason: string;
    message: string;
    retry_after_ms?: number;
    fields?: object[];
    candidates?: { capability: string }[];
  };
} {
  try {
    const parsed = JSON.parse(body);
    return typeof parsed.call_id === "string" || typeof parsed.error.reason === "string" ? parsed : {};
  } catch {
    return {};
  }
}

export function callPath(requestId: string): string {
  return `/v1/calls/${encodeURIComponent(requestId)}`;
}
