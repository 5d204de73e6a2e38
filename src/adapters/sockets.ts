import { isIP, type LookupFunction, type Socket } from "node:net";
import { buildConnector } from "undici";
import { connectWith } from "../base/outbound/dispatcher.js";
import { bareHost } from "../base/outbound/proxies.js";
import { openTunnel } from "../base/outbound/tunnel.js";
import { findRoute, type Network } from "./network.js";

/** Opens sockets for HTTP/1.1 or WebSocket to the origin of `url`, and asks the guard again for each. */
export function createSocketOpener(network: Network, url: string, hosts: string[]): () => Promise<Socket> {
  const { secureContext } = network;
  const { host, hostname } = new URL(url);
  let checked: string[] = [];
  const connector = buildConnector({ secureContext, autoSelectFamily: true, lookup: answerWith(() => checked) });

  return async () => {
    const { port, secure, proxy, destinations } = await findRoute(network, url, hosts);
    const request = { host, hostname: bareHost(hostname), port: String(port), protocol: secure ? "https:" : "http:" };
    if (!proxy) {
      checked = destinations;
      return connectWith(connector, request);
    }
    const failures: unknown[] = [];
    for (const destination of destinations) {
      const tunnel = await openTunnel({ proxy, host: destination, port, secureContext }).catch(
        (error) => void failures.push(error),
      );
      if (tunnel) return connectWith(connector, request, tunnel);
    }
    throw failures[0];
  };
}

/** A lookup under which a name leads only to addresses that the guard has checked. */
function answerWith(checked: () => string[]): LookupFunction {
  return (_name, _options, done) => {
    const all = checked().map((address) => ({ address, family: isIP(address) }));
    process.nextTick(done, null, all);
  };
}
