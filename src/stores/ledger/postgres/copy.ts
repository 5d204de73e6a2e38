import Database from "libsql";
import pg from "pg";
import { UserError } from "../../../base/errors.js";
import { BindingClient, connectToPrimary } from "./primary.js";

const BATCH_BYTES = 8 * 1024 * 1024;
const BATCH_ROWS = 5000;

async function connected<Result>(url: string, use: (client: pg.Client) => Promise<Result>): Promise<Result> {
  const { client: first, config } = await connectToPrimary(url);
  await first.end();
  // A copy has no time limit.
  const client = new BindingClient({ ...config, query_timeout: undefined }).on("error", () => {});
  await client.connect();
  return use(client).finally(() => client.end());
}

async function requireUnused(client: pg.Client): Promise<void> {
  const { rows } = await client.query("select 1 where exists (select 1 from audit) or exists (select 1 from calls)");
  if (rows.length > 0)
    throw new UserError("The PostgreSQL database already holds a Ledger. Restore into an empty one.");
}

export function checkPostgresUnused(url: string): Promise<void> {
  return connected(url, requireUnused);
}

/** Copies a Ledger on SQLite into an unused one of the same format on PostgreSQL, in one transaction. */
export async function copyLedgerToPostgres(file: string, url: string): Promise<void> {
  const source = new Database(file);
  const all = (text: string): Record<string, unknown>[] => source.prepare(text).all() as Record<string, unknown>[];
  const tables = all(
    "select name from sqlite_master where type = 'table' and name not like 'sqlite%' and name <> 'ledger_format'",
  );
  await connected(url, async (client) => {
    await client.query("begin");
    await requireUnused(client);
    // Migrating the empty database has stored a clock of its own.
    await client.query("delete from marks");
    let lastSeq = 1;
    for (const table of tables.map(({ name }) => name as string)) {
      const name = pg.escapeIdentifier(table);
      let batch: string[] = [];
      let bytes = 0;
      const flush = async (): Promise<void> => {
        await client.query(`insert into ${name} select * from json_populate_recordset(null::${name}, $1)`, [
          `[${batch}]`,
        ]);
        [batch, bytes] = [[], 0];
      };
      for (const row of source.prepare(`select * from ${name}`).iterate()) {
        const json = JSON.stringify(row);
        bytes += json.length;
        if (batch.push(json) === BATCH_ROWS || bytes > BATCH_BYTES) await flush();
      }
      await flush();
      if (!all(`pragma table_info(${name})`).some((column) => column.name === "seq")) continue;
      // SQLite remembers numbers that it gave to rows since deleted, and a cursor may hold one.
      const [given] = all(
        `select max(seq) as last from (select seq from ${name} union all select seq from sqlite_sequence where name = '${table}')`,
      );
      if (!given?.last) continue;
      if (table === "calls" || table === "changes") lastSeq = Math.max(lastSeq, given.last as number);
      else await client.query("select setval(pg_get_serial_sequence($1, 'seq'), $2)", [table, given.last]);
    }
    await client.query("select setval('ledger_seq', $1)", [lastSeq]);
    await client.query("commit");
    await client.query("analyze");
  }).finally(() => source.close());
}
