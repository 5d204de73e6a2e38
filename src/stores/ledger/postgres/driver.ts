import { randomUUID } from "node:crypto";
import pg from "pg";
import { messageOf } from "../../../base/errors.js";
import { IN_FLIGHT } from "../database.js";
import { type Driver, DriverError, type FailureKind, type Write, type WriteTime, type Written } from "../driver.js";
import { raw, type Sql, sql } from "../sql.js";
import { createChannel } from "./channel.js";
import { groupQuery } from "./group-query.js";
import { literal, render } from "./literals.js";
import { PROCEDURES, RAISED, SUFFIX } from "./procedures.js";

const TIMEOUT_MS = { usual: 10_000, search: 30_000, migration: 24 * 3_600_000 } as const;
const NUMBER_TYPES = new Set<number>([pg.types.builtins.INT8, pg.types.builtins.NUMERIC]);
const DEADLOCK = "40P01";
/** Release 0.1.0 takes this lock for each write, so a migration waits for the one that is under way. */
const MIGRATION_LOCK = "select pg_advisory_xact_lock(hashtext('agent-reach'), hashtext(current_schema()))";

export function createPostgresDriver(url: string): Driver {
  const config: pg.PoolConfig = {
    connectionString: url,
    application_name: "agent-reach",
    connectionTimeoutMillis: 5000,
    query_timeout: TIMEOUT_MS.usual,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    types: { getTypeParser: (id: number) => (NUMBER_TYPES.has(id) ? Number : pg.types.getTypeParser(id)) } as never,
  };
  // One more than the groups in flight, for the clock.
  const writers = createPool({ ...config, max: IN_FLIGHT.calls + IN_FLIGHT.records + 1, idleTimeoutMillis: 60_000 });
  const lookups = createPool({ ...config, max: 6 });
  const searches = createPool({ ...config, max: 2 });
  const channel = createChannel(config, randomUUID());

  async function commit(group: Write[], time: WriteTime): Promise<(Written | undefined)[]> {
    const { text, split } = groupQuery(group, time);
    try {
      return split(await send(writers, text, "write"));
    } catch (error) {
      const { code, message } = (error as DriverError).cause as pg.DatabaseError;
      if (code === DEADLOCK) return group.map(() => undefined);
      if (code !== RAISED.conditionFailed) throw error;
      // The same agent's later conditions would probably fail too, each at the cost of a round trip for the whole group.
      const place = Number(message);
      const { tenant, agent } = group[place] as Write;
      const rest = group.filter(
        (write, at) => at < place || !write.condition || write.tenant !== tenant || write.agent !== agent,
      );
      const written = rest.length > 0 ? await commit(rest, time) : [];
      return group.map((write) => written[rest.indexOf(write)]);
    }
  }

  async function migrate(condition: Sql, statements: Sql[]): Promise<void> {
    const unless = `begin if not (${render(condition)}) then raise 'done' using errcode = '${RAISED.conditionFailed}'; end if; end`;
    const text = [
      "set transaction isolation level read committed; set local statement_timeout = 0; set local jit = off",
      MIGRATION_LOCK,
      `do ${literal(unless)}`,
      ...statements.map(render),
    ].join(";\n");
    await send(writers, text, "migration").catch((error: DriverError) => {
      const { code } = error.cause as pg.DatabaseError;
      if (code === DEADLOCK) return migrate(condition, statements);
      if (code !== RAISED.conditionFailed) throw error;
    });
  }

  return {
    dialect: "postgres",
    commit,
    async read(statements, kind) {
      const text = statements.map(render).join(";\n");
      // A pooler refuses settings at the start of a connection, so the limit goes with the query.
      const results = await (kind === "search"
        ? send(searches, `set local statement_timeout = ${TIMEOUT_MS.search}; set local jit = off;\n${text}`, kind)
        : send(lookups, text, kind));
      return results.slice(-statements.length).map(({ rows }) => rows);
    },
    settledSeq: async () => (await send(lookups, `select settled_seq_${SUFFIX}() as seq`, "lookup"))[0]?.rows[0].seq,
    migrate,
    prepare: () => migrate(sql`to_regproc(${`begin_write_${SUFFIX}`}) is null`, [raw(PROCEDURES)]),
    broadcast: channel.broadcast,
    listen: channel.listen,
    async close() {
      await Promise.all([channel.close(), writers.end(), lookups.end(), searches.end()]);
    },
  };
}

function createPool(config: pg.PoolConfig): pg.Pool {
  // A broken connection fails the query that uses it; without these listeners it would also end the process.
  return new pg.Pool(config).on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}

/** Sends one query, and gives the result of each of its statements. */
async function send(
  pool: pg.Pool,
  text: string,
  purpose: "write" | "lookup" | "search" | "migration",
): Promise<pg.QueryResult[]> {
  const client = await pool.connect().catch((error) => Promise.reject(failure(error)));
  const timeoutMs = purpose === "search" ? TIMEOUT_MS.search + 5000 : purpose === "migration" && TIMEOUT_MS.migration;
  try {
    const results = await client.query({ text, query_timeout: timeoutMs || undefined } as pg.QueryConfig);
    client.release();
    return [results].flat();
  } catch (error) {
    // Only PostgreSQL's own word tells that the transaction was rolled back.
    const rolledBack = error instanceof pg.DatabaseError && /^(RE|2[1-5]|4[02]|5[345]|57014)/.test(error.code ?? "");
    client.release(!(rolledBack && error.code?.startsWith("RE")));
    throw failure(error, purpose === "write" && !rolledBack ? "in_doubt" : undefined);
  }
}

function failure(error: unknown, kind: FailureKind = kindOf(error)): DriverError {
  // A refused connection to a name with two addresses has only a code.
  return new DriverError(kind, messageOf(error) || String((error as { code?: string }).code), { cause: error });
}

function kindOf(error: unknown): FailureKind {
  if (!(error instanceof pg.DatabaseError)) return "unavailable";
  if (error.code === RAISED.stale) return "stale";
  if (error.code === "22021") return "bad_text";
  // A wrong password or database does not pass by waiting.
  if (/^(28|3D)/.test(error.code ?? "")) return "refused";
  // The classes for data, constraints, syntax and program limits are faults of a statement; the rest are outages.
  return /^(21|22|23|42|54)/.test(error.code ?? "") ? "fault" : "unavailable";
}
