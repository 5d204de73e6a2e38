import { BlockList, isIP } from "node:net";
import { unescape as unescapeText } from "node:querystring";
import { domainToASCII } from "node:url";
import { UserError } from "../errors.js";

/** A forward proxy that opens tunnels with CONNECT. */
export interface ForwardProxy {
  host: string;
  port: number;
  /** Whether the connection to the proxy itself uses TLS. */
  secure: boolean;
  /** For messages; it holds no password. */
  origin: string;
  authorization: string | undefined;
}

export interface Target {
  /** A lower-case name, or an address without brackets. */
  host: string;
  port: number;
  secure: boolean;
}

/** Gives nothing for a direct connection. Throws a UserError if the variable that applies names no usable proxy. */
export type ProxyChooser = (target: Target) => ForwardProxy | undefined;

/** The entry of NO_PROXY that sends this machine's own addresses to the proxy too, as Chromium spells it. */
const PROXY_LOOPBACK = "<-loopback>";
const LOOPBACK = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", "::"];

/** Follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY. The lower-case spelling of each comes first. */
export function readProxies(env: NodeJS.ProcessEnv): ProxyChooser {
  const entries = (env.no_proxy || env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  const exceptions = [...entries, ...(entries.includes(PROXY_LOOPBACK) ? [] : LOOPBACK)].filter(Boolean).map(matcherOf);
  const plainVariable = ["http_proxy", "HTTP_PROXY"].find((name) => env[name]?.trim());
  const secureVariable = ["https_proxy", "HTTPS_PROXY"].find((name) => env[name]?.trim()) ?? plainVariable;
  return (target) => {
    const variable = target.secure ? secureVariable : plainVariable;
    if (!variable || exceptions.some((matches) => matches(target))) return undefined;
    return parseProxy(variable, env[variable]?.trim() ?? "");
  };
}

function parseProxy(variable: string, text: string): ForwardProxy {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== "/" || url.search || url.hash) {
    // The value is left out, since it may hold a password.
    throw new UserError(
      `${variable} must be an http or https URL such as http://proxy:3128, with any password percent-encoded`,
    );
  }
  const secure = url.protocol === "https:";
  const login = url.username && `${unescapeText(url.username)}:${unescapeText(url.password)}`;
  return {
    host: bareHost(url.hostname),
    port: Number(url.port || (secure ? 443 : 80)),
    secure,
    origin: url.origin,
    authorization: login ? `Basic ${Buffer.from(login).toString("base64")}` : undefined,
  };
}

/** An entry is `*`, a name that stands for its subdomains too, an address or a range, with a port or without. */
function matcherOf(entry: string): (target: Target) => boolean {
  const [, written = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  const matchesHost = hostMatcherOf(bareHost(written));
  return (target) => (port === undefined || Number(port) === target.port) && matchesHost(target.host);
}

function hostMatcherOf(pattern: string): (host: string) => boolean {
  if (pattern === "*") return () => true;
  const [, address = "", bits] = /^([^/]*)(?:\/(\d+))?$/.exec(pattern) ?? [];
  if (!isIP(address)) {
    const name = domainToASCII(pattern.replace(/^\*?\./, ""));
    return (host) => name !== "" && !isIP(host) && (host === name || host.endsWith(`.${name}`));
  }
  const width = isIP(address) === 6 ? 128 : 32;
  const range = new BlockList();
  range.addSubnet(address, Math.min(Number(bits ?? width), width), familyOf(address));
  return (host) => isIP(host) !== 0 && range.check(host, familyOf(host));
}

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** A URL's host without its brackets or final dot. */
export function bareHost(host: string): string {
  return host.replace(/^\[|\]$|\.$/g, "");
}
