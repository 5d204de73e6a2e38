import { BlockList, isIP } from "node:net";

export type AddressKind = "link-local" | "loopback" | "private" | "public";

const family = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");

function ranges(...subnets: string[]): BlockList {
  const list = new BlockList();
  for (const subnet of subnets) {
    const [address = "", bits] = subnet.split("/");
    list.addSubnet(address, Number(bits), family(address));
  }
  return list;
}

// Clouds that keep their metadata service outside the link-local ranges are counted with them.
const METADATA = ["100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128"];
const LINK_LOCAL = ranges("169.254.0.0/16", "fe80::/10", ...METADATA);
const LOOPBACK = ranges("127.0.0.0/8", "0.0.0.0/8", "::/127");
const PRIVATE = ranges(
  ...["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "224.0.0.0/3"],
  ...["fc00::/7", "fec0::/10", "ff00::/8", "64:ff9b:1::/48", "2001::/32"],
);

/** The IPv6 forms that lead to an IPv4 address: mapped, translated, compatible, NAT64 and 6to4. */
const CARRIES_IPV4 = /^(?:(?:::ffff:(?:0:)?|::|64:ff9b::)(\w+):(\w+)$|2002:(\w+):(\w*):)/;

/** One spelling for a name or an address: lower case, punycode, no brackets, zone or final dot. */
export function canonicalHost(host: string): string {
  const bare = host.replace(/^\[|\]$/g, "");
  const { hostname } = new URL(`http://${bare.includes(":") ? `[${bare.replace(/%.*/, "")}]` : bare}`);
  return hostname.replace(/^\[|\]$|\.$/g, "");
}

/** The address at which a connection to a canonical `address` ends up. */
export function destinationOf(address: string): string {
  const match = CARRIES_IPV4.exec(address);
  if (!match) return address;
  return [match[1] ?? match[3], match[2] ?? match[4]]
    .map((half) => Number.parseInt(half || "0", 16))
    .flatMap((half) => [half >> 8, half & 255])
    .join(".");
}

export function kindOf(address: string): AddressKind {
  const destination = destinationOf(address);
  const within = (list: BlockList): boolean => list.check(destination, family(destination));
  if (within(LINK_LOCAL)) return "link-local";
  if (within(LOOPBACK)) return "loopback";
  return within(PRIVATE) ? "private" : "public";
}

export function hostAndPort(host: string, port: number): string {
  return isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`;
}

export interface Target {
  host: string;
  port: number;
}

const DEFAULT_PORTS: Record<string, number> = {
  "http:": 80,
  "ws:": 80,
  "grpc:": 80,
  "https:": 443,
  "wss:": 443,
  "grpcs:": 443,
  "postgres:": 5432,
  "postgresql:": 5432,
};

export function targetOf(text: string): Target | undefined {
  if (!URL.canParse(text)) return undefined;
  const url = new URL(text);
  const port = url.port ? Number(url.port) : DEFAULT_PORTS[url.protocol];
  if (!port || !URL.canParse(`http://${url.hostname}`)) return undefined;
  return { host: canonicalHost(url.hostname), port };
}
