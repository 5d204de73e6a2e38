import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import type { TestReach } from "./reach.js";

/** The files of the data folder whose bytes hold the text or, on a cluster, the Ledger's tables whose rows do. */
export async function placesHolding(reach: TestReach, text: string): Promise<string[]> {
  const { postgres } = JSON.parse(readFileSync(reach.configFile, "utf8"));
  if (!postgres) {
    const files = readdirSync(reach.dataDir, { withFileTypes: true }).filter((entry) => entry.isFile());
    return files.flatMap(({ name }) => (readFileSync(join(reach.dataDir, name)).includes(text) ? name : []));
  }
  const client = new pg.Client(postgres.url);
  await client.connect();
  try {
    const places: string[] = [];
    for (const { name } of (await client.query("select tablename as name from pg_tables where schemaname = 'public'"))
      .rows) {
      const found = await client.query(`select from ${name} as t where strpos(t::text, $1) > 0 limit 1`, [text]);
      if (found.rowCount) places.push(name);
    }
    return places;
  } finally {
    await client.end();
  }
}
