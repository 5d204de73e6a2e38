import { execFile } from "node:child_process";
import { chownSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { type Daemon, startDaemon } from "./daemon.js";
import { freePort } from "./ports.js";
import { requireProgram } from "./programs.js";

const NOBODY = 65534;

export interface TestPostgres extends Daemon {
  url: string;
  port: number;
  /** The URL of a new, empty database. */
  createDatabase(): Promise<string>;
}

/** A real PostgreSQL that commits durably. */
export async function startPostgres(): Promise<TestPostgres> {
  const postgres = realpathSync(requireProgram("postgres"));
  const folder = mkdtempSync(join(tmpdir(), "reach-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  await promisify(execFile)(
    join(dirname(postgres), "initdb"),
    ["-D", folder, "--username=reach", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"],
    options,
  );
  const port = await freePort();
  const urlOf = (database: string) => `postgres://reach@127.0.0.1:${port}/${database}`;

  async function query(sql: string): Promise<true> {
    const client = new pg.Client(urlOf("postgres")).on("error", () => {});
    await client.connect();
    await client.query(sql).finally(() => client.end());
    return true;
  }

  const daemon = await startDaemon({
    command: postgres,
    args: ["-D", folder, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-N", "300"],
    options,
    folder,
    ready: () => query("select 1"),
    // SIGQUIT leaves recovery to the next start, as a crash does, but takes the child processes along.
    signals: { shutdown: "SIGINT", crash: "SIGQUIT" },
  });
  let databases = 0;
  return {
    ...daemon,
    url: urlOf("postgres"),
    port,
    async createDatabase() {
      const name = `reach_${++databases}`;
      await query(`create database ${name} template template0`);
      return urlOf(name);
    },
  };
}
