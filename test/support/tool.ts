import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { text as readText } from "node:stream/consumers";
import { freePort } from "./ports.js";

export interface Received {
  path: string;
  headers: IncomingHttpHeaders;
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests look into whatever was sent
  body: any;
}

/** What it returns is sent as JSON, unless it has begun a response itself or returns `undefined`. */
export type ToolHandler = (request: Received, response: ServerResponse) => unknown;

export interface TestTool {
  url: string;
  /** `127.0.0.1:PORT`, as a `hosts` pattern. */
  host: string;
  /** Serves a path, by default echoing the body, and gives the endpoint to declare. */
  endpoint(path: string, handler?: ToolHandler): { type: "http"; url: string };
  received(path: string): Received[];
  stop(): Promise<void>;
}

/** An HTTP server on loopback that stands in for tools, and records what reaches them. */
export async function startTool(port?: number): Promise<TestTool> {
  port ??= await freePort();
  const handlers = new Map<string, ToolHandler | undefined>();
  const log: Received[] = [];
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const text = await readText(request).catch(() => undefined);
    if (text === undefined) return;
    const path = new URL(request.url ?? "", "http://tool").pathname.slice(1);
    const isJson = text !== "" && request.headers["content-type"]?.includes("json");
    const received = { path, headers: request.headers, text, body: isJson ? JSON.parse(text) : undefined };
    log.push(received);
    const handler = handlers.get(path);
    const answer = handler ? await handler(received, response) : {};
    if (answer === undefined || response.headersSent) return;
    response.setHeader("content-type", "application/json").end((!handler && text) || JSON.stringify(answer));
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${port}`;
  return {
    url: `http://${host}`,
    host,
    endpoint(path, handler) {
      handlers.set(path, handler);
      return { type: "http", url: `http://${host}/${path}` };
    },
    received: (path) => log.filter((one) => one.path === path),
    async stop() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

/** A promise that the test settles, to hold a tool or a handler at a chosen moment. */
export function latch<Value = void>(): { opened: Promise<Value>; open(value: Value): void } {
  let open = (_: Value): void => {};
  const opened = new Promise<Value>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
