import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openRouter, type RouterOptions } from "../../src/routing/router.js";
import { routingSettings } from "../../src/routing/settings.js";
import type { Routable, RouteQuery, Router } from "../../src/routing/types.js";
import { createLogger } from "../../src/telemetry/log.js";

export const newFolder = () => mkdtempSync(join(tmpdir(), "reach-routing-"));

export function tool(name: string, description: string, more: Partial<Routable> = {}): Routable {
  return { name, description, tags: [], exampleQueries: [], notFor: [], effect: "read", inputSchemas: [], ...more };
}

export function ask(intent: string, more: Partial<RouteQuery> = {}): RouteQuery {
  return { tenant: "t", intent, exclusions: [], mayCall: () => true, limit: 5, ...more };
}

export async function register(router: Router, capabilities: Routable[], tenant = "t") {
  await router.prepare(tenant, capabilities);
  for (const capability of capabilities) router.update(tenant, capability.name, capability);
  await router.settled(tenant);
}

/** A router that is closed when the test ends. */
export async function testRouter(settings: object, options: Partial<RouterOptions> = {}) {
  const log = createLogger("silent");
  const router = await openRouter({ settings: routingSettings.parse(settings), cluster: false, log, ...options });
  onTestFinished(() => router.close());
  return router;
}

export async function listen(handler: RequestListener) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** An OpenAI-compatible endpoint whose vectors are hashed words. Tests may hold it or break it. */
export async function embeddingEndpoint() {
  const state = { texts: [] as string[], key: "", down: false, hold: Promise.resolve() };
  const url = await listen(async (request, response) => {
    const { input } = JSON.parse(Buffer.concat(await request.toArray()).toString()) as { input: string[] };
    state.key = request.headers.authorization ?? "";
    state.texts.push(...input);
    await state.hold;
    const data = input.map((text, index) => {
      const embedding = new Array(256).fill(0);
      for (const word of text.toLowerCase().match(/\p{L}+/gu) ?? []) {
        embedding[[...word].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 251, 7)]++;
      }
      return { index, embedding };
    });
    response.writeHead(state.down || request.url !== "/v1/embeddings" ? 500 : 200).end(JSON.stringify({ data }));
  });
  return Object.assign(state, { settings: { model: "hashed-words", endpoint: `${url}/v1` } });
}

export const TOOLS = [
  tool("weather.get", "Get the weather forecast for a city"),
  tool("mail.send", "Send an email to one person"),
  tool("invoice.lookup", "Look up an invoice by its number"),
];
