import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";

/**
 * Sends each request to the next of `targets`, which may be filled later, so that no flow stays on one replica.
 * Given a certificate, it ends TLS as an ingress does.
 */
export async function startBalancer(
  targets: string[],
  tls?: { cert_file: string; key_file: string },
): Promise<{ url: string; close(): void }> {
  let turn = 0;
  const server = tls
    ? createTlsServer({ cert: readFileSync(tls.cert_file), key: readFileSync(tls.key_file) })
    : createServer();
  server.keepAliveTimeout = 600_000;
  server.on("request", (incoming, response) => {
    const { method, headers, url } = incoming;
    const outgoing = request(targets[turn++ % targets.length] + url, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode as number, answer.headers)),
    );
    response.on("close", () => response.writableFinished || outgoing.destroy());
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, close: () => server.close().closeAllConnections() };
}
