import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { messageOf, Refusal } from "../base/errors.js";
import { canonicalHost, destinationOf, hostAndPort, kindOf, type Target, targetOf } from "./addresses.js";
import { opensAddress, opensName, parseHostPattern, vouchesFor } from "./host-patterns.js";

export { hostsCover, isHostPattern } from "./host-patterns.js";

/** Decides which addresses Reach may contact for an agent. */
export interface AddressGuard {
  /** For saving a URL: throws a Refusal unless `hosts` allow it. A name that does not resolve now passes. */
  check(url: string, hosts: string[]): Promise<void>;
  /**
   * For connecting: the checked addresses. Connect to one of these, and never resolve the name again. Behind a proxy
   * there may be no resolver for outside names; with `proxyResolves`, a name that is granted in full then passes with
   * no address.
   */
  addresses(url: string, hosts: string[], options?: { proxyResolves: boolean }): Promise<Destination>;
}

export interface Destination extends Target {
  addresses: string[];
}

export interface AddressGuardOptions {
  /** The URLs of Reach's own stores. */
  forbidden: string[];
  resolve?: (name: string) => Promise<string[]>;
}

/** What etcd and Qdrant also listen on, when they use their usual ports. */
const SIDE_PORTS: Record<number, number[]> = { 2379: [2380], 6333: [6334, 6335] };
const METADATA_NAMES = new Set(["metadata.google.internal", "metadata.goog"]);
/**
 * When a connection can be made without the lookup, a resolver that takes longer than this is treated as having no
 * answer.
 */
const OPTIONAL_LOOKUP_MS = 2000;

export function createAddressGuard({ forbidden, resolve = resolveName }: AddressGuardOptions): AddressGuard {
  const stores = forbidden
    .flatMap((url) => targetOf(url.includes("://") ? url : `http://${url}`) ?? [])
    .flatMap(({ host, port }) => [port, ...(SIDE_PORTS[port] ?? [])].map((each) => ({ host, port: each })))
    .map((store) => ({ ...store, addresses: [] as string[] }));

  async function addressesOf(host: string): Promise<string[]> {
    return isIP(host) ? [host] : (await resolve(host)).map(canonicalHost);
  }

  async function isStore(addresses: string[], port: number): Promise<boolean> {
    for (const store of stores.filter((each) => each.port === port)) {
      // If a store's name does not resolve, its last known addresses stay protected.
      store.addresses = await addressesOf(store.host).catch(() => store.addresses);
      const places = new Set(store.addresses.map(placeOf));
      if (addresses.some((address) => places.has(placeOf(address)))) return true;
    }
    return false;
  }

  async function addresses(url: string, hosts: string[], { proxyResolves = false } = {}): Promise<Destination> {
    const target = targetOf(url);
    if (!target) throw new Refusal("invalid_request", "That is not a URL with a host, such as https://example.com/x.");
    const { host, port } = target;
    const where = hostAndPort(host, port);
    if (METADATA_NAMES.has(host)) throw closedToAll(where, "a cloud's metadata service");
    if (stores.some((store) => store.host === host && store.port === port)) throw closedToAll(where, OWN_STORE);

    const patterns = hosts.flatMap((text) => parseHostPattern(text) ?? []).filter((it) => (it.port ?? port) === port);
    const naming = isIP(host) ? [] : patterns.filter((pattern) => opensName(pattern, host));
    // A DNS lookup already tells the name's owner something, so a name that no pattern allows is not looked up.
    if (!isIP(host) && host !== "localhost" && naming.length === 0) throw notGranted(where, where);

    // A wildcard may match internal names that only the proxy can resolve, so a name that it matches must be resolved
    // and checked.
    const mayGoUnresolved = proxyResolves && naming.some((it) => it.host === host || it.reach === "everything");
    const found = mayGoUnresolved
      ? await optional(addressesOf(host))
      : await addressesOf(host).catch((error) => {
          if (!proxyResolves) throw error;
          throw new Error(
            `${messageOf(error)}. For a name that only the proxy can resolve, grant the host ${where} itself.`,
          );
        });
    if (!found) return { host, port, addresses: [] };
    if (found.some((address) => kindOf(address) === "link-local")) {
      throw closedToAll(where, "a link-local or metadata address");
    }
    if (await isStore(found, port)) throw closedToAll(where, OWN_STORE);
    const open = found.filter(
      (address) => naming.some((it) => vouchesFor(it, address)) || patterns.some((it) => opensAddress(it, address)),
    );
    if (open.length > 0) return { host, port, addresses: open };
    const first = found[0];
    if (first === undefined) throw new Error(`${host} has no address`);
    if (naming.length === 0) throw notGranted(where, where);
    throw notGranted(`the ${kindOf(first)} address to which ${host} resolves`, hostAndPort(first, port));
  }

  function check(url: string, hosts: string[]): Promise<void> {
    return new Promise((pass, refuse) => {
      // If the resolver is slow, the URL passes. That is safe because every connection is checked again.
      const timer = setTimeout(pass, OPTIONAL_LOOKUP_MS);
      addresses(url, hosts)
        .then(
          () => pass(),
          (error) => (error instanceof Refusal ? refuse(error) : pass()),
        )
        .finally(() => clearTimeout(timer));
    });
  }

  return { check, addresses };
}

function optional(lookup: Promise<string[]>): Promise<string[] | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, OPTIONAL_LOOKUP_MS, undefined);
    lookup.then(resolve, () => resolve(undefined)).finally(() => clearTimeout(timer));
  });
}

async function resolveName(name: string): Promise<string[]> {
  return (await lookup(name, { all: true })).map(({ address }) => address);
}

/** A store on this machine may listen on any of its addresses, so they all count as one place. */
function placeOf(address: string): string {
  const destination = destinationOf(address);
  const isOwn = Object.values(networkInterfaces()).some((own) => own?.some((it) => it.address === destination));
  return isOwn || kindOf(address) === "loopback" ? "this machine" : destination;
}

const OWN_STORE = "one of Reach's own stores";

function closedToAll(where: string, what: string): Refusal {
  return new Refusal("permission_denied", `${where} leads to ${what}, which nobody may have Reach contact.`);
}

function notGranted(what: string, host: string): Refusal {
  return new Refusal(
    "permission_denied",
    `This agent may not have Reach contact ${what}. To grant it, add it to \`hosts\` in the policy, or run: reach token create --host ${host} --agent AGENT`,
    { metadata: { host } },
  );
}
