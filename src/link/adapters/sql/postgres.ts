import pg from "pg";
import { IdleCache } from "../../../adapters/idle-cache.js";
import { providerError } from "../../../adapters/outcomes.js";
import { until } from "../../../adapters/signals.js";
import type { Json } from "../../../base/json.js";
import { type Database, type Statement, StatementError } from "./database.js";
import { bound, exactTypes } from "./postgres-values.js";
import { Rows } from "./rows.js";

const CONNECT_MS = 10_000;
/** The database's own timeout is this much later than the deadline, in case Link has gone by then. */
const BACKSTOP_MS = 1000;
const ignore = (): void => {};

export function openPostgres(): Database {
  const pools = new IdleCache<pg.Pool>((pool) => pool.end());
  return {
    async begin(url, statement, signal) {
      const held = pools.hold(url, () => openPool(url));
      const connecting = held.value.connect();
      let isReleased = false;
      const release = (drop: boolean): void => {
        if (isReleased) return;
        isReleased = true;
        connecting.then((client) => client.release(drop), ignore).finally(held.release);
      };
      try {
        const client = await until(signal, connecting);
        const limitMs = Math.min(Math.ceil(statement.timeoutMs) + BACKSTOP_MS, 2 ** 31 - 1);
        const opening = `begin ${statement.write ? "" : "read only"}; set local statement_timeout = ${limitMs}`;
        const results = await until(signal, client.query(`${opening}; select pg_backend_pid() as pid`));
        const pid = String((results as unknown as pg.QueryResult[]).at(-1)?.rows[0].pid);
        let isRunning = false;
        return {
          async run() {
            isRunning = true;
            return run(client, statement, () => {
              isRunning = false;
            });
          },
          async commit() {
            await client.query("commit").catch((error) => Promise.reject(translated(error)));
            release(false);
          },
          async abort() {
            // A server does not notice a dropped connection while it is busy with a statement.
            if (isRunning) void cancelBackend(url, pid);
            release(true);
          },
        };
      } catch (error) {
        release(true);
        throw error;
      }
    },
    close: () => pools.close(),
  };
}

function settings(url: string): pg.ClientConfig {
  return { connectionString: url, connectionTimeoutMillis: CONNECT_MS, keepAlive: true, types: exactTypes };
}

function openPool(url: string): pg.Pool {
  // A broken connection already fails the statement that uses it. Without a listener, its error event would end the
  // process.
  return new pg.Pool(settings(url)).on("error", ignore).on("connect", (client) => client.on("error", ignore));
}

function run(client: pg.PoolClient, statement: Statement, onEnd: () => void): Promise<string> {
  return new Promise((resolve, reject) => {
    const rows = new Rows(statement);
    const config = {
      text: statement.text,
      values: statement.values.map(bound),
      rowMode: "array",
      queryMode: "extended",
    };
    const query = new pg.Query<Json[]>(config);
    let columns: string[] | undefined;
    query.on("row", (row, result) => {
      columns ??= result?.fields.map((field) => field.name) ?? [];
      try {
        rows.add(columns, row);
      } catch (error) {
        reject(error);
      }
    });
    query.on("error", (error) => {
      onEnd();
      reject(translated(error));
    });
    query.on("end", (result) => {
      onEnd();
      resolve(rows.content(result.rowCount));
    });
    client.query(query);
  });
}

/** An error that the server reports for a statement, as against a session that ended (classes 08 and 57P). */
function translated(error: Error): Error {
  if (!(error instanceof pg.DatabaseError) || /^(08|57P)/.test(error.code ?? "")) return error;
  const hint = error.code === "25006" ? " (the endpoint needs `write: true`)" : "";
  const failed = providerError(`The database answered: ${error.message}${hint}`);
  return new StatementError(error.code?.startsWith("40") ? { ...failed, transient: true } : failed);
}

async function cancelBackend(url: string, pid: string): Promise<void> {
  const client = new pg.Client({ ...settings(url), query_timeout: CONNECT_MS }).on("error", ignore);
  await client
    .connect()
    .then(() => client.query("select pg_cancel_backend($1)", [pid]))
    .catch(ignore);
  await client.end().catch(ignore);
}
