import { isIP, type LookupFunction } from "node:net";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import type { AddressGuard } from "./address-guard.js";

/** How adapters get out: through the guard, trusting the usual authorities and the site's own. */
export interface Network {
  guard: AddressGuard;
  secureContext: SecureContext | undefined;
}

export function createNetwork({ guard, ca }: { guard: AddressGuard; ca?: string }): Network {
  return { guard, secureContext: ca ? createSecureContext({ ca: [...rootCertificates, ca] }) : undefined };
}

/** Socket options under which a name leads only to addresses that the guard has checked. */
export function pinnedTo(checked: () => string[]): { lookup: LookupFunction; autoSelectFamily: true } {
  return {
    autoSelectFamily: true,
    lookup(_name, _options, done) {
      const all = checked().map((address) => ({ address, family: isIP(address) }));
      process.nextTick(done, null, all);
    },
  };
}

/** Connections are shared only among offers with the same `hosts`, under which they were checked. */
export function connectionKey(url: string, hosts: string[]): string {
  return `${hosts.join(",")} ${url}`;
}
