import { FORMAT } from "./migrations.js";

export interface LedgerFacts {
  /** 0 for a database that Reach has not used yet. */
  format: number;
  readable: boolean;
  /** The time of the newest audit row. */
  lastWriteAt: number;
  postgres?: {
    clockSkewMs: number;
    /** Old primaries among the URL's hosts that still take writes. */
    replaced: string[];
    settings: Record<"server_encoding" | "fsync" | "transaction_read_only" | "synchronous_standby_names", string>;
  };
}

type Ask = (text: string) => Promise<Record<string, unknown> | undefined>;

async function readFacts(ask: Ask, used: boolean): Promise<LedgerFacts> {
  const format = used
    ? await ask("select version, readable_from from ledger_format order by version desc limit 1")
    : undefined;
  const readable = Number(format?.readable_from ?? 0) <= FORMAT;
  const last = format && readable ? await ask("select at from audit order by seq desc limit 1") : undefined;
  return { format: Number(format?.version ?? 0), readable, lastWriteAt: Number(last?.at ?? 0) };
}

/** Looks at a Ledger without migrating it or writing to it. */
export async function inspectSqlite(file: string): Promise<LedgerFacts> {
  const database = new (await import("libsql")).default(file, { timeout: 5000 });
  const ask: Ask = async (text) => database.prepare(text).get() as Record<string, unknown> | undefined;
  try {
    return await readFacts(ask, (await ask("select 1 from sqlite_master where name = 'ledger_format'")) !== undefined);
  } finally {
    database.close();
  }
}

export async function inspectPostgres(url: string): Promise<LedgerFacts> {
  const { client, replaced } = await (await import("./postgres/primary.js")).connectToPrimary(url);
  const ask: Ask = async (text) => (await client.query(text)).rows[0];
  try {
    const before = Date.now();
    const { now, used, ...settings } = (await ask(`
      select extract(epoch from clock_timestamp()) * 1000 as now, to_regclass('ledger_format') is not null as used,
             current_setting('server_encoding') as server_encoding, current_setting('fsync') as fsync,
             current_setting('transaction_read_only') as transaction_read_only,
             current_setting('synchronous_standby_names') as synchronous_standby_names`)) as Record<string, string>;
    // Only what lies outside the round trip is certainly skew.
    const clockSkewMs = Math.round(Math.max(0, before - Number(now), Number(now) - Date.now()));
    return {
      ...(await readFacts(ask, Boolean(used))),
      postgres: { clockSkewMs, replaced, settings: settings as never },
    };
  } finally {
    await client.end();
  }
}
