import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { messageOf, UserError } from "../../../base/errors.js";
import { describeServer, type PostgresUrl, parsePostgresUrl } from "./url.js";

const NUMBER_TYPES = new Set<number>([pg.types.builtins.INT8, pg.types.builtins.NUMERIC]);

type Settings = PostgresUrl["settings"];

/** How long the other hosts may take to answer once a primary has, so that a silent standby holds up little. */
const WAIT_FOR_OTHERS_MS = 1000;

/** Servers that were copied from one another have the same `system`, and each promotion raises the `timeline`. */
export interface Lineage {
  system: string;
  timeline: number;
}

interface Connected {
  client: pg.Client;
  config: pg.ClientConfig;
  /** Absent where the service does not tell it. */
  lineage: Lineage | undefined;
}

/** A client that is connected to the primary, and the settings that make more of them. */
export interface Primary extends Connected {
  /** The hosts that take writes too, though a promoted standby has replaced them. */
  replaced: string[];
}

/**
 * Gives the first of the URL's hosts that is a primary, unless another of them, or the one `known` from before, was
 * promoted in its place: an old primary that starts again takes writes, but lacks the newer calls and would repeat them.
 * If there is none, the error says what each host answered, and has the last answer as its cause.
 */
export async function connectToPrimary(url: string, known?: Lineage): Promise<Primary> {
  const { servers, settings } = parsePostgresUrl(url);
  const tries = servers.map((server) => connectToServer(server, settings));
  const results = await settleSoon(tries);
  const lineages = [known, ...results.map((result) => ("client" in result ? result.lineage : undefined))];
  const isReplaced = ({ lineage }: Connected): boolean =>
    lineages.some((other) => other && other.system === lineage?.system && other.timeline > lineage.timeline);
  const primary = results.find((result): result is Connected => "client" in result && !isReplaced(result));
  for (const one of tries) one.then(({ client }) => (client === primary?.client ? null : client.end())).catch(() => {});
  const hosts = servers.map(describeServer);
  if (primary) {
    const replaced = results.flatMap((result, n) => ("client" in result && isReplaced(result) ? (hosts[n] ?? []) : []));
    return { ...primary, replaced };
  }
  const errors = results.map((result) =>
    "client" in result ? new Error("it is an old primary, which a promoted standby has replaced") : result.error,
  );
  // A refused connection to a name with two addresses has only a code.
  const answers = errors.map((error, n) => `${hosts[n]}: ${messageOf(error) || (error as { code?: string }).code}`);
  throw errors.find((error) => error instanceof UserError) ?? new Error(answers.join("; "), { cause: errors.at(-1) });
}

/** What each try gave, when all have ended or shortly after the first that succeeded. */
async function settleSoon(tries: Promise<Connected>[]): Promise<(Connected | { error: unknown })[]> {
  const late = Promise.any(tries).then(
    () => sleep(WAIT_FOR_OTHERS_MS, { error: new Error("it did not answer in time") }, { ref: false }),
    (error: unknown) => sleep(0, { error }),
  );
  return Promise.all(tries.map((one) => Promise.race([one.catch((error: unknown) => ({ error })), late])));
}

async function readLineage(client: pg.Client): Promise<Lineage | undefined> {
  try {
    const { rows } = await client.query(`
      select system_identifier::text as system,
             ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint as timeline
        from pg_control_system()`);
    return rows[0];
  } catch (error) {
    // A managed service may withhold these functions.
    if (error instanceof pg.DatabaseError && error.severity !== "FATAL") return undefined;
    throw error;
  }
}

async function connectToServer(server: PostgresUrl["servers"][number], settings: Settings): Promise<Connected> {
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
      if (!standby && (readOnly === "off" || settings.target_session_attrs !== "read-write"))
        return { client, config, lineage: await readLineage(client) };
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
