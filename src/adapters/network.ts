import type { SecureContext } from "node:tls";
import { type ForwardProxy, type ProxyChooser, readProxies } from "../base/outbound/proxies.js";
import { trustAlso } from "../base/outbound/trust.js";
import type { AddressGuard } from "./address-guard.js";
import { kindOf, targetOf } from "./addresses.js";

/**
 * How adapters connect to other hosts: through the address guard and the site's proxy, trusting the usual certificate
 * authorities and the site's own.
 */
export interface Network {
  guard: AddressGuard;
  proxyFor: ProxyChooser;
  secureContext: SecureContext | undefined;
}

/** The way to a URL, as the guard has allowed it. */
export interface Route {
  host: string;
  port: number;
  secure: boolean;
  proxy: ForwardProxy | undefined;
  /** What to connect to, or to ask the proxy for, in order. Without a proxy these are always addresses. */
  destinations: string[];
}

export function createNetwork({ guard, ca }: { guard: AddressGuard; ca?: string }): Network {
  return { guard, proxyFor: readProxies(process.env), secureContext: trustAlso(ca) };
}

/**
 * Reach asks a proxy to connect to the checked address, so that the proxy's own resolver cannot lead elsewhere. With
 * TLS it asks for the name, because proxies filter by name and the certificate keeps the request from reaching any
 * other host.
 */
export async function findRoute({ guard, proxyFor }: Network, url: string, hosts: string[]): Promise<Route> {
  const secure = /^(https|wss|grpcs):/i.test(url);
  const target = targetOf(url);
  const chosen = target && proxyFor({ ...target, secure });
  const { host, port, addresses } = await guard.addresses(url, hosts, {
    proxyResolves: secure && chosen !== undefined,
  });
  // On the proxy, a loopback address would mean the proxy's machine, which is not what was granted.
  const isHere = addresses.some((it) => kindOf(it) === "loopback" && !proxyFor({ host: it, port, secure }));
  const proxy = isHere ? undefined : chosen;
  return { host, port, secure, proxy, destinations: proxy && secure ? [host] : addresses };
}

/** Connections are shared only among offers with the same `hosts`, under which they were checked. */
export function connectionKey(url: string, hosts: string[]): string {
  return `${hosts.join(",")} ${url}`;
}
