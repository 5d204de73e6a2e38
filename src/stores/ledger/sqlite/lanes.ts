import { PRIORITY } from "../../../calls/model/call.js";
import type { Lane } from "../call-writes.js";
import type { Connection } from "./connection.js";

const IN_LANE = "tenant = ?1 and capability = ?2 and caller = ?3 and priority = ?4";
const keyOf = ({ tenant, capability, caller, priority }: Lane): unknown[] => [tenant, capability, caller, priority];

/** How many calls wait for a capability, and how many of them are Invokes. */
export interface Backlog {
  calls: number;
  invokes: number;
}

/** The sizes of the queues during one transaction. */
export class Lanes {
  readonly #backlogs = new Map<string, Backlog>();

  constructor(private readonly db: Connection) {}

  backlog({ tenant, capability }: Lane): Backlog {
    const key = `${tenant}/${capability}`;
    let backlog = this.#backlogs.get(key);
    if (!backlog) {
      const [calls = 0, invokes = 0] =
        this.db.row<[number, number]>(
          "select total(queued), total(queued * (priority = 0)) from lanes where tenant = ? and capability = ?",
          [tenant, capability],
        ) ?? [];
      backlog = { calls, invokes };
      this.#backlogs.set(key, backlog);
    }
    return backlog;
  }

  queued(lane: Lane): number {
    return this.db.row<[number]>(`select queued from lanes where ${IN_LANE}`, keyOf(lane))?.[0] ?? 0;
  }

  /**
   * A new call's place in the queue. Each caller's turns count up from the head, so one that has queued 100,000
   * calls and one that queues its first are served alternately.
   */
  nextTurn(lane: Lane): number {
    const next = `select 1 + max(coalesce((select last_turn from lanes where ${IN_LANE}), 0),
      coalesce((select min(turn) from open_calls
                 where status = 'queued' and tenant = ?1 and capability = ?2 and priority = ?4), 0))`;
    return (this.db.row(next, keyOf(lane)) as [number])[0];
  }

  enter(lane: Lane, bytes: number, turn = 0): void {
    this.#count(lane, 1);
    this.db.run(
      `insert into lanes (tenant, capability, caller, priority, queued, bytes, last_turn) values (?, ?, ?, ?, 1, ?, ?)
       on conflict do update
       set queued = queued + 1, bytes = bytes + excluded.bytes, last_turn = max(last_turn, excluded.last_turn)`,
      [...keyOf(lane), bytes, turn],
    );
  }

  leave(lane: Lane, bytes: number): void {
    this.#count(lane, -1);
    const key = keyOf(lane);
    const shrink = `update lanes set queued = queued - 1, bytes = bytes - ?5 where ${IN_LANE} and queued > 1`;
    if (this.db.run(shrink, [...key, bytes]).changes === 0) this.db.run(`delete from lanes where ${IN_LANE}`, key);
  }

  #count(lane: Lane, change: 1 | -1): void {
    const backlog = this.backlog(lane);
    backlog.calls += change;
    if (lane.priority === PRIORITY.invoke) backlog.invokes += change;
  }
}
