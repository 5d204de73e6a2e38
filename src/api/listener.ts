import { once } from "node:events";
import { createServer as createHttp1Server, type RequestListener } from "node:http";
import { createServer as createHttp2Server, type Http2Session } from "node:http2";
import { type AddressInfo, createServer as createTcpServer, type Socket } from "node:net";
import { createServer as createTlsServer, type Server as TlsServer } from "node:tls";
import { UserError } from "../base/errors.js";
import { pause } from "../base/time.js";
import { noteConnection } from "./admission/body-pace.js";
import type { HttpRequest, HttpResponse } from "./http.js";

export interface Certificate {
  cert: string;
  key: string;
}

export interface Listener {
  url: string;
  /** Until this is called, requests wait, so that no client ever meets a half-started server. */
  serve(handle: (request: HttpRequest, response: HttpResponse) => void): void;
  replaceCertificate(certificate: Certificate): void;
  /** Stops listening, lets answers that are being written finish, and ends every connection. */
  close(): Promise<void>;
}

const HTTP2_PREFACE = Buffer.from("PRI * HTTP/2.0");
const FIRST_BYTES_MS = 30_000;
// Longer than the idle limits of common clients and proxies, so that they close first and never send into a closing socket.
const KEEP_ALIVE_MS = 620_000;
const CLOSE_MS = 1000;
/** How many pipelined requests may wait on one connection and on all, and how many always may on each. */
const PIPELINED = { each: 1024, all: 16_384, assured: 16 };

/**
 * Node starts all of a connection's pipelined requests at once, and keeps their answers until the client reads them.
 * Here each starts only when the answer before it has been written.
 */
function oneAtATime(handle: RequestListener): RequestListener {
  const waiting = new WeakMap<Socket, { count: number }>();
  let total = 0;
  function queueOf(socket: Socket): { count: number } {
    const known = waiting.get(socket);
    if (known) return known;
    const queue = { count: 0 };
    waiting.set(socket, queue);
    socket.once("close", () => {
      total -= queue.count;
      queue.count = 0;
    });
    return queue;
  }
  return (request, response) => {
    if (response.socket) return handle(request, response);
    const { socket } = request;
    if (socket.destroyed) return;
    const queue = queueOf(socket);
    if (queue.count >= (total < PIPELINED.all ? PIPELINED.each : PIPELINED.assured)) return void socket.destroy();
    queue.count++;
    total++;
    response.once("socket", () => {
      if (socket.destroyed) return;
      queue.count--;
      total--;
      setImmediate(handle, request, response);
    });
  };
}

/** Serves HTTP/1.1 and HTTP/2 on one port: told apart by ALPN under TLS, and by the first bytes without. */
export async function listen({
  host,
  port,
  certificate,
}: {
  host: string;
  port: number;
  certificate?: Certificate;
}): Promise<Listener> {
  let early: [HttpRequest, HttpResponse][] = [];
  let handler: Parameters<Listener["serve"]>[0] = (request, response) => void early.push([request, response]);
  const handle: typeof handler = (request, response) => handler(request, response);
  const http1 = createHttp1Server(
    { keepAliveTimeout: KEEP_ALIVE_MS, headersTimeout: 30_000, requestTimeout: 120_000 },
    oneAtATime(handle),
  );
  const http2 = createHttp2Server({ maxSessionMemory: 256, settings: { maxConcurrentStreams: 4096 } }, handle);
  const sessions = new Set<Http2Session>();
  const sockets = new Set<Socket>();
  http2.on("session", (session) => {
    sessions.add(session.on("close", () => sessions.delete(session)));
    session.setTimeout(KEEP_ALIVE_MS, () => session.close());
  });

  function sniff(socket: Socket): void {
    const first: Buffer | null = socket.read();
    const length = Math.min(first?.length ?? 0, HTTP2_PREFACE.length);
    const mayBeHttp2 = !first || first.compare(HTTP2_PREFACE, 0, length, 0, length) === 0;
    if (first) socket.unshift(first);
    // "P" alone could still become POST.
    if (mayBeHttp2 && length < 2) return void setTimeout(() => socket.destroyed || sniff(socket), 20);
    socket.setTimeout(0);
    (mayBeHttp2 ? http2 : http1).emit("connection", socket);
  }

  const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };
  const server = certificate
    ? createTlsServer(
        { ...options, ...certificate, ALPNProtocols: ["h2", "http/1.1"], handshakeTimeout: FIRST_BYTES_MS },
        (socket) => (socket.alpnProtocol === "h2" ? http2 : http1).emit("connection", socket),
      )
    : createTcpServer(options, (socket) => {
        socket.setTimeout(FIRST_BYTES_MS, () => socket.destroy()).once("readable", () => sniff(socket));
      });
  server.on("connection", (socket: Socket) => {
    noteConnection();
    sockets.add(socket.on("close", () => sockets.delete(socket)).on("error", () => {}));
  });

  // Given no host, Node takes every IPv6 and IPv4 address, or only IPv4 where the kernel has no other.
  await once(server.listen({ host: host === "::" ? undefined : host, port, backlog: 4096 }), "listening").catch(
    (error: NodeJS.ErrnoException) => {
      const why =
        error.code === "EADDRINUSE"
          ? "the port is in use. Stop what has it, or choose another with --port"
          : error.message;
      throw new UserError(`Cannot listen on ${host}:${port}: ${why}.`);
    },
  );
  // Its timeouts only run once it has seen this event.
  http1.emit("listening");
  const bound = server.address() as AddressInfo;
  const name = { "0.0.0.0": "127.0.0.1", "::": "127.0.0.1" }[host] ?? (host.includes(":") ? `[${host}]` : host);

  return {
    url: `${certificate ? "https" : "http"}://${name}:${bound.port}`,
    serve(ready) {
      handler = ready;
      for (const [request, response] of early) ready(request, response);
      early = [];
    },
    replaceCertificate: (next) => (server as TlsServer).setSecureContext(next),
    async close() {
      server.close();
      for (const session of sessions) session.close();
      for (const until = performance.now() + CLOSE_MS; sockets.size > 0 && performance.now() < until; await pause(10)) {
        http1.closeIdleConnections();
      }
      for (const socket of sockets) socket.destroy();
      http1.close();
    },
  };
}
