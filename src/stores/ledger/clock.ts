import {
  advanceClock,
  ageUnseen,
  BLANK_CLOCK,
  type ClockState,
  hasSettled,
  type Sample,
  SETTLE_MS,
  stepClock,
  unseenMs,
} from "../../base/steady-clock.js";
import { type Retention, trimLedger } from "./retention.js";
import { join, sql, type Tx } from "./sql.js";

type Queries = Pick<Tx, "dialect" | "query">;

const STORE_EVERY_MS = 1000;
/** Moving more deadlines than this would hold the write lock for too long, so the step waits for a shorter queue. */
const MOST_MOVED = 20_000;
const FIELDS = Object.keys(BLANK_CLOCK) as (keyof ClockState)[];

/** The one source of a write transaction's time. */
export interface LedgerClock {
  /** Call it first in the transaction, under the write lock, and call `committed` only if that commits. */
  read(db: Queries, sample: Sample): Promise<{ now: number; committed(): void }>;
}

export function createLedgerClock(): LedgerClock {
  let own: ClockState | undefined;
  let nextStepAt = 0;

  return {
    async read(db, sample) {
      // Nearly always the wall clock has kept pace since a moment ago, and the database need not be asked.
      if (own?.offset === 0 && sample.uptimeTo - own.uptimeTo < STORE_EVERY_MS) {
        if (advanceClock(own, own, sample).state.offset === 0) return { now: sample.wall, committed() {} };
      }
      if (!own && !(await hasTables(db))) return { now: sample.wall, committed() {} };
      const stored = (await readState(db)) ?? own ?? (await stateFromAudit(db, sample));
      let { state, gapMs } = advanceClock(stored, own, sample);
      // A provider that may still be working gets the time that it had left.
      if (gapMs > 0) await db.query(sql`update calls set deadline = deadline + ${gapMs} where status = 'running'`);
      if (hasSettled(state) && sample.uptimeTo >= nextStepAt) {
        // Should the step fail, it does not fail every transaction after it too.
        nextStepAt = sample.uptimeTo + SETTLE_MS;
        if (await moveDeadlines(db, state.at, -state.offset)) state = stepClock(state);
      }
      await writeState(db, state);
      return {
        now: state.at,
        committed() {
          own = state;
        },
      };
    },
  };
}

/** Retention, by the age that records were seen to reach. */
export async function trimBySeenAge(tx: Tx, retention: Retention): Promise<boolean> {
  const stored = (await readState(tx)) ?? BLANK_CLOCK;
  const state = ageUnseen(stored, retention.receiptsMs);
  if (state !== stored) await writeState(tx, state);
  const more = unseenMs(state);
  const { receiptsMs, auditMs, totalsMs } = retention;
  return trimLedger(tx, {
    ...retention,
    receiptsMs: receiptsMs + more,
    auditMs: auditMs + more,
    totalsMs: totalsMs + more,
  });
}

/** A time that has certainly passed, for deleting what is kept outside the Ledger. */
export async function readCertainTime(tx: Tx): Promise<number> {
  const state = (await readState(tx)) ?? BLANK_CLOCK;
  return state.at - unseenMs(state);
}

async function hasTables({ dialect, query }: Queries): Promise<boolean> {
  const found = await query(
    dialect === "sqlite"
      ? sql`select 1 as found from sqlite_master where name = 'marks'`
      : sql`select 1 as found where to_regclass('marks') is not null`,
  );
  return found.length > 0;
}

async function readState(db: Queries): Promise<ClockState | undefined> {
  const rows = await db.query<{ name: string; value: number }>(
    sql`select name, value from marks where name in (${join(FIELDS.map((field) => `clock/${field}`))})`,
  );
  if (rows.length === 0) return undefined;
  return { ...BLANK_CLOCK, ...Object.fromEntries(rows.map(({ name, value }) => [name.slice("clock/".length), value])) };
}

/** Release 0.1.0 kept no clock, but its newest audit row says when it last wrote. */
async function stateFromAudit(db: Queries, { wall }: Sample): Promise<ClockState | undefined> {
  const [last] = await db.query<{ at: number }>(sql`select at from audit order by seq desc limit 1`);
  return last && last.at <= wall ? { ...BLANK_CLOCK, at: last.at, periodStart: last.at } : undefined;
}

async function writeState(db: Queries, state: ClockState): Promise<void> {
  await db.query(sql`
    insert into marks (name, value) values ${join(FIELDS.map((field) => sql`(${`clock/${field}`}, ${state[field]})`))}
    on conflict (name) do update set value = excluded.value`);
}

/** Leaves everything that is open with the time that it had left. */
async function moveDeadlines(db: Queries, now: number, ms: number): Promise<boolean> {
  const many = await db.query(sql`select 1 as many from calls where status = 'queued' limit 1 offset ${MOST_MOVED}`);
  if (many.length > 0) return false;
  const move = sql`deadline = deadline + ${ms}, expires_at = expires_at + ${ms}, not_before = not_before + ${ms}`;
  await db.query(sql`update calls set ${move} where status = 'queued'`);
  await db.query(sql`update calls set ${move} where status = 'running'`);
  await db.query(sql`
    update webhooks set next_at = next_at + ${ms}, first_try_at = first_try_at + ${ms} where next_at is not null`);
  // A step back must not revive what has expired, so that moves as well.
  const from = now + Math.min(0, ms);
  await db.query(sql`
    update snapshots set expires_at = expires_at + ${ms}, kept_until = kept_until + ${ms} where kept_until >= ${from}`);
  await db.query(sql`update approvals set expires_at = expires_at + ${ms} where expires_at >= ${from}`);
  return true;
}
