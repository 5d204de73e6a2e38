import {
  advanceClock,
  ageUnseen,
  BLANK_CLOCK,
  type ClockState,
  hasSettled,
  stepClock,
  takeSample,
  unseenMs,
} from "../base/steady-clock.js";
import type { Store } from "./store.js";

/** The outbox's time, which does not follow a jump of the wall clock until that has settled. */
export class LinkClock {
  #state: ClockState;

  constructor(private readonly store: Store) {
    store.run("create table if not exists clock (id integer primary key, state text not null)");
    const saved = store.get<{ state: string }>("select state from clock");
    const last = store.get<{ at: number | null }>("select max(accepted_at) as at from dispatches")?.at;
    // A release that kept no clock left only the times of its dispatches.
    const stored = saved ? JSON.parse(saved.state) : last && { ...BLANK_CLOCK, at: last, periodStart: last };
    this.#state = advanceClock(stored || undefined, undefined, takeSample(Date.now())).state;
  }

  now(): number {
    this.#state = advanceClock(this.#state, this.#state, takeSample(Date.now())).state;
    return this.#state.at;
  }

  /** For use inside `write`. Stores the clock, and gives the time before which records are certainly `ageMs` old. */
  certainlyBefore(ageMs: number): number {
    this.now();
    let state = ageUnseen(this.#state, ageMs);
    if (hasSettled(state)) {
      // A step forward may be time that really passed, in which Reach may have forgotten a call. So it does count
      // towards the age of `sent_at`.
      const move = `update dispatches set expires_at = expires_at + ?1, sent_at = sent_at + min(?1, 0)
                     where state = 'waiting'`;
      this.store.run(move, -state.offset);
      state = stepClock(state);
    }
    this.store.run("replace into clock values (1, ?)", JSON.stringify(state));
    this.#state = state;
    return state.at - unseenMs(state) - ageMs;
  }
}
