import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";

// Every thread reads the file at each look at a clock, so a change takes effect at once.
const PRELOAD = `const fs = require("node:fs"), os = require("node:os");
const [now, uptime, read] = [Date.now, os.uptime, fs.readFileSync];
const shift = () => JSON.parse(read(__dirname + "/shift.json"));
Date.now = () => now() + shift().wallMs;
os.uptime = () => uptime() + shift().uptimeMs / 1000;
fs.readFileSync = (file, ...rest) => (String(file).endsWith("/boot_id") ? "boot " + shift().boot : read(file, ...rest));
require("node:module").syncBuiltinESMExports();`;

// A function of the same name, earlier in the search path, stands in for the clock of PostgreSQL's machine.
const POSTGRES_CLOCK = `create table clock_shift as select 0::bigint as ms;
  create function public.clock_timestamp() returns timestamptz language sql
    as $$ select pg_catalog.clock_timestamp() + ms * interval '1 millisecond' from clock_shift $$`;

export type ShiftedClock = Awaited<ReturnType<typeof createShiftedClock>>;

/** The clocks of the programs that are started with `env` and, if its URL is given, of a new PostgreSQL database. */
export async function createShiftedClock(postgresUrl?: string) {
  const folder = mkdtempSync(join(tmpdir(), "reach-clock-"));
  const shift = { wallMs: 0, uptimeMs: 0, boot: 0 };
  const database = postgresUrl ? new pg.Client(postgresUrl) : undefined;
  await database?.connect();
  // A pooler hands this session on to the server, so it needs the search path too.
  const path = "set search_path = public, pg_catalog";
  await database?.query(`${POSTGRES_CLOCK}; alter database ${database.database} ${path}; ${path}`);
  async function change(wallMs: number, uptimeMs = 0, boots = 0): Promise<void> {
    Object.assign(shift, {
      wallMs: shift.wallMs + wallMs,
      uptimeMs: shift.uptimeMs + uptimeMs,
      boot: shift.boot + boots,
    });
    // A server looks at the database's clock when its own has jumped, so that one moves first.
    await database?.query("update clock_shift set ms = $1", [shift.wallMs]);
    writeFileSync(join(folder, "shift~"), JSON.stringify(shift));
    renameSync(join(folder, "shift~"), join(folder, "shift.json"));
  }
  writeFileSync(join(folder, "preload.cjs"), PRELOAD);
  await change(0);
  return {
    env: { NODE_OPTIONS: `--require ${join(folder, "preload.cjs")}` },
    /** What the wall clock shows. */
    now: () => Date.now() + shift.wallMs,
    /** Sets the wall clock forward or back, while no time passes. */
    jump: (ms: number) => change(ms),
    pass: (ms: number) => change(ms, ms),
    /** Programs that start after this are on a new boot, whose wall clock is this much further. */
    reboot: (ms: number) => change(ms, 0, 1),
    async close() {
      await database?.end();
      rmSync(folder, { recursive: true });
    },
  };
}
