import { type ClientHttp2Session, type ClientHttp2Stream, connect as connectHttp2 } from "node:http2";
import { connect, type Socket } from "node:net";

// Clients that ask and do not read.

/** Sends GETs one after another on one connection, which stays paused. */
export function pipeline(port: number, token: string, path: string, count: number): Socket {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  socket.pause().write(`GET ${path} HTTP/1.1\r\nhost: reach\r\nauthorization: Bearer ${token}\r\n\r\n`.repeat(count));
  return socket;
}

export function openSession(url: string): ClientHttp2Session {
  return connectHttp2(url, { maxSessionMemory: 1024, peerMaxConcurrentStreams: 4096 }).on("error", () => {});
}

/** Sends one request over HTTP/2, a POST if it has a body. Its answer stays with the server until the stream is read. */
export function ask(
  session: ClientHttp2Session,
  token: string,
  path: string,
  body?: string | Buffer,
  type = "application/json",
): ClientHttp2Stream {
  const headers = { ":method": body ? "POST" : "GET", ":path": path, authorization: `Bearer ${token}` };
  const stream = session.request({ ...headers, "content-type": type }).on("error", () => {});
  return body ? stream.end(body) : stream;
}

/** One message of a Connect stream or of gRPC. */
export function envelope(message: string | Buffer, flags = 0): Buffer {
  const framed = Buffer.concat([Buffer.from([flags, 0, 0, 0, 0]), Buffer.from(message)]);
  framed.writeUInt32BE(framed.length - 5, 1);
  return framed;
}
