import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";

/** Sends each request to the next of `targets`, which may be filled later, so that no flow stays on one replica. */
export async function startBalancer(targets: string[]): Promise<{ url: string; close(): void }> {
  let turn = 0;
  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, response) => {
    const { method, headers, url } = incoming;
    const outgoing = request(targets[turn++ % targets.length] + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode as number, answer.headers)),
    );
    response.on("close", () => response.writableFinished || outgoing.destroy());
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, close: () => server.close().closeAllConnections() };
}
