import {
  create,
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";
import { errorFromJsonBytes } from "@connectrpc/connect/protocol-connect";
import { Reason, RefusalSchema } from "../../gen/reach/v1/errors_pb.js";
import type { Failure } from "../adapters/adapter.js";
import type { HttpClient, HttpReply } from "../adapters/http/client.js";
import { onAbort } from "../adapters/signals.js";
import { type TraceContext, traceHeaders } from "../base/trace-context.js";
import type { PeerRecord } from "./records.js";

export type PeerAnswer<Message> =
  | { kind: "answer"; message: Message }
  /** The peer turned this request down, so it started nothing. `transient`: it may take it later. */
  | ({ kind: "refused" | "not_sent"; transient: boolean } & Failure)
  /** It may have arrived. */
  | ({ kind: "lost" } & Failure);

export interface AskOptions {
  signal: AbortSignal;
  /** How long the peer has been asked to wait before it answers. */
  waitMs?: number;
  maxBytes: number;
  trace?: TraceContext;
}

/** A link that has gone silent is given up after this long, so that the next request gets a new connection. */
const PATIENCE_MS = 10_000;
const MAX_MESSAGE_LENGTH = 1000;
const TRANSIENT = ["no_provider", "rate_limited", "overloaded", "store_unavailable"];

/** One Connect request to a peer, through the address guard. Never rejects. */
export async function askPeer<Input extends DescMessage, Output extends DescMessage>(
  http: HttpClient,
  peer: PeerRecord,
  method: DescMethodUnary<Input, Output>,
  request: MessageInitShape<Input>,
  { signal, waitMs = 0, maxBytes, trace }: AskOptions,
): Promise<PeerAnswer<MessageShape<Output>>> {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), waitMs + PATIENCE_MS);
  const unlisten = onAbort(signal, () => stop.abort());
  const headers = ["authorization", `Bearer ${peer.token}`, "content-type", "application/proto"];
  const reply = await http.send({
    url: peer.url,
    hosts: peer.hosts,
    method: "POST",
    path: new URL(`${peer.url}/${method.parent.typeName}/${method.name}`).pathname,
    headers: [...headers, ...Object.entries(traceHeaders(trace)).flat()],
    body: Buffer.from(toBinary(method.input, create(method.input, request))),
    maxBytes,
    signal: stop.signal,
  });
  clearTimeout(timer);
  unlisten();
  if (reply.kind === "reply") return readReply(peer, method.output, reply, maxBytes);
  const { failure } = reply;
  const message = `The peer ${peer.name} did not answer. ${failure.message}`;
  if (failure.kind === "unknown") return { kind: "lost", reason: failure.reason, message };
  return { kind: "not_sent", transient: !failure.permanent, reason: failure.reason, message };
}

function readReply<Output extends DescMessage>(
  { name, token }: PeerRecord,
  output: Output,
  { status, headers, body }: HttpReply,
  maxBytes: number,
): PeerAnswer<MessageShape<Output>> {
  if (!body)
    return { kind: "lost", reason: "too_large", message: `The peer ${name} answered with over ${maxBytes} bytes.` };
  try {
    if (status === 200 && headers["content-type"] === "application/proto")
      return { kind: "answer", message: fromBinary(output, body) };
    const error = errorFromJsonBytes(body, undefined, new ConnectError(""));
    const reason = Reason[error.findDetails(RefusalSchema)[0]?.reason ?? -1]?.toLowerCase();
    if (reason) {
      const said = error.rawMessage.replaceAll(token, "[token]").slice(0, MAX_MESSAGE_LENGTH);
      const message = `The peer ${name} refused: ${said}`;
      if (reason === "acceptance_unknown" || reason === "internal") return { kind: "lost", reason, message };
      return { kind: "refused", transient: TRANSIENT.includes(reason), reason, message };
    }
  } catch {
    // Whatever answered, it was not Reach. Its body is not quoted, since it may repeat the request's headers.
  }
  const message = `The address of the peer ${name} answered ${status}, and not as Reach does.`;
  if (status >= 300 && status < 500) return { kind: "not_sent", transient: true, reason: "unreachable", message };
  return { kind: "lost", reason: "connection_lost", message };
}
