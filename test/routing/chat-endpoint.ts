import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface ChatRequest {
  /** The request as it was sent, and the JSON document in its last message. */
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests read whichever fields they check
  data: any;
  body: { messages: { role: string; content: string }[] } & Record<string, unknown>;
  key: string | undefined;
}

/** Gives the model's answer, as text or as a value to print. Given `undefined`, the endpoint sends nothing itself. */
export type ChatScript = (request: ChatRequest, response: ServerResponse) => unknown;

/** An OpenAI-compatible chat endpoint that answers as `script` says. */
export async function chatEndpoint(script: ChatScript) {
  const state = { script, requests: [] as ChatRequest[] };
  const server = createServer({ keepAliveTimeout: 600_000 }, async (incoming, response) => {
    const text = Buffer.concat(await incoming.toArray()).toString();
    if (incoming.url !== "/v1/chat/completions") return void response.writeHead(404).end();
    const body = JSON.parse(text);
    const request = { text, body, data: JSON.parse(body.messages.at(-1).content), key: incoming.headers.authorization };
    state.requests.push(request);
    const answer = await state.script(request, response);
    if (answer === undefined) return;
    const content = typeof answer === "string" ? answer : JSON.stringify(answer);
    response.end(JSON.stringify({ choices: [{ message: { role: "assistant", content } }] }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return Object.assign(state, {
    settings: { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, model: "scripted" },
    close: () => void server.close().closeAllConnections(),
  });
}
