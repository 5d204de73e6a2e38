import { readFileSync } from "node:fs";
import tls, { type SecureContext } from "node:tls";

/** Trusts the PEM certificates in `ca` besides all that Node trusts. Gives nothing where Node's default will do. */
export function trustAlso(ca: string | undefined): SecureContext | undefined {
  // Naming any authority replaces Node's own list, so that list is named too.
  return ca ? tls.createSecureContext({ ca: [...defaultAuthorities(), ca] }) : undefined;
}

function defaultAuthorities(): string[] {
  // Since Node 22.15. It also knows of --use-system-ca.
  const { getCACertificates } = tls as { getCACertificates?: () => string[] };
  if (getCACertificates) return getCACertificates();
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  try {
    return [...tls.rootCertificates, ...(extra ? [readFileSync(extra, "utf8")] : [])];
  } catch {
    // Node has warned of that file as it started, and goes on without it.
    return [...tls.rootCertificates];
  }
}
