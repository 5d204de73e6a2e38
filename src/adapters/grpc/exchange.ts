import { type Client, Metadata, type StatusObject } from "@grpc/grpc-js";
import { onAbort } from "../signals.js";

export interface GrpcRequest {
  path: string;
  message: Uint8Array;
  metadata: Metadata;
  timeoutMs: number;
  /** For all the messages of the reply together. */
  maxBytes: number;
  signal: AbortSignal;
}

export interface GrpcReply {
  status: StatusObject;
  messages: Buffer[];
  isTooLarge: boolean;
  /** HTTP/2 refused the stream, which means that the server has not acted on it. */
  wasRefused: boolean;
}

export function metadataOf(headers: Record<string, string>): Metadata {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  return metadata;
}

/** Sends one message and collects the reply. On the wire a unary method is a stream that holds one message. */
export function exchange(client: Client, request: GrpcRequest): Promise<GrpcReply> {
  const { path, message, metadata, timeoutMs, maxBytes, signal } = request;
  return new Promise((resolve) => {
    const same = (bytes: Buffer): Buffer => bytes;
    const options = { deadline: Date.now() + timeoutMs };
    const call = client.makeServerStreamRequest(path, same, same, Buffer.from(message), metadata, options);
    const unlisten = onAbort(signal, () => call.cancel());
    const messages: Buffer[] = [];
    let bytes = 0;
    let hasHeaders = false;
    call.on("metadata", () => {
      hasHeaders = true;
    });
    call.on("data", (data: Buffer) => {
      // An empty message counts too, or an endless stream of them would fill the memory.
      bytes += Math.max(data.length, 3);
      if (bytes > maxBytes) call.cancel();
      else messages.push(data);
    });
    // The error can be ignored, because the status carries the same information.
    call.on("error", () => {});
    call.on("status", (status: StatusObject) => {
      unlisten();
      const isTooLarge = bytes > maxBytes || /^Received message (larger than|that decompresses)/.test(status.details);
      // A provider may pass on the same text from a call that it made itself, but in that case headers have arrived
      // first.
      const isLocal = !hasHeaders && Object.keys(status.metadata.getMap()).length === 0;
      const wasRefused = isLocal && status.details === "Stream refused by server";
      // The last messages may still be in the stream's buffer.
      setImmediate(() => resolve({ status, messages, wasRefused, isTooLarge: isTooLarge || bytes > maxBytes }));
    });
  });
}
