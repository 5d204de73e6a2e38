import { isIP } from "node:net";
import { createSecureContext } from "node:tls";
import { Client, connectivityState, credentials } from "@grpc/grpc-js";
import { hostAndPort } from "../addresses.js";
import type { Network } from "../network.js";

const CONNECT_MS = 10_000;

/** A client that is connected, to an address that the guard checked. Failing here, a call provably never left. */
export async function connect(network: Network, url: string, hosts: string[], maxBytes: number): Promise<Client> {
  const { host, port, addresses } = await network.guard.addresses(url, hosts);
  const isSecure = /^(https|grpcs):/i.test(url);
  const security = isSecure
    ? credentials.createFromSecureContext(network.secureContext ?? createSecureContext())
    : credentials.createInsecure();
  for (const address of addresses) {
    // An address as the target brings no service config, so the library repeats only a stream that was refused unread.
    const client = new Client(`ipv${isIP(address)}:${hostAndPort(address, port)}`, security, {
      "grpc.default_authority": hostAndPort(host, port),
      ...(isSecure && !isIP(host) && { "grpc.ssl_target_name_override": host }),
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.max_receive_message_length": maxBytes,
    });
    if (await becomesReady(client)) return client;
    client.close();
  }
  const hint = isSecure ? "its certificate is trusted" : "it needs no TLS (grpcs://)";
  throw new Error(`no gRPC connection to ${hostAndPort(host, port)}. Check that it is running, and that ${hint}.`);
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
