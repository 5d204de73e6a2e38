import { setMaxListeners } from "node:events";
import type { AddressGuard } from "./address-guard.js";
import { createHttpClient } from "./http/client.js";
import { retryAfterMs } from "./http/reply.js";
import { createNetwork } from "./network.js";
import { onAbort } from "./signals.js";

export interface Post {
  url: string;
  hosts: string[];
  headers: Record<string, string>;
  body: string;
  timeoutMs: number;
  signal?: AbortSignal;
}

/** Sends webhooks through the address guard. A redirect is a status like any other, and is not followed. */
export interface Poster {
  /** Rejects, with a message for the webhook's owner, when no status came back. */
  post(post: Post): Promise<{ status: number; retryAfterMs?: number; body?: string }>;
  close(): Promise<void>;
}

/** A short reply is read so that its connection can be used again; a longer one is dropped. */
const MAX_DRAINED_BYTES = 64 * 1024;

export function createPoster(options: { guard: AddressGuard; ca?: string }): Poster {
  const http = createHttpClient(createNetwork(options));
  return {
    async post({ url, hosts, headers, body, timeoutMs, signal }) {
      const { origin, pathname, search } = new URL(url);
      const stop = new AbortController();
      const timer = setTimeout(() => stop.abort(), timeoutMs);
      // Every webhook under way may listen to the same signal.
      if (signal) setMaxListeners(0, signal);
      const unlisten = signal && onAbort(signal, () => stop.abort());
      const reply = await http.send({
        url: origin,
        hosts,
        method: "POST",
        path: pathname + search,
        headers: Object.entries(headers).flat(),
        body,
        maxBytes: MAX_DRAINED_BYTES,
        signal: stop.signal,
      });
      clearTimeout(timer);
      unlisten?.();
      if (reply.kind === "reply") {
        const { status, body } = reply;
        return { status, retryAfterMs: retryAfterMs(reply.headers["retry-after"]), body: body?.toString() };
      }
      if (reply.status !== undefined) return { status: reply.status };
      if (signal?.aborted) throw new Error("The delivery was stopped before an answer came.");
      if (stop.signal.aborted) throw new Error(`${origin} did not answer within ${timeoutMs} ms.`);
      throw new Error(reply.kind === "broken" ? reply.failure.message : `${origin} gave no answer.`);
    },
    close: () => http.close(),
  };
}
