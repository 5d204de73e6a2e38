import { UserError } from "../../../base/errors.js";

// Neither the URL class nor the driver reads a list of hosts, and the driver gives `sslmode` other meanings than psql.

export interface PostgresUrl {
  /** In the order in which they are tried. A host that starts with a slash is the folder of a socket. */
  servers: { host: string; port: number }[];
  /** By libpq's names, from the URL or else from libpq's variables. */
  settings: Partial<Record<Setting, string>>;
}

const WHOLE = /^\d+$/;
const ANY = /(?:)/;

/** Each setting with the values that can be honoured, and the variable that stands in for it. */
const SETTINGS = {
  host: [ANY, "PGHOST"],
  port: [/^[\d,]*$/, "PGPORT"],
  dbname: [ANY, "PGDATABASE"],
  user: [ANY, "PGUSER"],
  password: [ANY, "PGPASSWORD"],
  options: [ANY, "PGOPTIONS"],
  application_name: [ANY, "PGAPPNAME"],
  fallback_application_name: [ANY],
  connect_timeout: [WHOLE, "PGCONNECT_TIMEOUT"],
  target_session_attrs: [/^(any|read-write|primary)$/, "PGTARGETSESSIONATTRS"],
  sslmode: [/^(disable|allow|prefer|require|verify-ca|verify-full)$/, "PGSSLMODE"],
  sslrootcert: [ANY, "PGSSLROOTCERT"],
  sslcert: [ANY, "PGSSLCERT"],
  sslkey: [ANY, "PGSSLKEY"],
  sslpassword: [ANY],
  sslcrl: [ANY, "PGSSLCRL"],
  sslnegotiation: [/^(postgres|direct)$/],
  ssl_min_protocol_version: [/^TLSv1\.[23]$/],
  channel_binding: [/^(disable|prefer|require)$/, "PGCHANNELBINDING"],
  keepalives: [/^[01]$/],
  keepalives_idle: [WHOLE],
  // These change nothing here: only the primary is used, and Reach's own timeouts find a dead connection sooner.
  keepalives_interval: [WHOLE],
  keepalives_count: [WHOLE],
  tcp_user_timeout: [WHOLE],
  load_balance_hosts: [/^(disable|random)$/],
  gssencmode: [/^(disable|prefer)$/],
  client_encoding: [/^utf-?8$/i],
} satisfies Record<string, [values: RegExp, variable?: string]>;

type Setting = keyof typeof SETTINGS;

const PARTS = /^postgres(?:ql)?:\/\/(?:([^/]*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s;
const SERVER = /^(?:\[([^\]]+)\]|([^:[\]]*))(?::(\d*))?$/;

/** Reads a URL as psql does. No message repeats a part of it that could be a password. */
export function parsePostgresUrl(url: string, env: NodeJS.ProcessEnv = process.env): PostgresUrl {
  const [whole, userinfo = "", authority = "", path = "", query = ""] = PARTS.exec(url) ?? [];
  if (!whole) throw new UserError("The PostgreSQL URL must start with postgres://.");
  const [user = "", ...password] = userinfo.split(":");
  const listed = authority.split(",").map((server) => {
    const [found, bracketed, name = "", port = ""] = SERVER.exec(server) ?? [];
    if (found !== undefined) return { host: decode(bracketed ?? name), port };
    throw new UserError(
      "The PostgreSQL URL has a host or port that cannot be read. Put an IPv6 address in brackets, and write a / in a password as %2F.",
    );
  });
  const given = new Map([
    ["user", decode(user)],
    ["password", decode(password.join(":"))],
    ["dbname", decode(path)],
    ["host", listed.map(({ host }) => host).join()],
    ["port", listed.some(({ port }) => port) ? listed.map(({ port }) => port).join() : ""],
  ]);
  for (const pair of query.split("&").filter(Boolean)) {
    const [name = "", ...rest] = pair.split("=");
    const value = decode(rest.join("="));
    if (name === "ssl" && value === "true") given.set("sslmode", "require");
    else if (Object.hasOwn(SETTINGS, name)) given.set(name, value);
    else {
      const named = /^\w+$/.test(name) && rest.length > 0 ? `the parameter ${name}` : "a parameter";
      throw new UserError(`The PostgreSQL URL has ${named}, which Reach does not support.`);
    }
  }

  const settings: PostgresUrl["settings"] = {};
  for (const [name, [values, variable = ""]] of Object.entries(SETTINGS)) {
    const value = given.get(name) || env[variable];
    if (!value) continue;
    if (!values.test(value)) {
      const why = name === "target_session_attrs" ? ", since the Ledger must be on the primary" : "";
      throw new UserError(`The PostgreSQL URL has ${name}=${value}, which Reach does not support${why}.`);
    }
    settings[name as Setting] = value;
  }
  const [hosts, ports] = [(settings.host ?? "").split(","), (settings.port ?? "").split(",")];
  if (ports.length > 1 && ports.length !== hosts.length)
    throw new UserError(`The PostgreSQL URL has ${hosts.length} hosts but ${ports.length} ports.`);
  const servers = hosts.map((host, at) => ({
    host: host || "localhost",
    port: Number((ports[at] ?? ports[0]) || 5432),
  }));
  if (servers.some(({ port }) => port < 1 || port > 65_535))
    throw new UserError("The PostgreSQL URL has a port that is not between 1 and 65535.");
  return { servers, settings };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new UserError("The PostgreSQL URL has a % that starts no escape. Write a % as %25.");
  }
}

export function describeServer({ host, port }: PostgresUrl["servers"][number]): string {
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
