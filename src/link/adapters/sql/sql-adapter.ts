import type { Adapter, DeliveryControl, Outcome } from "../../../adapters/adapter.js";
import { connectionLost, neverLeft, timedOut } from "../../../adapters/outcomes.js";
import { until, withStop } from "../../../adapters/signals.js";
import { type Dialect, dialectOf } from "../../../declarations/slots.js";
import type { SqlEndpoint } from "../../../declarations/types.js";
import { type Database, StatementError, type Transaction } from "./database.js";
import { parseQuery } from "./query.js";

export function createSqlAdapter(baseDir: string): Adapter<SqlEndpoint> {
  const databases: Partial<Record<Dialect, Promise<Database>>> = {};
  const open = async (dialect: Dialect): Promise<Database> =>
    dialect === "sqlite"
      ? (await import("./sqlite.js")).openSqlite(baseDir)
      : (await import("./postgres.js")).openPostgres();

  return {
    deliver: ({ url, query, write, maxRows }, { params, timeoutMs, maxResultBytes: maxBytes }, control) =>
      withStop(control, async (stop) => {
        let transaction: Transaction;
        try {
          const dialect = dialectOf(url);
          const { text, names } = parseQuery(query, dialect);
          const values = names.map((name) => (Object.hasOwn(params, name) ? (params[name] ?? null) : null));
          databases[dialect] ??= open(dialect);
          const database = await databases[dialect];
          stop.throwIfAborted();
          transaction = await database.begin(url, { text, values, write, maxRows, maxBytes, timeoutMs }, stop);
        } catch (error) {
          return neverLeft(error, control);
        }
        return complete(transaction, control, stop);
      }),
    async close() {
      await Promise.all(Object.values(databases).map(async (database) => (await database).close()));
    },
  };
}

async function complete(transaction: Transaction, control: DeliveryControl, stop: AbortSignal): Promise<Outcome> {
  let isCommitting = false;
  try {
    const contentJson = await until(stop, transaction.run());
    isCommitting = true;
    await until(control.deadline, transaction.commit());
    return { kind: "success", contentJson };
  } catch (error) {
    await transaction.abort();
    if (error instanceof StatementError) return error.failure;
    if (control.cancel.aborted && !isCommitting) return { kind: "cancelled" };
    return control.deadline.aborted ? timedOut(true) : connectionLost(error);
  }
}
