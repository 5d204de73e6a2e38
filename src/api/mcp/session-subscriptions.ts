import { hash, randomUUID } from "node:crypto";
import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { onAbort } from "../../adapters/signals.js";
import { Wakeup } from "../../base/signals.js";
import { MOST_WATCHED_URIS } from "../../declarations/mcp-features.js";
import { onChange, onOutcome, sendChange, sendOutcome } from "../../events/mcp-notices.js";
import { closedSignal, header } from "../http.js";
import { SESSION_HEADER } from "./cancellation.js";
import type { McpExchange } from "./exchange.js";
import { followResources } from "./resource-updates.js";

// In the older revision a client subscribes in one request and hears of updates on its GET stream, which may be on
// another replica. So the request signals the stream, which alone holds the subscriptions. It sends them to the client
// as an event's id, and gets them back when the client reconnects.

/** All of a session's URIs must fit into one header. */
const MOST_ID_LENGTH = 6000;
const REPEAT_MS = 500;
const MOST_REPEATS = 24;

function sessionOf({ principal: { tenant, agent }, request }: McpExchange): string | undefined {
  const session = header(request, SESSION_HEADER);
  return session && hash("sha256", JSON.stringify([tenant, agent, session]), "base64url");
}

const encode = (uris: string[]): string => uris.map((uri) => Buffer.from(uri).toString("base64url")).join(".");
const decode = (id: string): string[] =>
  id.split(".").flatMap((part) => Buffer.from(part, "base64url").toString() || []);

/** Resolves once the session's stream has made the change. */
export async function changeSubscription(exchange: McpExchange, change: "add" | "drop", uri: string): Promise<void> {
  const { parts, place, response } = exchange;
  const [session, id, wakeup, gone] = [sessionOf(exchange), randomUUID(), new Wakeup(), closedSignal(response)];
  const refuse = (why: string) => new ProtocolError(ProtocolErrorCode.InvalidParams, `Not subscribed: ${why}.`);
  if (!session) throw refuse("the request has no Mcp-Session-Id");
  if (encode([uri]).length > MOST_ID_LENGTH) throw refuse("the URI is too long");
  let isDone = false;
  const close = place.openStream();
  const unlisten = onOutcome(parts, id, (outcome) => {
    isDone = outcome;
    wakeup.trigger();
  });
  try {
    // A signal may be lost, and the client may still be opening its stream.
    for (let repeats = 0; repeats < MOST_REPEATS && !gone.aborted; repeats++) {
      sendChange(parts, { id, session, change, encodedUri: encode([uri]) });
      if (!(await wakeup.wait(REPEAT_MS, gone))) continue;
      if (isDone) return;
      throw refuse("its server takes no subscription to it, this agent may not read it, or the agent has too many");
    }
    throw new ProtocolError(ProtocolErrorCode.InvalidRequest, "Open this session's stream with a GET first.");
  } finally {
    unlisten();
    close();
  }
}

/** Keeps the subscriptions of a GET stream's session until the signal aborts. */
export function holdSubscriptions(
  exchange: McpExchange,
  signal: AbortSignal,
  stream: { tell(uri: string): void; remember(eventId: string): void },
): void {
  const { parts } = exchange;
  const session = sessionOf(exchange);
  if (!session) return;
  let held: { uris: string[]; stop?: AbortController } = { uris: [] };
  let latest: AbortController | undefined;
  /** The requests that are waiting, whose signals come again and again. */
  const underway = new Set<string>();
  let turn: Promise<unknown> = Promise.resolve();
  const inTurn = (work: () => Promise<unknown>): void => {
    turn = turn.then(work).catch((err) => parts.log.error({ err }, "a subscription to a resource failed"));
  };

  /** The earlier subscriptions stand until the new ones do. */
  async function replace(uris: string[], added?: string): Promise<boolean> {
    if (signal.aborted || uris.length > MOST_WATCHED_URIS || encode(uris).length > MOST_ID_LENGTH) return false;
    const stop = new AbortController();
    latest = stop;
    const standing = await followResources(exchange, uris, stop.signal, stream.tell);
    const isRefused = signal.aborted || (added !== undefined && uris.some((uri) => !standing.includes(uri)));
    (isRefused ? stop : held.stop)?.abort();
    if (isRefused) return false;
    held = { uris: standing, stop };
    stream.remember(`${encode(standing)}.`);
    return true;
  }

  const unlisten = onChange(parts, ({ id, session: theirs, change, encodedUri }) => {
    if (theirs !== session || underway.has(id) || underway.size >= MOST_WATCHED_URIS) return;
    underway.add(id);
    inTurn(async () => {
      const [uri = ""] = decode(encodedUri);
      const others = held.uris.filter((one) => one !== uri);
      const isSo = held.uris.includes(uri) === (change === "add");
      const isDone = isSo || (await (change === "add" ? replace([...others, uri], uri) : replace(others)));
      underway.delete(id);
      if (!signal.aborted) sendOutcome(parts, id, isDone);
    });
  });
  onAbort(signal, () => {
    unlisten();
    for (const stop of [held.stop, latest]) stop?.abort();
  });
  inTurn(async () => {
    const earlier = decode(header(exchange.request, "last-event-id") ?? "");
    // Nothing tells what changed while the client was away.
    if (earlier.length > 0 && (await replace(earlier))) for (const uri of held.uris) stream.tell(uri);
  });
}
