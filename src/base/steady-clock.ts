import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import os from "node:os";

// A store's time is the wall clock for as long as that keeps pace with the machine's uptime, which nobody can set.
// When the wall clock jumps, the store's time goes on from where it was.

/**
 * The store's time follows jumps that are smaller than this. It is less than the grace period that a deadline has
 * beyond its timeout.
 */
export const JUMP_MS = 1500;
/** A wall clock that has kept its new setting for this long is taken to be right. */
export const SETTLE_MS = 5 * 60_000;
/** A server that runs writes far more often than this. */
const LONGEST_SILENCE_MS = 30_000;

/** A reading of a wall clock, made at some moment between two uptimes of this machine. */
export interface Sample {
  wall: number;
  uptimeFrom: number;
  uptimeTo: number;
  /** Tells one boot from another; 0 where the system does not say. */
  boot: number;
}

/** What a store keeps of its clock. Every field is a whole number. */
export interface ClockState extends Omit<Sample, "wall"> {
  /** The store's time at the sample. */
  at: number;
  /** The store's time less the wall clock's: 0, except after a jump that has not settled. */
  offset: number;
  offsetSince: number;
  /** The sum of the steps by which the store's time has joined a wall clock that settled. */
  stepped: number;
  /**
   * Time that passed according to the wall clock but that no uptime measured, in the period since `periodStart` and in
   * the one before it.
   */
  unseen: number;
  unseenBefore: number;
  periodStart: number;
}

export const BLANK_CLOCK: ClockState = {
  at: 0,
  offset: 0,
  offsetSince: 0,
  stepped: 0,
  unseen: 0,
  unseenBefore: 0,
  periodStart: 0,
  uptimeFrom: 0,
  uptimeTo: 0,
  boot: 0,
};

/** Unlike `performance.now`, it counts a machine's sleep and outlasts the process. */
export function uptimeMs(): number {
  return Math.round(os.uptime() * 1000);
}

function readBoot(): number {
  try {
    return Number.parseInt(hash("sha256", readFileSync("/proc/sys/kernel/random/boot_id")).slice(0, 12), 16);
  } catch {
    return 0;
  }
}
const BOOT = readBoot();

/** `uptimeFrom` is for a wall clock that took a while to ask. */
export function takeSample(wall: number, uptimeFrom?: number): Sample {
  const uptimeTo = uptimeMs();
  return { wall, uptimeFrom: uptimeFrom ?? uptimeTo, uptimeTo, boot: BOOT };
}

/**
 * Works out the state at a new sample. `own` is the last state that this process stored or worked out, and `stored` is
 * the store's, which another process may have written since. `gapMs` is the time that passed while no uptime could
 * measure it, such as during a reboot. Only the wall clock can tell how long that was.
 */
export function advanceClock(
  stored: ClockState | undefined,
  own: ClockState | undefined,
  { wall, ...uptimes }: Sample,
): { state: ClockState; gapMs: number } {
  if (!stored) return { state: { ...BLANK_CLOCK, ...uptimes, at: wall, periodStart: wall }, gapMs: 0 };
  const sameBoot = uptimes.boot !== 0 && uptimes.boot === stored.boot && uptimes.uptimeTo >= stored.uptimeFrom;
  const known = own ?? (sameBoot ? stored : undefined);
  let [earliest, latest] = [stored.at, Number.POSITIVE_INFINITY];
  if (known) {
    const then = known.at + stored.stepped - known.stepped;
    earliest = Math.max(stored.at, then + uptimes.uptimeFrom - known.uptimeTo);
    latest = Math.max(stored.at, then + uptimes.uptimeTo - known.uptimeFrom);
  }
  const fitting = [wall, wall + stored.offset].filter((at) => at >= earliest - JUMP_MS && at <= latest + JUMP_MS);
  const at = fitting.length === 0 ? earliest : known ? (fitting[0] as number) : Math.min(...fitting);
  const offset = at - wall;
  // Another machine may have started on a clock that is behind, and nothing here measures the time since it wrote.
  const measuredMs = !known ? JUMP_MS : uptimes.boot === stored.boot ? Number.POSITIVE_INFINITY : LONGEST_SILENCE_MS;
  const gapMs = at - stored.at > measuredMs ? at - stored.at : 0;
  const offsetSince = offset === stored.offset ? stored.offsetSince : at;
  return { state: addUnseen({ ...stored, ...uptimes, at, offset, offsetSince }, gapMs), gapMs };
}

export function hasSettled({ at, offset, offsetSince }: ClockState): boolean {
  return offset !== 0 && at - offsetSince >= SETTLE_MS;
}

/**
 * Sets the store's time to the wall clock. The store must move its open deadlines by `-state.offset` in the same
 * transaction.
 */
export function stepClock(state: ClockState): ClockState {
  const { at, offset, stepped } = state;
  return addUnseen({ ...state, at: at - offset, offset: 0, stepped: stepped - offset }, -offset);
}

function addUnseen(state: ClockState, ms: number): ClockState {
  return { ...state, unseen: state.unseen + Math.max(0, ms), periodStart: state.periodStart + ms };
}

/** How much of a record's apparent age may be false. */
export function unseenMs({ unseen, unseenBefore }: ClockState): number {
  return unseen + unseenBefore;
}

/**
 * Forgets unmeasured time once `periodMs` of measured time have passed after it, because every earlier record is then
 * at least that old anyway.
 */
export function ageUnseen(state: ClockState, periodMs: number): ClockState {
  if (state.at - state.periodStart < periodMs) return state;
  return { ...state, unseen: 0, unseenBefore: state.unseen, periodStart: state.at };
}
