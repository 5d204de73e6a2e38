import {
  advanceClock,
  ageUnseen,
  BLANK_CLOCK,
  type ClockState,
  hasSettled,
  JUMP_MS,
  SETTLE_MS,
  stepClock,
  takeSample,
  unseenMs,
  uptimeMs,
} from "../../base/steady-clock.js";
import { type Driver, DriverError, type WriteTime } from "./driver.js";
import { LOCK } from "./locks.js";
import { bulk, join, markOf, type Sql, sql } from "./sql.js";

const STORE_EVERY_MS = 1000;
/** Moving more deadlines than this would hold up other writes for too long, so the step waits for a shorter queue. */
const MOST_MOVED = 20_000;
const MAX_TRIES = 10;
const FIELDS = Object.keys(BLANK_CLOCK) as (keyof ClockState)[];

/**
 * The Ledger's time. A replica compares it with the database's clock about once a second while it writes, and carries
 * it forward in between by its own monotonic clock, so that no write needs a round trip to learn the time.
 */
export class LedgerClock {
  /** The shortest time that a comparison's read has taken, which says how far away the database is. */
  fastestReadMs = Number.POSITIVE_INFINITY;
  #state: ClockState | undefined;
  /** The Ledger's time, and this machine's wall clock, less `performance.now()`. */
  #ledgerBase = 0;
  #localBase = 0;
  #syncedAt = 0;
  #nextStepAt = 0;
  #syncing: Promise<void> | undefined;
  #unseenPeriodMs = Number.POSITIVE_INFINITY;

  constructor(private readonly driver: Driver) {}

  now(): number {
    return Math.floor(this.#ledgerBase + performance.now());
  }

  time(): WriteTime {
    const { stepped, offset } = this.#state ?? BLANK_CLOCK;
    const now = this.now();
    return { now, stepped, wall: now - offset };
  }

  /** Gives a promise when the time cannot be trusted until it resolves, as after this machine has slept. */
  refresh(): Promise<void> | undefined {
    const monotonic = performance.now();
    if (Math.abs(Date.now() - monotonic - this.#localBase) > JUMP_MS) return this.sync();
    // The write that follows meets the same outage, and reports it.
    if (monotonic - this.#syncedAt > STORE_EVERY_MS && !this.#syncing) this.sync().catch(() => {});
    return undefined;
  }

  sync(): Promise<void> {
    this.#syncing ??= this.#syncUntilStored().finally(() => {
      this.#syncing = undefined;
      this.#syncedAt = performance.now();
    });
    return this.#syncing;
  }

  async idle(): Promise<void> {
    await this.#syncing?.catch(() => {});
  }

  /** How much of a record's apparent age may be false, among the records that are kept for `periodMs`. */
  async unseenMs(periodMs = this.#unseenPeriodMs): Promise<number> {
    this.#unseenPeriodMs = periodMs;
    await (this.refresh() ?? this.#syncing);
    return unseenMs(this.#state ?? BLANK_CLOCK);
  }

  async #syncUntilStored(): Promise<void> {
    for (let tries = 1; !(await this.#trySync()); tries++) {
      if (tries === MAX_TRIES) throw new DriverError("unavailable", "its clock could not be stored");
    }
  }

  /** False if another replica stored the clock meanwhile. */
  async #trySync(): Promise<boolean> {
    const { driver } = this;
    const own = this.#state;
    const remote = driver.dialect === "postgres";
    const [askedUptime, askedAt] = [uptimeMs(), performance.now()];
    const [marks, [database] = []] = (await driver.read(remote ? [READ_STATE, READ_WALL] : [READ_STATE], "lookup")) as [
      { name: string; value: number }[],
      { wall: number }[]?,
    ];
    const [localWall, answeredAt] = [Date.now(), performance.now()];
    this.fastestReadMs = Math.min(this.fastestReadMs, answeredAt - askedAt);
    const sample = database ? takeSample(database.wall, askedUptime) : takeSample(localWall);
    const stored = marks.length > 0 ? toState(marks) : undefined;
    const advanced = advanceClock(stored ?? own ?? (await this.#stateFromAudit(sample.wall)), own, sample);
    let { state } = advanced;

    const moves: Sql[] = [];
    // A provider that may still be working gets the time that it had left.
    if (advanced.gapMs > 0)
      moves.push(sql`update open_calls set deadline = deadline + ${advanced.gapMs} where status = 'running'`);
    if (hasSettled(state) && sample.uptimeTo >= this.#nextStepAt) {
      // Should the step fail, it does not fail every comparison after it too.
      this.#nextStepAt = sample.uptimeTo + SETTLE_MS;
      const [many] = await driver.read([LONG_QUEUE], "lookup");
      if (many?.length === 0) {
        moves.push(...moveDeadlines(state.at, -state.offset));
        state = stepClock(state);
      }
    }
    state = ageUnseen(state, this.#unseenPeriodMs);
    const write = {
      locks: [moves.length > 0 ? LOCK.everything : LOCK.clock],
      condition: sql`${markOf("clock/at")} = ${stored?.at ?? 0}`,
      statements: [...moves, writeState(state)],
    };
    const time = { now: state.at, stepped: stored?.stepped ?? 0, wall: sample.wall };
    const [written] = await driver.commit([write], time).catch((error: DriverError) => {
      if (error.kind !== "stale") throw error;
      return [];
    });
    if (!written) {
      if (moves.length > 0) this.#nextStepAt = 0;
      return false;
    }
    // The database read its clock at some moment of the round trip. The time moves only if it lies outside that span.
    const [least, most] = [state.at - answeredAt, state.at + 1 - (remote ? askedAt : answeredAt)];
    this.#ledgerBase = Math.min(most, Math.max(least, own ? this.#ledgerBase : least));
    this.#localBase = localWall - answeredAt;
    this.#state = state;
    return true;
  }

  /** Release 0.1.0 kept no clock, but its newest audit row says when it last wrote. */
  async #stateFromAudit(wall: number): Promise<ClockState | undefined> {
    const [rows] = await this.driver.read([sql`select at from audit order by seq desc limit 1`], "lookup");
    const [last] = rows as { at: number }[];
    return last && last.at <= wall ? { ...BLANK_CLOCK, at: last.at, periodStart: last.at } : undefined;
  }
}

const READ_STATE = sql`select name, value from marks where name in (${join(FIELDS.map((field) => `clock/${field}`))})`;
const READ_WALL = sql`select floor(extract(epoch from clock_timestamp()) * 1000) as wall`;
const LONG_QUEUE = sql`select 1 as many from open_calls where status = 'queued' limit 1 offset ${MOST_MOVED}`;

function toState(marks: { name: string; value: number }[]): ClockState {
  return {
    ...BLANK_CLOCK,
    ...Object.fromEntries(marks.map(({ name, value }) => [name.slice("clock/".length), value])),
  };
}

function writeState(state: ClockState): Sql {
  return sql`insert into marks (name, value) values ${bulk(FIELDS.map((field) => [`clock/${field}`, state[field]]))}
             on conflict (name) do update set value = excluded.value`;
}

/** Leaves everything that is open with the time that it had left. */
function moveDeadlines(now: number, ms: number): Sql[] {
  // A step back must not revive what has expired, so that moves as well.
  const from = now + Math.min(0, ms);
  return [
    sql`update open_calls
           set deadline = deadline + ${ms}, expires_at = expires_at + ${ms}, not_before = not_before + ${ms}`,
    sql`update approval_channels
           set next_at = next_at + ${ms}, held_until = held_until + ${ms}, rested_at = rested_at + ${ms}`,
    sql`update checks set due_at = due_at + ${ms}`,
    sql`update webhooks set next_at = next_at + ${ms}, first_try_at = first_try_at + ${ms} where next_at is not null`,
    sql`update snapshots set expires_at = expires_at + ${ms}, kept_until = kept_until + ${ms} where kept_until >= ${from}`,
    sql`update approvals set expires_at = expires_at + ${ms} where expires_at >= ${from}`,
  ];
}
