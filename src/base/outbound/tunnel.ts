import { request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls, type SecureContext } from "node:tls";
import { messageOf } from "../errors.js";
import type { ForwardProxy } from "./proxies.js";

const TIMEOUT_MS = 10_000;

export interface TunnelRequest {
  proxy: ForwardProxy;
  /** The name or address that the proxy is to connect to. */
  host: string;
  port: number;
  /** For a proxy that is itself reached over TLS. */
  secureContext: SecureContext | undefined;
}

/**
 * Asks the proxy for a tunnel, over `toProxy` if that connection is made already. Plain HTTP is tunnelled too: a
 * proxy that read the request could repeat it, and its errors could not be told from the provider's.
 */
export function openTunnel({ proxy, host, port, secureContext }: TunnelRequest, toProxy?: Socket): Promise<Socket> {
  const authority = isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;
  const tcp = toProxy ?? connect({ host: proxy.host, port: proxy.port });
  tcp.setNoDelay(true).setKeepAlive(true, 60_000);
  const servername = isIP(proxy.host) ? undefined : proxy.host;
  const socket = proxy.secure ? connectTls({ socket: tcp, host: proxy.host, servername, secureContext }) : tcp;
  const login = proxy.authorization && { "proxy-authorization": proxy.authorization };
  const headers = { host: authority, connection: "keep-alive", ...login };

  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => fail(`it did not answer within ${TIMEOUT_MS / 1000} s`), TIMEOUT_MS).unref();
    function fail(why: string): void {
      clearTimeout(timer);
      socket.destroy();
      reject(new Error(`the proxy ${proxy.origin} opened no tunnel to ${authority}: ${why}`));
    }
    request({ method: "CONNECT", path: authority, headers, createConnection: () => socket })
      .on("error", (error: NodeJS.ErrnoException) => fail(messageOf(error) || String(error.code)))
      .on("connect", ({ statusCode = 0 }, _socket, head) => {
        // Until its new owner listens, an error on the socket would end the process.
        socket.on("error", () => {});
        if (statusCode < 200 || statusCode > 299) return fail(`it answered ${statusCode}${adviceFor(statusCode)}`);
        clearTimeout(timer);
        if (head.length > 0) socket.unshift(head);
        resolve(socket);
      })
      .end();
  });
}

function adviceFor(status: number): string {
  if (status === 401 || status === 407) return "; check the user and password in the proxy's URL";
  return status === 403 ? "; allow that host and port there, or list the host in NO_PROXY" : "";
}
