import { isIP } from "node:net";
import { canonicalHost, destinationOf, kindOf } from "./addresses.js";
import { fitsWildcard } from "./wildcard.js";

/**
 * The kinds of address that a pattern allows. The owner of a public name can point it anywhere, so such a name allows
 * only public addresses. A name that only the site's own resolver can answer allows private ones too.
 */
type Reach = "everything" | "address" | "loopback" | "private" | "public";

export interface HostPattern {
  host: string;
  /** Absent for any port. */
  port: number | undefined;
  reach: Reach;
}

const FORM = /^(\[[\da-f:.]+\]|[\p{L}\p{N}*_-]+(?:\.[\p{L}\p{N}*_-]+)*\.?)(?::(\*|[1-9]\d{0,4}))?$/iu;
const ADDRESS_RANGE = /^\d+(\.(\d+|\*)){1,3}$/;
const LOOPBACK_NAME = /(^|\.)localhost$/;
const SITE_NAME = /^[^.*]+$|\.(internal|local|svc|lan|corp|home|home\.arpa|consul|test)$/;

export function parseHostPattern(text: string): HostPattern | undefined {
  const [, written, portText] = (text.length <= 260 && FORM.exec(text)) || [];
  if (written === undefined) return undefined;
  const port = portText === undefined || portText === "*" ? undefined : Number(portText);
  if (port !== undefined && port > 65535) return undefined;
  if (text === "*") return { host: "*", port, reach: "everything" };
  if (written.includes("*") && ADDRESS_RANGE.test(written)) return { host: written, port, reach: "address" };
  if (!URL.canParse(`http://${written}`)) return undefined;
  const host = canonicalHost(written);
  if (isIP(host)) return { host: destinationOf(host), port, reach: "address" };
  return { host, port, reach: LOOPBACK_NAME.test(host) ? "loopback" : SITE_NAME.test(host) ? "private" : "public" };
}

export function isHostPattern(text: string): boolean {
  return parseHostPattern(text) !== undefined;
}

/**
 * Whether an agent that holds `granted` may grant `pattern` to another. It must allow nothing that `granted` does not.
 */
export function hostsCover(granted: string[], pattern: string): boolean {
  const wanted = parseHostPattern(pattern);
  if (!wanted) return false;
  return granted.some((text) => {
    const held = parseHostPattern(text);
    if (!held) return false;
    if (held.reach === "everything") return true;
    if (held.port !== undefined && held.port !== wanted.port) return false;
    if (isIP(wanted.host)) return opensAddress(held, wanted.host);
    return held.reach === wanted.reach && fitsWildcard(held.host, wanted.host);
  });
}

export function opensName(pattern: HostPattern, name: string): boolean {
  return pattern.reach !== "address" && fitsWildcard(pattern.host, name);
}

/** Whether the pattern allows this address directly, whatever name resolved to it. */
export function opensAddress(pattern: HostPattern, address: string): boolean {
  if (pattern.reach === "address") return fitsWildcard(pattern.host, destinationOf(address));
  return pattern.reach === "everything" || (pattern.host === "*" && kindOf(address) === "public");
}

/** Whether a name that matches the pattern may resolve to this address. */
export function vouchesFor(pattern: HostPattern, address: string): boolean {
  const kind = kindOf(address);
  return kind === "public" || kind === pattern.reach;
}
