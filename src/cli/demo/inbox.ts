import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** A request for approval, as a webhook tells of it. */
export interface Notice {
  approval_id: string;
  caller: string;
  capability: string;
  params: object;
  url: string;
}

export interface Inbox {
  url: string;
  /** The first request that it is told of. */
  notice: Promise<Notice>;
  close(): void;
}

/** Stands in for the approver's chat, on this machine. */
export async function openInbox(): Promise<Inbox> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const notice = once(server, "request", { signal: AbortSignal.timeout(60_000) }).then(async ([request, response]) => {
    const { data } = (await json(request)) as { data: { requests: [Notice] } };
    response.end();
    return data.requests[0];
  });
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}/`, notice, close: () => server.close() };
}
