import { NO_SECRET, type Secret } from "../secret.js";

export const MOST_REDIRECTS = 3;

/**
 * Where a redirect of the handshake may take a session: within the origin, and with a credential only to the declared
 * path or below it, since a credential is granted by the start of a URL.
 */
export function redirectTarget(declared: string, current: URL, location: string, secret: Secret): URL | undefined {
  if (!URL.canParse(location, current.href)) return undefined;
  const named = new URL(location, current);
  const own = folderOf(new URL(declared));
  // A server behind a proxy that ends TLS names its own scheme and port when it only adds or drops a slash.
  const isSameServer =
    named.origin === current.origin || (named.hostname === current.hostname && folderOf(named) === own);
  if (!isSameServer || (secret !== NO_SECRET && !folderOf(named).startsWith(own))) return undefined;
  const target = new URL(current);
  target.pathname = named.pathname;
  if (named.search) target.search = named.search;
  return target;
}

function folderOf({ pathname }: URL): string {
  return pathname.endsWith("/") ? pathname : `${pathname}/`;
}
