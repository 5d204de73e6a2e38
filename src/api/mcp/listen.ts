import { createMcpHandler, isSpecType, type ServerEvent } from "@modelcontextprotocol/server";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import type { StopSignal } from "../../base/light-abort.js";
import { pause } from "../../base/time.js";
import { header, send, whenClosed } from "../http.js";
import { openEventStream } from "../json-rpc.js";
import type { McpExchange } from "./exchange.js";
import { followLists } from "./list-changes.js";
import { followResources } from "./resource-updates.js";
import { createServer } from "./server.js";
import { holdSubscriptions } from "./session-subscriptions.js";

const KEEP_ALIVE_MS = 15_000;

/**
 * Runs a stream only as long as its client stays, its credential holds and the server is not draining. Meanwhile the
 * exchange's principal follows the agent's rights.
 */
async function whileAllowed(exchange: McpExchange, run: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const { parts, principal, place, response } = exchange;
  const close = place.openStream();
  const watch = parts.authenticator.watchRights(principal, (current) => {
    exchange.principal = { ...current, only: principal.only };
  });
  const ended = new AbortController();
  const end = (): void => ended.abort();
  const sources: StopSignal[] = [whenClosed(response), watch.signal, parts.draining];
  for (const source of sources) source.addEventListener("abort", end);
  if (sources.some((source) => source.aborted)) end();
  try {
    await run(ended.signal);
  } finally {
    end();
    for (const source of sources) source.removeEventListener("abort", end);
    watch.release();
    close();
  }
}

/** The older revision's stream of notices, which a client opens with a GET. */
export async function serveNotices(exchange: McpExchange): Promise<void> {
  const { request, response } = exchange;
  if (request.method !== "GET" || !header(request, "accept")?.includes("text/event-stream")) {
    const error = { code: -32000, message: "Send MCP requests with POST. A GET must accept text/event-stream." };
    return send(response, 405, JSON.stringify({ jsonrpc: "2.0", id: null, error }), { allow: "GET, POST" });
  }
  await whileAllowed(exchange, async (signal) => {
    const stream = openEventStream(response);
    const write = (event: string): void => void (signal.aborted || stream.write(event));
    const notify = (method: string, params?: object): void =>
      write(`event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", method, params })}\n\n`);
    holdSubscriptions(exchange, signal, {
      tell: (uri) => notify("notifications/resources/updated", { uri }),
      remember: (eventId) => write(`id: ${eventId}\ndata: \n\n`),
    });
    followLists(exchange, signal, (list) => notify(`notifications/${list}/list_changed`));
    do write(": open\n\n");
    while (await pause(KEEP_ALIVE_MS, signal));
    stream.end();
  });
}

/** Answers `subscriptions/listen`. Each request has a handler of its own, since no two agents hear the same. */
export function serveListen(
  exchange: McpExchange,
  forSdk: Request,
  body: JsonObject,
  relay: (answer: Response) => Promise<void>,
): Promise<void> {
  return whileAllowed(exchange, async (signal) => {
    const handler = createMcpHandler(({ era }) => createServer(exchange, era));
    const early = new Map<string, ServerEvent>();
    let publish = (event: ServerEvent): void => void early.set(JSON.stringify(event), event);
    followLists(exchange, signal, (list) => publish({ kind: `${list}_list_changed` }));

    // The acknowledgement names only the subscriptions that stand.
    const params = isJsonObject(body.params) ? body.params : {};
    const filter: unknown = params.notifications;
    let parsedBody: unknown = body;
    if (isSpecType.SubscriptionFilter(filter) && filter.resourceSubscriptions) {
      const tell = (uri: string): void => publish({ kind: "resource_updated", uri });
      const resourceSubscriptions = await followResources(exchange, filter.resourceSubscriptions, signal, tell);
      parsedBody = { ...body, params: { ...params, notifications: { ...filter, resourceSubscriptions } } };
    }
    const answer = await handler.fetch(forSdk, { parsedBody });
    publish = (event) => handler.bus.publish(event);
    for (const event of early.values()) publish(event);
    if (signal.aborted) await handler.close();
    else signal.addEventListener("abort", () => void handler.close());
    await relay(answer);
  });
}
