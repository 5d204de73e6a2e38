import type { Socket } from "node:net";
import { Agent, buildConnector } from "undici";
import { bareHost, readProxies } from "./proxies.js";
import { trustAlso } from "./trust.js";
import { openTunnel } from "./tunnel.js";

/**
 * For URLs that the operator or a command's user gave: it follows the proxy variables and has no address guard.
 * `ca` holds PEM certificates to trust besides the usual ones.
 */
export function createDispatcher({ ca, ...options }: Agent.Options & { ca?: string } = {}): Agent {
  const proxyFor = readProxies(process.env);
  const secureContext = trustAlso(ca);
  const connector = buildConnector({ secureContext });

  async function open(request: buildConnector.Options): Promise<Socket> {
    const secure = request.protocol === "https:";
    const target = { host: bareHost(request.hostname), port: Number(request.port || (secure ? 443 : 80)), secure };
    const proxy = proxyFor(target);
    return connectWith(connector, request, proxy && (await openTunnel({ proxy, ...target, secureContext })));
  }

  return new Agent({ ...options, connect: asConnector(open) });
}

/** A socket that is ready for HTTP. In a `tunnel`, only the TLS handshake is left to do, if any. */
export function connectWith(
  connector: buildConnector.connector,
  request: buildConnector.Options,
  tunnel?: Socket,
): Promise<Socket> {
  if (tunnel && request.protocol !== "https:") return Promise.resolve(tunnel);
  return new Promise((resolve, reject) => {
    connector({ ...request, httpSocket: tunnel }, (error, socket) => (error ? reject(error) : resolve(socket)));
  });
}

export function asConnector(open: (request: buildConnector.Options) => Promise<Socket>): buildConnector.connector {
  return (request, done) =>
    void open(request).then(
      (socket) => done(null, socket),
      (error) => done(error, null),
    );
}
