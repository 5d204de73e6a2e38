import { execFile } from "node:child_process";
import { appendFileSync, chownSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { type Daemon, startDaemon } from "./daemon.js";
import { freePort } from "./ports.js";
import { requireProgram } from "./programs.js";

const NOBODY = 65534;
const PATIENCE_MS = 180_000;

export interface TestStandby extends Daemon {
  url: string;
  port: number;
  /** Waits until it has replayed all that its primary had written. */
  caughtUp(): Promise<void>;
  /** Makes it a primary on a new timeline, which waits for no standby. End the old primary first. */
  promote(): Promise<void>;
}

export interface StandbyOptions {
  /** Whether the primary's commits wait for it. They then hang while it is away. */
  synchronous: boolean;
  /** The port to stream from in place of the primary's, such as that of a proxy which the test stalls. */
  through?: number;
}

/** A real streaming standby, with a copy of all the primary's databases. Once promoted, it can be given a standby too. */
export async function startStandby(primary: { port: number }, options: StandbyOptions): Promise<TestStandby> {
  const postgres = realpathSync(requireProgram("postgres"));
  const folder = mkdtempSync(join(tmpdir(), "reach-standby-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const port = await freePort();
  const name = `standby_${port}`;
  // The slot makes the primary keep the log that the standby still lacks.
  await promisify(execFile)(
    join(dirname(postgres), "pg_basebackup"),
    ["-D", folder, "-d", urlOf(primary.port), "-C", "-S", name, "--checkpoint=fast", "--no-sync", "--no-manifest"],
    { ...user, cwd: tmpdir() },
  );
  writeFileSync(join(folder, "standby.signal"), "");
  appendFileSync(
    join(folder, "postgresql.auto.conf"),
    `primary_conninfo = '${urlOf(options.through ?? primary.port)}?application_name=${name}'
     primary_slot_name = '${name}'
     wal_retrieve_retry_interval = 100
     synchronous_standby_names = ''\n`,
  );
  const daemon = await startDaemon({
    command: postgres,
    args: ["-D", folder, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-N", "300"],
    options: { ...user, cwd: folder },
    folder,
    ready: async () => Boolean(await ask(port, "select true")),
    signals: { shutdown: "SIGINT", crash: "SIGQUIT" },
  });

  async function caughtUp(): Promise<void> {
    const written = await ask(primary.port, "select pg_current_wal_flush_lsn()");
    await until(port, `select pg_last_wal_replay_lsn() >= '${written}'`);
  }

  if (options.synchronous) {
    await ask(primary.port, `alter system set synchronous_standby_names = '${name}'`);
    await ask(primary.port, "select pg_reload_conf()");
    await until(primary.port, `select sync_state = 'sync' from pg_stat_replication where application_name = '${name}'`);
  }
  await caughtUp();
  return {
    ...daemon,
    url: urlOf(port),
    port,
    caughtUp,
    async promote() {
      await ask(port, "select pg_promote(false)");
      await until(port, "select not pg_is_in_recovery()");
    },
  };
}

function urlOf(port: number): string {
  return `postgres://reach@127.0.0.1:${port}/postgres`;
}

/** The first value of the first row. */
async function ask(port: number, text: string): Promise<unknown> {
  const client = new pg.Client(urlOf(port)).on("error", () => {});
  await client.connect();
  const { rows } = await client.query({ text, rowMode: "array" }).finally(() => client.end());
  return rows[0]?.[0];
}

async function until(port: number, condition: string): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await ask(port, condition))) {
    if (performance.now() > deadline) throw new Error(`PostgreSQL never gave true for: ${condition}`);
    await sleep(50);
  }
}
