import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  isJSONRPCResultResponse,
  type JSONRPCMessage,
  ProtocolErrorCode,
  parseJSONRPCMessage,
  type RequestId,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { Agent, fetch } from "undici";
import { fromSdk, towardsSdk } from "../adapters/sdk-json.js";
import { messageOf } from "../base/errors.js";
import type { ClientOptions } from "../sdk/connection.js";
import { note } from "./output.js";

/** Passes MCP messages between standard input and output and a server, until the input ends and all are answered. */
export async function bridgeStdio(
  options: ClientOptions & { url: string; token: string },
  path: string,
): Promise<void> {
  const { url, token, tenant, caFile } = options;
  const ca = caFile ? await readFile(caFile) : undefined;
  const dispatcher = new Agent({ connect: { ca }, headersTimeout: 0, bodyTimeout: 0 });
  const headers = { authorization: `Bearer ${token}`, ...(tenant && { "reach-tenant": tenant }) };
  const transport = new StreamableHTTPClientTransport(new URL(url.replace(/\/$/, "") + path), {
    requestInit: { headers },
    fetch: (target, init) => exactFetch(target, init, dispatcher),
  });
  const open = new Map<RequestId, { giveUp: AbortController; answered(): void }>();

  function reply(message: object & { id?: RequestId | null }): void {
    process.stdout.write(`${fromSdk(JSON.stringify(message))}\n`);
    if (message.id != null) open.get(message.id)?.answered();
  }
  const fail = (id: RequestId | null, code: number, message: string): void =>
    reply({ jsonrpc: "2.0", id, error: { code, message } } as object);

  transport.onmessage = (message) => {
    const agreed = isJSONRPCResultResponse(message) && message.result.protocolVersion;
    if (typeof agreed === "string") transport.setProtocolVersion(agreed);
    reply(message);
  };

  async function forward(message: JSONRPCMessage): Promise<void> {
    if (isJSONRPCNotification(message) && message.method === "notifications/cancelled") {
      // The newer revision cancels by closing the request, and the older by this notification.
      open.get(message.params?.requestId as RequestId)?.giveUp.abort();
      if (!transport.sessionId) return;
    }
    if (!isJSONRPCRequest(message)) return transport.send(message).catch((error) => note(messageOf(error)));
    const { id } = message;
    const giveUp = new AbortController();
    await new Promise<void>((answered) => {
      const entry = { giveUp, answered };
      const lost = (cause: string): void => {
        if (open.get(id) === entry) fail(id, ProtocolErrorCode.InternalError, `Reach at ${url}: ${cause}`);
      };
      open.set(id, entry);
      giveUp.signal.addEventListener("abort", () => answered());
      const onRequestStreamEnd = (): void => void setImmediate(lost, "the answer was cut off; the call may have run");
      transport
        .send(message, { requestSignal: giveUp.signal, onRequestStreamEnd })
        .catch((error) => setImmediate(lost, messageOf(error.cause ?? error)));
    });
    open.delete(id);
  }

  await transport.start();
  const underway = new Set<Promise<unknown>>();
  for await (const line of createInterface({ input: process.stdin })) {
    if (line.trim() === "") continue;
    try {
      const sending = forward(parseJSONRPCMessage(JSON.parse(towardsSdk(line))));
      underway.add(sending);
      void sending.finally(() => underway.delete(sending));
    } catch {
      fail(null, ProtocolErrorCode.ParseError, "A line of input is not a JSON-RPC message.");
    }
  }
  await Promise.all(underway);
  await transport.close();
  await dispatcher.destroy();
}

/** Keeps long numbers whole on their way through the SDK. */
async function exactFetch(target: string | URL, init: RequestInit | undefined, dispatcher: Agent): Promise<Response> {
  const { method, signal, body } = init ?? {};
  const headers = [...new Headers(init?.headers)];
  const sent = { method, signal, headers, body: body ? fromSdk(body as string) : undefined };
  const answer = await fetch(target, { ...sent, dispatcher, redirect: "error" });
  const head = { status: answer.status, headers: [...answer.headers] };
  if (!answer.body) return new Response(null, head);
  if (!answer.headers.get("content-type")?.includes("event-stream")) {
    const text = await answer.text();
    const refusal = answer.ok ? undefined : refusalIn(text);
    if (refusal && method === "POST") throw new Error(refusal);
    return new Response(towardsSdk(text), head);
  }
  let rest = "";
  const byLine = new TransformStream<string, string>({
    transform(chunk, output) {
      const [first = "", ...others] = chunk.split("\n");
      const lines = [rest + first, ...others];
      rest = lines.pop() as string;
      for (const line of lines)
        output.enqueue(`${line.startsWith("data: ") ? `data: ${towardsSdk(line.slice(6))}` : line}\n`);
    },
  });
  const events = answer.body.pipeThrough(new TextDecoderStream()).pipeThrough(byLine);
  return new Response(events.pipeThrough(new TextEncoderStream()), head);
}

function refusalIn(text: string): string | undefined {
  const { error } = text.startsWith('{"request_id"') ? JSON.parse(text) : { error: undefined };
  return error?.message;
}
