import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { connect, type SecureContext } from "node:tls";
import { CallCredentials, ChannelCredentials, type experimental } from "@grpc/grpc-js";
import { openTunnel, type TunnelRequest } from "./tunnel.js";

const HANDSHAKE_MS = 10_000;

export interface Handshakes {
  /** For a channel whose target is a proxy. */
  tunnel?: TunnelRequest;
  /** `host` is the name or address that the certificate must hold. */
  tls?: { host: string; secureContext: SecureContext | undefined };
}

/**
 * Prepares a gRPC channel's sockets. The library's own TLS sends an address as the server's name, which Node 26
 * refuses. Its own support for proxies reads other variables, and does not say why a proxy refused.
 */
export class HandshakeCredentials extends ChannelCredentials {
  /** Why the last handshake failed. */
  failure: Error | undefined;

  constructor(private readonly handshakes: Handshakes) {
    super();
  }

  _isSecure(): boolean {
    return this.handshakes.tls !== undefined;
  }

  _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  _createSecureConnector(): experimental.SecureConnector {
    return {
      connect: (socket) =>
        this.prepare(socket).then(
          (ready) => ({ socket: ready, secure: this._isSecure() }),
          (error) => {
            this.failure = error;
            throw error;
          },
        ),
      waitForReady: async () => {},
      getCallCredentials: () => CallCredentials.createEmpty(),
      destroy() {},
    };
  }

  private async prepare(tcp: Socket): Promise<Socket> {
    const { tunnel, tls } = this.handshakes;
    const socket = tunnel ? await openTunnel(tunnel, tcp) : tcp;
    if (!tls) return socket;
    const secured = connect({
      ...tls,
      socket,
      servername: isIP(tls.host) ? undefined : tls.host,
      ALPNProtocols: ["h2"],
    });
    // Until the channel listens, an error on the socket would end the process.
    secured.on("error", () => {});
    const timer = setTimeout(() => secured.destroy(new Error("the TLS handshake timed out")), HANDSHAKE_MS).unref();
    await once(secured, "secureConnect").finally(() => clearTimeout(timer));
    return secured;
  }
}
