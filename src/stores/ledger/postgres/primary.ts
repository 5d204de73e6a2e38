import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { messageOf, UserError } from "../../../base/errors.js";
import { describeServer, type PostgresUrl, parsePostgresUrl } from "./url.js";

const NUMBER_TYPES = new Set<number>([pg.types.builtins.INT8, pg.types.builtins.NUMERIC]);

type Settings = PostgresUrl["settings"];

/** A client that is connected to the primary, and the settings that make more of them. */
export interface Primary {
  client: pg.Client;
  config: pg.ClientConfig;
}

/** Tries the URL's hosts in turn. If none is the primary, the error says what each answered, and has the last as its cause. */
export async function connectToPrimary(url: string): Promise<Primary> {
  const { servers, settings } = parsePostgresUrl(url);
  const answers: string[] = [];
  let cause: unknown;
  for (const server of servers) {
    try {
      return await connectToServer(server, settings);
    } catch (error) {
      if (error instanceof UserError) throw error;
      cause = error;
      // A refused connection to a name with two addresses has only a code.
      answers.push(`${describeServer(server)}: ${messageOf(error) || (error as { code?: string }).code}`);
    }
  }
  throw new Error(answers.join("; "), { cause });
}

async function connectToServer(server: PostgresUrl["servers"][number], settings: Settings): Promise<Primary> {
  const ways = server.host.startsWith("/") ? [false as const] : tlsWays(settings, server.host);
  let failure: unknown;
  for (const ssl of ways) {
    const config = { ...commonConfig(settings), ...server, ssl };
    const client = new BindingClient(config).on("error", () => {});
    try {
      await client.connect();
      const [{ standby, readOnly }] = (
        await client.query(
          `select pg_is_in_recovery() as standby, current_setting('transaction_read_only') as "readOnly"`,
        )
      ).rows;
      if (!standby && (readOnly === "off" || settings.target_session_attrs !== "read-write")) return { client, config };
      failure = new Error(standby ? "it is a standby, and the Ledger needs the primary" : "it is read-only");
    } catch (error) {
      // What the server said of the user or the database tells more than that the other way was refused too.
      if (!(failure instanceof pg.DatabaseError)) failure = client.refusal ?? error;
    }
    client.end().catch(() => {});
    const { code = "", message } = failure as pg.DatabaseError;
    if (code !== "28000" && !/SSL|TLS|certificate/i.test(code + message)) break;
  }
  throw failure;
}

/** The driver binds the channel where it can. This makes it refuse any other way of signing in, when that is required. */
export class BindingClient extends pg.Client {
  refusal: Error | undefined;

  constructor(config: pg.ClientConfig & { requireBinding?: boolean }) {
    super(config);
    if (!config.requireBinding) return;
    const refuse = (): void => {
      this.refusal = new Error("channel_binding=require, but the server did not bind the channel");
      this.connection.stream.destroy(this.refusal);
    };
    let bound = false;
    this.connection.on("authenticationCleartextPassword", refuse).on("authenticationMD5Password", refuse);
    this.connection.on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) => {
      if (!config.ssl || !mechanisms.includes("SCRAM-SHA-256-PLUS")) refuse();
    });
    this.connection.on("authenticationSASLFinal", () => {
      bound = true;
    });
    this.connection.on("authenticationOk", () => bound || refuse());
  }
}

function commonConfig(settings: Settings): pg.ClientConfig {
  return {
    user: settings.user,
    password: settings.password,
    database: settings.dbname,
    options: settings.options,
    application_name: settings.application_name ?? settings.fallback_application_name ?? "agent-reach",
    connectionTimeoutMillis: 1000 * (Number(settings.connect_timeout) || 5),
    query_timeout: 10_000,
    keepAlive: settings.keepalives !== "0",
    keepAliveInitialDelayMillis: 1000 * (Number(settings.keepalives_idle) || 10),
    enableChannelBinding: settings.channel_binding !== "disable",
    requireBinding: settings.channel_binding === "require",
    sslnegotiation: settings.sslnegotiation,
    types: { getTypeParser: (id: number) => (NUMBER_TYPES.has(id) ? Number : pg.types.getTypeParser(id)) },
  } as pg.ClientConfig;
}

/** With and without TLS, in the order in which `sslmode` tries them. */
function tlsWays(settings: Settings, host: string): (ConnectionOptions | false)[] {
  const system = settings.sslrootcert === "system";
  const mode = settings.sslmode ?? (system ? "verify-full" : "prefer");
  if (mode === "disable") return [false];
  const ca = system ? undefined : readTlsFile("sslrootcert", settings, "root.crt");
  const verifies = mode.startsWith("verify") || system;
  const tls: ConnectionOptions = {
    host,
    ca,
    cert: readTlsFile("sslcert", settings, "postgresql.crt"),
    key: readTlsFile("sslkey", settings, "postgresql.key"),
    crl: readTlsFile("sslcrl", settings, "root.crl"),
    passphrase: settings.sslpassword,
    minVersion: settings.ssl_min_protocol_version as ConnectionOptions["minVersion"],
    rejectUnauthorized: verifies || ca !== undefined,
    // Anyone can get a certificate from a public authority, so under those the name is always checked.
    ...(ca && mode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
  return mode === "allow" ? [false, tls] : mode === "prefer" ? [tls, false] : [tls];
}

function readTlsFile(name: keyof Settings, settings: Settings, usual: string): Buffer | undefined {
  const file = settings[name] ?? join(homedir(), ".postgresql", usual);
  if (!settings[name] && !existsSync(file)) return undefined;
  try {
    return readFileSync(file);
  } catch (cause) {
    throw new UserError(`the file of ${name} cannot be read: ${messageOf(cause)}`, { cause });
  }
}
