import pg from "pg";
import { messageOf, UserError } from "../../../base/errors.js";
import { IN_FLIGHT } from "../database.js";
import { DriverError, type FailureKind } from "../driver.js";
import { BindingClient, connectToPrimary, type Lineage } from "./primary.js";
import { RAISED } from "./procedures.js";

export const SEARCH_TIMEOUT_MS = 30_000;

export type Purpose = "write" | "lookup" | "search" | "migration";

const TIMEOUT_MS: Partial<Record<Purpose, number>> = { search: SEARCH_TIMEOUT_MS + 5000, migration: 24 * 3_600_000 };
/** The errors after which PostgreSQL has certainly rolled the transaction back. */
const ROLLED_BACK = /^(RE|0A|2[1-5]|4[02]|5[345]|57014)/;
/** What a standby answers to `set transaction read write`, and to a write. */
const NOT_PRIMARY = /^(0A000|25006)$/;

/** The pools of connections to the primary. When one shows that the primary has moved, all of them are replaced. */
export class Connections {
  readonly #pools: Record<Purpose, pg.Pool>;
  readonly #madeWith = new WeakMap<object, pg.ClientConfig>();
  /** What new clients are made with, and the same while it is not known to be out of date. */
  #latest: pg.ClientConfig = {};
  #config: pg.ClientConfig | undefined;
  #lineage: Lineage | undefined;
  #finding: Promise<void> | undefined;

  constructor(private readonly url: string) {
    const madeWith = this.#madeWith;
    const latest = (): pg.ClientConfig => this.#latest;
    class Client extends BindingClient {
      constructor() {
        super(latest());
        madeWith.set(this, latest());
        // A broken connection fails the query that uses it; with no listener it would also end the process.
        this.on("error", () => {});
      }
    }
    const createPool = (max: number, idleTimeoutMillis?: number): pg.Pool =>
      new pg.Pool({ Client, max, idleTimeoutMillis, connectionTimeoutMillis: 10_000 } as pg.PoolConfig).on(
        "error",
        () => {},
      );
    // One more than the groups in flight, for the clock.
    const write = createPool(IN_FLIGHT.calls + IN_FLIGHT.records + 1, 60_000);
    this.#pools = { write, migration: write, lookup: createPool(6, 10_000), search: createPool(2, 10_000) };
  }

  /** Sends one query, and gives the result of each of its statements. */
  async send(text: string, purpose: Purpose, mayRepeat = true): Promise<pg.QueryResult[]> {
    const client = await this.#checkOut(this.#pools[purpose]).catch((error) => Promise.reject(failure(error)));
    try {
      const results = await client.query({ text, query_timeout: TIMEOUT_MS[purpose] } as pg.QueryConfig);
      client.release();
      return [results].flat();
    } catch (error) {
      const code = error instanceof pg.DatabaseError ? (error.code ?? "") : "";
      const [rolledBack, moved] = [ROLLED_BACK.test(code), NOT_PRIMARY.test(code)];
      if ((moved || !rolledBack) && this.#madeWith.get(client) === this.#config) this.#config = undefined;
      client.release(!rolledBack);
      if (moved && mayRepeat) return this.send(text, purpose, false);
      throw failure(error, purpose === "write" && !rolledBack ? "in_doubt" : undefined);
    }
  }

  async #checkOut(pool: pg.Pool): Promise<pg.PoolClient> {
    for (;;) {
      if (!this.#config) await this.#findPrimary();
      const config = this.#config;
      const client = await pool.connect().catch((error) => {
        if (this.#config === config) this.#config = undefined;
        throw error;
      });
      if (this.#madeWith.get(client) === this.#config) return client;
      client.release(true);
    }
  }

  #findPrimary(): Promise<void> {
    this.#finding ??= connectToPrimary(this.url, this.#lineage)
      .then(({ client, config, lineage }) => {
        this.#lineage = lineage;
        this.#config = config;
        this.#latest = config;
        client.end().catch(() => {});
      })
      .finally(() => {
        this.#finding = undefined;
      });
    return this.#finding;
  }

  async close(): Promise<void> {
    await Promise.all([...new Set(Object.values(this.#pools))].map((pool) => pool.end()));
  }
}

/** The SQLSTATE of a failed query, if PostgreSQL gave one. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof pg.DatabaseError ? error.code : error instanceof Error ? codeOf(error.cause) : undefined;
}

function failure(error: unknown, kind: FailureKind = kindOf(error)): DriverError {
  return new DriverError(kind, messageOf(error) || String((error as { code?: string }).code), { cause: error });
}

function kindOf(error: unknown): FailureKind {
  const code = codeOf(error) ?? "";
  if (code === RAISED.stale) return "stale";
  if (code === "22021") return "bad_text";
  // A wrong password, database or setting does not pass by waiting.
  if (error instanceof UserError || /^(28|3D)/.test(code)) return "refused";
  // The classes for data, constraints, syntax and program limits are faults of a statement; the rest are outages.
  return /^(21|22|23|42|54)/.test(code) ? "fault" : "unavailable";
}
