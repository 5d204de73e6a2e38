import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { freePort } from "./ports.js";

/** A faulty network between a client and a server on loopback. */
export interface TcpProxy {
  port: number;
  /** Resets every connection, and each new one until `heal`. */
  cut(): void;
  /** Holds back all bytes, or only the server's, without closing anything, until `heal`. */
  stall(what?: "all" | "replies"): void;
  /** Drops the bytes of the present connections for ever, as a middlebox that forgot them would. New ones work. */
  forget(which?: "all" | "newest"): void;
  /** Ends a cut or a stall; bytes that were held back arrive. */
  heal(): void;
  /** How many connections it has accepted so far. */
  connections(): number;
  stop(): Promise<void>;
}

/** Given a function, it asks for the port of each new connection, as a load balancer or a moving address would. */
export async function startTcpProxy(target: number | (() => number), host = "127.0.0.1"): Promise<TcpProxy> {
  const pairs = new Set<{ client: Socket; server: Socket; forgotten: boolean }>();
  let fault: "cut" | "all" | "replies" | undefined;
  let connections = 0;

  function enter(next: typeof fault): void {
    fault = next;
    for (const { client, server } of pairs) {
      if (fault === "cut") for (const socket of [client, server]) socket.destroy();
      client[fault === "all" ? "pause" : "resume"]();
      server[fault ? "pause" : "resume"]();
    }
  }

  const listener = createServer({ noDelay: true }, (client) => {
    connections++;
    const server = connect({ port: typeof target === "number" ? target : target(), host, noDelay: true });
    const pair = { client, server, forgotten: false };
    pairs.add(pair);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      from.on("data", (chunk) => pair.forgotten || to.write(chunk));
      from.on("error", () => pair.forgotten || to.destroy());
      from.on("close", () => {
        if (!pair.forgotten) to.end();
        if (to.destroyed) pairs.delete(pair);
      });
    }
    enter(fault);
  });
  // Its clients may go on dialling after it has stopped, so the port must not pass to another test.
  const port = await freePort();
  await once(listener.listen(port, "127.0.0.1"), "listening");
  return {
    port,
    cut: () => enter("cut"),
    stall: (what = "all") => enter(what),
    forget(which = "all") {
      for (const pair of [...pairs].slice(which === "all" ? 0 : -1)) pair.forgotten = true;
    },
    heal: () => enter(undefined),
    connections: () => connections,
    async stop() {
      enter("cut");
      await new Promise((resolve) => listener.close(resolve));
    },
  };
}
