import { createAddressGuard } from "../adapters/address-guard.js";
import type { Exchange, HttpClient } from "../adapters/http/client.js";

/** Link's file is its owner's, so it may name any host that the guard does not refuse to everyone. */
export const ANY_HOST = ["*"];
export const guard = createAddressGuard({ forbidden: [] });

export interface LocalHttp {
  /** GETs, or POSTs a JSON body. Gives what went wrong, or nothing for a 2xx. */
  send(url: string, signal: AbortSignal, body?: string): Promise<string | undefined>;
  /** The text of a small document, if a GET gives it. */
  read(url: string, signal: AbortSignal): Promise<string | undefined>;
  close(): Promise<void>;
}

/** For health checks, events and other small requests. The client is loaded at its first use. */
export function createLocalHttp(): LocalHttp {
  let client: Promise<HttpClient> | undefined;

  async function exchange(url: string, signal: AbortSignal, body?: string): Promise<Exchange> {
    client ??= Promise.all([import("../adapters/http/client.js"), import("../adapters/network.js")]).then(
      ([{ createHttpClient }, { createNetwork }]) => createHttpClient(createNetwork({ guard })),
    );
    const { pathname, search } = new URL(url);
    const [method, headers] = body === undefined ? ["GET", []] : ["POST", ["content-type", "application/json"]];
    const request = { url, hosts: ANY_HOST, method, path: pathname + search, headers, body, maxBytes: 65_536, signal };
    return (await client).send(request);
  }

  return {
    async send(url, signal, body) {
      const reply = await exchange(url, signal, body);
      if (reply.kind === "broken") return reply.failure.message;
      return reply.status >= 200 && reply.status < 300 ? undefined : `It answered ${reply.status}.`;
    },
    async read(url, signal) {
      const reply = await exchange(url, signal);
      return reply.kind === "reply" && reply.status === 200 ? reply.body?.toString() : undefined;
    },
    close: async () => (await client)?.close(),
  };
}
