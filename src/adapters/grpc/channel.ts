import { isIP } from "node:net";
import { Client, connectivityState } from "@grpc/grpc-js";
import { HandshakeCredentials } from "../../base/outbound/grpc-credentials.js";
import { hostAndPort } from "../addresses.js";
import { findRoute, type Network } from "../network.js";

const CONNECT_MS = 10_000;

/**
 * Gives a client that is connected by a route that the guard allowed. If this fails, the call was certainly not sent.
 */
export async function connect(network: Network, url: string, hosts: string[], maxBytes: number): Promise<Client> {
  const { secureContext } = network;
  const { host, port, secure, proxy, destinations } = await findRoute(network, url, hosts);
  let failure: Error | undefined;
  for (const destination of destinations) {
    const security = new HandshakeCredentials({
      tunnel: proxy && { proxy, host: destination, port, secureContext },
      tls: secure ? { host, secureContext } : undefined,
    });
    const target = proxy
      ? `dns:${hostAndPort(proxy.host, proxy.port)}`
      : `ipv${isIP(destination)}:${hostAndPort(destination, port)}`;
    const client = new Client(target, security, {
      "grpc.default_authority": hostAndPort(host, port),
      // With no service config, the library repeats only a stream that was refused unread.
      "grpc.service_config_disable_resolution": 1,
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.max_receive_message_length": maxBytes,
    });
    if (await becomesReady(client)) return client;
    client.close();
    failure ??= security.failure;
  }
  const way = `${hostAndPort(host, port)}${proxy ? ` through the proxy ${proxy.origin}` : ""}`;
  if (failure) throw new Error(`no gRPC connection to ${hostAndPort(host, port)}: ${failure.message}`);
  const hint = secure ? "" : ", and that it needs no TLS (grpcs://)";
  throw new Error(`no gRPC connection to ${way}. Check that it is running${hint}.`);
}

export function isReady(client: Client): boolean {
  return client.getChannel().getConnectivityState(false) === connectivityState.READY;
}

async function becomesReady(client: Client): Promise<boolean> {
  const channel = client.getChannel();
  const deadline = Date.now() + CONNECT_MS;
  for (;;) {
    const state = channel.getConnectivityState(true);
    if (state === connectivityState.READY) return true;
    if (state === connectivityState.TRANSIENT_FAILURE) return false;
    if (await new Promise((resolve) => channel.watchConnectivityState(state, deadline, resolve))) return false;
  }
}
