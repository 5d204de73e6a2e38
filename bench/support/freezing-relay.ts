import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A relay to a store that stops at a chosen write, since a signal alone cannot be aimed so well. */
export interface FreezingRelay {
  port: number;
  /** Resolves once a piece of data that `chosen` picks has gone on to the store. Nothing more passes until `thaw`. */
  freezeAfter(chosen: (bytes: number) => boolean): Promise<void>;
  thaw(): void;
  stop(): Promise<void>;
}

export async function startFreezingRelay(targetPort: number): Promise<FreezingRelay> {
  const sockets = new Set<Socket>();
  let frozen = false;
  let onWrite: ((bytes: number) => void) | undefined;

  function setFrozen(next: boolean): void {
    frozen = next;
    for (const socket of sockets) socket[frozen ? "pause" : "resume"]();
  }

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      sockets.add(from);
      from.on("data", (chunk) => to.write(chunk));
      from.on("error", () => {}).on("close", () => sockets.delete(from) && to.end());
    }
    client.on("data", (chunk) => onWrite?.(chunk.length));
    setFrozen(frozen);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return {
    port: (listener.address() as AddressInfo).port,
    freezeAfter: (chosen) =>
      new Promise((resolve) => {
        onWrite = (bytes) => {
          if (!chosen(bytes)) return;
          onWrite = undefined;
          setFrozen(true);
          resolve();
        };
      }),
    thaw: () => setFrozen(false),
    async stop() {
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => listener.close(resolve));
    },
  };
}
