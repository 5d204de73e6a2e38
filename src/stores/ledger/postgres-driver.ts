import { randomUUID } from "node:crypto";
import pg from "pg";
import { messageOf, UserError } from "../../base/errors.js";
import { takeSample, uptimeMs } from "../../base/steady-clock.js";
import { createLedgerClock } from "./clock.js";
import { type Driver, DriverError, type FailureKind, monotonicMs } from "./driver.js";
import { runRead, runWrites, SEARCHES } from "./operations.js";
import { createChannel } from "./postgres-channel.js";
import type { Tx } from "./sql.js";

/**
 * Writers take turns, as on SQLite: that gives the change log its commit order, rules out deadlocks, and lets one
 * SQL implementation serve both. Group commit keeps the turns few. A replica that freezes during its turn is cut
 * off by the idle timeout.
 */
const BEGIN = `
  begin isolation level read committed;
  set local synchronous_commit = on;
  set local idle_in_transaction_session_timeout = '5s';
  set local lock_timeout = '8s';
  select pg_advisory_xact_lock(hashtext('agent-reach'), hashtext(current_schema()));
  select floor(extract(epoch from clock_timestamp()) * 1000) as now`;

/** A migration may read or index every call, which takes far longer than any other statement. */
const MIGRATION_TIMEOUT_MS = 3_600_000;

const NUMBER_TYPES = new Set<number>([pg.types.builtins.INT8, pg.types.builtins.NUMERIC]);

export function createPostgresDriver(url: string): Driver {
  const config: pg.PoolConfig = {
    connectionString: url,
    application_name: "agent-reach",
    connectionTimeoutMillis: 5000,
    query_timeout: 10_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    types: { getTypeParser: (id: number) => (NUMBER_TYPES.has(id) ? Number : pg.types.getTypeParser(id)) } as never,
  };
  const writer = createPool({ ...config, max: 1, idleTimeoutMillis: 60_000 });
  const lookups = createPool({ ...config, max: 4 });
  const searches = createPool({ ...config, max: 2, statement_timeout: 30_000, query_timeout: 35_000 });
  const channel = createChannel(config, randomUUID());
  const clock = createLedgerClock();
  let clockOffsetMs = Date.now() - monotonicMs();
  const carriedNow = (): number => Math.ceil(clockOffsetMs + monotonicMs());

  return {
    async commit(jobs) {
      const client = await writer.connect().catch((error) => Promise.reject(failure(error)));
      let committing = false;
      try {
        const askedAt = uptimeMs();
        const began = (await client.query(BEGIN)) as unknown as pg.QueryResult[];
        const [sample, sampledAt] = [takeSample(began.at(-1)?.rows[0].now, askedAt), monotonicMs()];
        const signals = new Set<string>();
        const { now, committed } = await clock.read(createTx(client, 0, signals), sample);
        const timeoutMs = jobs[0]?.name === "migrate" ? MIGRATION_TIMEOUT_MS : undefined;
        const outputs = await runWrites(createTx(client, now, signals, timeoutMs), jobs);
        const notify = channel.notifications(signals);
        committing = true;
        await client.query(`${notify}commit`);
        client.release();
        committed();
        clockOffsetMs = now - sampledAt;
        return { outputs, signals: [...signals], clockOffsetMs };
      } catch (error) {
        // Dropping the connection rolls back, and cannot hang as a rollback could.
        client.release(true);
        throw failure(error, committing ? "in_doubt" : undefined);
      }
    },
    async read(name, input) {
      const tx = createTx(name in SEARCHES ? searches : lookups, carriedNow(), new Set());
      return runRead(tx, name, input).catch((error) => Promise.reject(failure(error)));
    },
    now: carriedNow,
    listen: channel.listen,
    async close() {
      await Promise.all([channel.close(), writer.end(), lookups.end(), searches.end()]);
    },
  };
}

function createPool(config: pg.PoolConfig): pg.Pool {
  // A broken connection fails the query that uses it; without these listeners it would also end the process.
  return new pg.Pool(config).on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}

function createTx(connection: pg.Pool | pg.PoolClient, now: number, signals: Set<string>, timeoutMs?: number): Tx {
  async function query(text: string, values: unknown[]): Promise<never[]> {
    return (await connection.query({ text, values, query_timeout: timeoutMs } as pg.QueryConfig)).rows as never[];
  }
  return {
    dialect: "postgres",
    now,
    query: ({ text, values }) => query(text, values),
    forRows: async ({ postgres, fields }, rows) =>
      rows.length === 0
        ? []
        : query(
            postgres,
            fields.map((field) => rows.map((row) => row[field] ?? null)),
          ),
    signal: (key) => void signals.add(key),
  };
}

function failure(error: unknown, kind: FailureKind = kindOf(error)): DriverError {
  // A refused connection to a name with two addresses has only a code.
  return new DriverError(kind, messageOf(error) || String((error as { code?: string }).code), { cause: error });
}

function kindOf(error: unknown): FailureKind {
  if (error instanceof UserError) return "refused";
  if (error instanceof TypeError || error instanceof SyntaxError || error instanceof RangeError) return "fault";
  if (!(error instanceof pg.DatabaseError)) return "unavailable";
  if (error.code === "22021") return "bad_text";
  // A wrong password or database does not pass by waiting.
  if (/^(28|3D)/.test(error.code ?? "")) return "refused";
  // The classes for data, constraints, syntax and program limits are faults of a statement; the rest are outages.
  return /^(21|22|23|42|54)/.test(error.code ?? "") ? "fault" : "unavailable";
}
