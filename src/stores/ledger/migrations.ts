import { UserError } from "../../base/errors.js";
import type { Driver } from "./driver.js";
import { formatOne } from "./formats/format-1.js";
import { finishFormatTwo, formatTwo } from "./formats/format-2.js";
import { type Dialect, raw, sql } from "./sql.js";

/** Hears how far a migration that copies rows has come. */
export type MigrationProgress = (message: string) => void;

interface Migration {
  /** The oldest format version whose code still works on the store after this step. */
  readableFrom: number;
  /** Done in one transaction, which also records the format. */
  statements(dialect: Dialect): string;
  /** Work that is too long for one transaction. It runs at every start, and goes on from where it was. */
  finish?(driver: Driver, onProgress: MigrationProgress): Promise<void>;
}

const MIGRATIONS: Migration[] = [
  { readableFrom: 1, statements: formatOne },
  { readableFrom: 2, statements: formatTwo, finish: finishFormatTwo },
];

export const FORMAT = MIGRATIONS.length;

/** Brings the schema up to date. Each step tests that it is still to be done, so replicas may start together. */
export async function migrate(driver: Driver, onProgress: MigrationProgress): Promise<void> {
  const first = async <Row>(text: string): Promise<Row | undefined> =>
    (await driver.read([raw(text)], "lookup"))[0]?.[0] as Row | undefined;
  if (driver.dialect === "postgres") {
    const encoding = await first<{ name: string }>("select current_setting('server_encoding') as name");
    if (encoding?.name !== "UTF8")
      throw new UserError(`its encoding is ${encoding?.name}. Create the database as UTF8.`);
  }
  await driver.migrate(sql`true`, [
    sql`create table if not exists ledger_format (version bigint primary key, readable_from bigint)`,
  ]);
  const stored = await first<{ version: number; readableFrom: number }>(
    `select version, readable_from as "readableFrom" from ledger_format order by version desc limit 1`,
  );
  if (stored && stored.readableFrom > FORMAT) {
    throw new UserError(`it has format ${stored.version}, and this release reads up to ${FORMAT}. Run a newer Reach.`);
  }
  for (const [index, { statements, readableFrom, finish }] of MIGRATIONS.entries()) {
    if (index >= (stored?.version ?? 0)) {
      await driver.migrate(sql`not exists (select 1 from ledger_format where version = ${index + 1})`, [
        ...statements(driver.dialect).split(";").map(raw),
        sql`insert into ledger_format values (${index + 1}, ${readableFrom})`,
      ]);
    }
    await finish?.(driver, onProgress);
  }
  await driver.prepare();
}
