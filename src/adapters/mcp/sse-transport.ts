import { deserializeMessage, type JSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import { type EventSourceMessage, EventSourceParserStream } from "eventsource-parser/stream";

type SendOptions = { headers?: Readonly<Record<string, string>>; requestSignal?: AbortSignal };

/**
 * MCP's older HTTP transport, which has one stream of answers whose first event says where to post requests. The SDK's
 * version of it cannot set headers for each request, and silently reconnects to a new session in which the open calls
 * are never answered.
 */
export class SseTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  private postUrl: URL | undefined;
  private readonly closing = new AbortController();

  constructor(
    private readonly url: URL,
    private readonly fetch: typeof globalThis.fetch,
    private readonly startTimeoutMs: number,
  ) {}

  async start(): Promise<void> {
    const timer = setTimeout(() => this.closing.abort(new Error("it did not answer")), this.startTimeoutMs);
    try {
      const { body } = await this.fetch(this.url, {
        headers: { accept: "text/event-stream" },
        signal: this.closing.signal,
      });
      const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
      for await (const { event, data } of events?.values({ preventCancel: true }) ?? []) {
        if (event !== "endpoint") continue;
        this.postUrl = new URL(data, this.url);
        break;
      }
      if (!events || !this.postUrl) throw new Error("its answer is not an MCP server's stream of events");
      void this.read(events);
    } finally {
      clearTimeout(timer);
    }
  }

  async send(message: JSONRPCMessage, { headers, requestSignal }: SendOptions = {}): Promise<void> {
    const { ok, status } = await this.fetch(this.postUrl as URL, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify(message),
      signal: requestSignal ?? this.closing.signal,
    });
    if (!ok) throw new Error(`it answered ${status}`);
  }

  /** Closing the stream is what ends a session here. */
  async terminateSession(): Promise<void> {}

  async close(): Promise<void> {
    this.closing.abort();
  }

  private async read(events: ReadableStream<EventSourceMessage>): Promise<void> {
    try {
      for await (const { event = "message", data } of events) {
        if (event === "message" && data) this.onmessage?.(deserializeMessage(data));
      }
    } catch {
      // The session is over whether its stream broke or ended.
    }
    this.closing.abort();
    this.onclose?.();
  }
}
