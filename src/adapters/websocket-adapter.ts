import { WebSocket } from "ws";
import { isJsonObject, type Json, parseOutline, stringifyJson } from "../base/json.js";
import type { WebSocketEndpoint } from "../declarations/types.js";
import type { Outcome } from "./adapter.js";
import { allHeaders } from "./call-headers.js";
import { messageIn } from "./http/reply.js";
import { IdleCache } from "./idle-cache.js";
import { connectionKey, type Network } from "./network.js";
import * as outcomes from "./outcomes.js";
import type { RemoteAdapter } from "./remote-adapter.js";
import { withSecretQuery } from "./secret.js";
import { onAbort, until, withStop } from "./signals.js";
import { createSocketOpener } from "./sockets.js";

/** At the top of a message. What lies below them is passed on as text. */
const MOST_FIELDS = 50_000;
const HANDSHAKE_MS = 10_000;
const PING_MS = 15_000;
/** These headers apply to every call on a connection, so each caller needs a connection of its own. */
const CALLER_HEADERS = ["reach-agent", "reach-tenant", "reach-roles"];

/** A request is the params with the call's id added; its reply is the message that carries the same id. */
export function createWebSocketAdapter(network: Network): RemoteAdapter<WebSocketEndpoint> {
  const connections = new IdleCache<Connection>((connection) => connection.close());
  return {
    async deliver(endpoint, delivery, control, secret) {
      const { idField } = endpoint;
      const { params, callId, hosts, maxResultBytes: maxBytes } = delivery;
      if (Object.hasOwn(params, idField)) {
        const message = `The param ${idField} has the name of the endpoint's id_field. Rename one of them.`;
        return outcomes.notSent(new outcomes.UnsendableError(message));
      }
      const headers = allHeaders(endpoint.headers, secret);
      const ofCall = allHeaders({}, secret, delivery);
      for (const name of CALLER_HEADERS) headers[name] = ofCall[name] as string;
      const target = { url: withSecretQuery(endpoint.url, secret).href, headers, idField, maxBytes };
      const held = connections.hold(
        connectionKey(JSON.stringify(target), hosts),
        () => new Connection(network, target, hosts),
        (connection) => connection.isUsable(),
      );
      const connection = held.value;
      try {
        const refused = await withStop(control, (stop) => until(stop, connection.opened)).catch((error) =>
          outcomes.neverLeft(error, control),
        );
        if (refused) return refused;
        return await connection.ask(callId, stringifyJson({ [idField]: callId, ...params }), control.deadline);
      } finally {
        // A firewall or proxy may have dropped the connection silently.
        if (control.deadline.aborted) held.retire();
        held.release();
      }
    },
    close: () => connections.close(),
  };
}

interface Target {
  url: string;
  headers: Record<string, string>;
  idField: string;
  maxBytes: number;
}

class Connection {
  /** Gives an outcome only if the connection could not be opened. */
  readonly opened: Promise<Outcome | undefined>;
  private socket: WebSocket | undefined;
  private ended = false;
  private readonly waiting = new Map<string, (outcome: Outcome) => void>();

  constructor(
    network: Network,
    private readonly target: Target,
    hosts: string[],
  ) {
    this.opened = this.open(network, hosts).catch((error) => {
      this.ended = true;
      return outcomes.notSent(error);
    });
  }

  isUsable(): boolean {
    return !this.ended && (this.socket?.readyState ?? WebSocket.CONNECTING) <= WebSocket.OPEN;
  }

  close(): void {
    this.ended = true;
    this.socket?.terminate();
  }

  async ask(id: string, request: string, deadline: AbortSignal): Promise<Outcome> {
    const { socket } = this;
    if (socket?.readyState !== WebSocket.OPEN) return outcomes.notSent(new Error("the connection closed"));
    let unlisten = (): void => {};
    const outcome = await new Promise<Outcome>((resolve) => {
      this.waiting.set(id, resolve);
      socket.send(request);
      unlisten = onAbort(deadline, () => resolve(outcomes.timedOut(true)));
    });
    unlisten();
    this.waiting.delete(id);
    return outcome;
  }

  private async open(network: Network, hosts: string[]): Promise<Outcome | undefined> {
    const { url, headers, maxBytes } = this.target;
    const connection = await createSocketOpener(network, url, hosts)();
    if (this.ended) {
      connection.destroy();
      throw new Error("the connection closed");
    }
    // ws times the handshake only on sockets of its own making. It clears this timeout once the handshake is done.
    connection.setTimeout(HANDSHAKE_MS).once("timeout", () => connection.destroy(new Error("the handshake timed out")));
    // A message past maxPayload ends the connection for every call on it, so one that is only somewhat too large is read.
    const options = { headers, maxPayload: maxBytes * 4, createConnection: () => connection };
    const socket = new WebSocket(url, options);
    this.socket = socket;
    socket.on("message", (data) => this.receive(data.toString()));
    socket.on("close", (code, reason) => this.lose(new Error(`code ${code} ${reason}`.trim())));
    socket.on("error", (error) => this.lose(error));
    return new Promise((resolve, reject) => {
      socket.once("error", reject);
      socket.once("unexpected-response", (_request, response) => {
        resolve(outcomes.turnedAway(response.statusCode ?? 0));
        this.close();
      });
      socket.once("open", () => {
        keepWatch(socket, () => this.waiting.size === 0);
        resolve(undefined);
      });
    });
  }

  private receive(text: string): void {
    let message: Json;
    try {
      message = parseOutline(text, {
        values: MOST_FIELDS * 2,
        keepsText: (depth, key) => depth > 0 && key !== "error",
      });
    } catch {
      // Greetings and heartbeats answer no call.
      return;
    }
    if (!isJsonObject(message)) return;
    const { idField, maxBytes } = this.target;
    const { [idField]: id, ...content } = message;
    const answer = typeof id === "string" ? this.waiting.get(id) : undefined;
    if (!answer) return;
    const result = outcomes.succeeded(stringifyJson(content), maxBytes);
    if (!content.error || result.kind !== "success") answer(result);
    else
      answer({ ...outcomes.providerError(messageIn(content) ?? result.contentJson), contentJson: result.contentJson });
  }

  private lose(error: Error & { code?: string }): void {
    this.close();
    const isOwnReply = error.code === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH" && this.waiting.size === 1;
    const outcome = isOwnReply ? outcomes.tooLarge(this.target.maxBytes) : outcomes.connectionLost(error);
    for (const answer of this.waiting.values()) answer(outcome);
  }
}

/**
 * Ends an idle connection whose peer has gone without closing it. A connection in use is not checked, because a busy
 * peer may be slow to answer a ping.
 */
function keepWatch(socket: WebSocket, isIdle: () => boolean): void {
  let answered = true;
  socket.on("pong", () => {
    answered = true;
  });
  const timer = setInterval(() => {
    if (!answered && isIdle()) return socket.terminate();
    answered = false;
    socket.ping();
  }, PING_MS).unref();
  socket.once("close", () => clearInterval(timer));
}
