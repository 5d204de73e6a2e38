import { randomInt } from "node:crypto";
import { createServer, type Server } from "node:net";

// Below the range from which the system gives out ports, so that no connection takes one while its server restarts, and
// above 10,080, the last port that `fetch` refuses.
const FIRST = 10_100;
const COUNT = 11_000;

/** A loopback port that no other test process is given while this one lives: it holds a twin port as its claim. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 1000; tries++) {
    const port = FIRST + randomInt(COUNT);
    const claim = await listen(port + COUNT);
    const probe = claim && (await listen(port));
    if (probe) return new Promise((resolve) => probe.close(() => resolve(port)));
    claim?.close();
  }
  throw new Error("No loopback port is free");
}

function listen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once("error", () => resolve(undefined)).listen(port, "127.0.0.1", () => resolve(server));
  });
}
