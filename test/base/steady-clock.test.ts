import fc from "fast-check";
import { expect, test } from "vitest";
import {
  advanceClock,
  ageUnseen,
  type ClockState,
  hasSettled,
  stepClock,
  unseenMs,
} from "../../src/base/steady-clock.js";

const DAY_MS = 86_400_000;
const WEEK_MS = 7 * DAY_MS;
const spans = fc.constantFrom(10, 4000, 300_000, DAY_MS, 8 * DAY_MS);

/** What happens before each transaction, which one of three machines then runs on their shared store. */
const turns = fc.array(
  fc.record({
    machine: fc.nat(2),
    passMs: spans,
    jumpMs: fc.constantFrom(0, 0, ...[2000, 300_000, DAY_MS, 8 * DAY_MS].flatMap((ms) => [ms, -ms])),
    restart: fc.boolean(),
  }),
  { maxLength: 40, size: "max" },
);

function simulate(history: { machine: number; passMs: number; jumpMs: number; restart: boolean }[]) {
  let [real, wall] = [0, 1000 * DAY_MS];
  const own: (ClockState | undefined)[] = [];
  let stored: ClockState | undefined;
  const commit = (machine: number) => {
    const uptime = real + machine * 1_000_000;
    const sample = { wall, uptimeFrom: uptime, uptimeTo: uptime, boot: machine + 1 };
    const { state } = advanceClock(stored, own[machine], sample);
    own[machine] = ageUnseen(hasSettled(state) ? stepClock(state) : state, WEEK_MS);
    stored = own[machine];
    return { real, wall, state: stored };
  };
  for (const machine of [0, 1, 2]) commit(machine);
  return history.map(({ machine, passMs, jumpMs, restart }) => {
    real += passMs;
    wall += passMs + jumpMs;
    if (restart) own[machine] = undefined;
    return commit(machine);
  });
}

test("while its writers keep running, a store's time less its steps is real time, whatever the wall clock does", () => {
  fc.assert(
    fc.property(turns, (history) => {
      for (const { real, state } of simulate(history.map((turn) => ({ ...turn, restart: false }))))
        expect(state.at - state.stepped).toBe(1000 * DAY_MS + real);
    }),
    { seed: 9, numRuns: 300 },
  );
});

test("no record counts as a week old before it is, across jumps and restarts", () => {
  fc.assert(
    fc.property(turns, (history) => {
      const commits = simulate(history);
      for (const [index, { real, state }] of commits.entries()) {
        const deleted = commits.slice(0, index).filter((made) => made.state.at < state.at - unseenMs(state) - WEEK_MS);
        expect(deleted.filter((made) => real - made.real < WEEK_MS - 60_000)).toEqual([]);
      }
    }),
    { seed: 9, numRuns: 1000 },
  );
});
