import { SIGNAL } from "./signals.js";
import { rowsStatement, sql, type Tx } from "./sql.js";

/** One caller's part of a capability's queue. The table keeps its size, so that nothing counts queued rows. */
export interface Lane {
  tenant: string;
  capability: string;
  caller: string;
  priority: number;
}

interface LaneChange extends Lane {
  queued: number;
  bytes: number;
  turn: number;
  /** The lane's size before the transaction, once it has been read. */
  stored?: number;
}

const LANE = { tenant: "text", capability: "text", caller: "text", priority: "bigint" } as const;
const RESIZE = rowsStatement<LaneChange>(
  { ...LANE, queued: "bigint", bytes: "bigint", turn: "bigint" },
  `insert into lanes (tenant, capability, caller, priority, queued, bytes, last_turn)
   select :tenant, :capability, :caller, :priority, :queued, :bytes, :turn {from rows} where true
   on conflict (tenant, capability, caller, priority) do update
   set queued = lanes.queued + excluded.queued, bytes = lanes.bytes + excluded.bytes,
       last_turn = case when excluded.last_turn > lanes.last_turn then excluded.last_turn else lanes.last_turn end`,
);
const DROP_EMPTY = rowsStatement<Lane>(
  LANE,
  `delete from lanes where queued <= 0 and (tenant, capability, caller, priority) in
   (select :tenant, :capability, :caller, :priority {from rows})`,
);
const BACKLOG = rowsStatement<Pick<Lane, "tenant" | "capability">>(
  { tenant: "text", capability: "text" },
  `select :tenant as tenant, :capability as capability,
     (select sum(queued) from lanes where tenant = :tenant and capability = :capability) as calls,
     (select sum(queued) from lanes where tenant = :tenant and capability = :capability and priority = 0) as invokes
   {from rows}`,
);

export interface Backlog {
  calls: number;
  invokes: number;
}

/** The queues of the given capabilities, by `tenant/capability`. */
export async function readBacklogs(tx: Tx, calls: Lane[]): Promise<Map<string, Backlog>> {
  const distinct = new Map(calls.map((call) => [`${call.tenant}/${call.capability}`, call]));
  const rows = await tx.forRows<Lane, Lane & Partial<Backlog>>(BACKLOG, [...distinct.values()]);
  return new Map(
    rows.map((row) => [`${row.tenant}/${row.capability}`, { calls: row.calls ?? 0, invokes: row.invokes ?? 0 }]),
  );
}

/** Collects a transaction's changes to the lanes. */
export class LaneChanges {
  readonly #changes = new Map<string, LaneChange>();

  constructor(private readonly tx: Tx) {}

  /**
   * A new call's place in the queue. Each caller's turns count up from the head, so one that has queued 100,000
   * calls and one that queues its first are served alternately.
   */
  async nextTurn(lane: Lane): Promise<number> {
    const change = this.#of(lane);
    if (change.turn === 0) {
      const { tenant, capability, caller, priority } = lane;
      const [row] = await this.tx.query<{ head: number | null; last: number | null }>(sql`
        select (select min(turn) from calls where status = 'queued' and tenant = ${tenant}
                   and capability = ${capability} and priority = ${priority}) as head,
               (select last_turn from lanes where tenant = ${tenant} and capability = ${capability}
                   and caller = ${caller} and priority = ${priority}) as last`);
      change.turn = Math.max(row?.head ?? 0, row?.last ?? 0);
    }
    return ++change.turn;
  }

  /** How many calls the lane has, with those of this transaction. */
  async queued(lane: Lane): Promise<number> {
    const change = this.#of(lane);
    if (change.stored === undefined) {
      const [row] = await this.tx.query<{ queued: number }>(sql`
        select queued from lanes where tenant = ${lane.tenant} and capability = ${lane.capability}
           and caller = ${lane.caller} and priority = ${lane.priority}`);
      change.stored = row?.queued ?? 0;
    }
    return change.stored + change.queued;
  }

  enter(lane: Lane, bytes: number): void {
    const change = this.#of(lane);
    change.queued++;
    change.bytes += bytes;
    this.tx.signal(SIGNAL.queued(lane.tenant, lane.capability));
  }

  leave(lane: Lane, bytes: number): void {
    const change = this.#of(lane);
    change.queued--;
    change.bytes -= bytes;
  }

  async save(): Promise<void> {
    const changes = [...this.#changes.values()];
    await this.tx.forRows(RESIZE, changes);
    await this.tx.forRows(
      DROP_EMPTY,
      changes.filter((change) => change.queued <= 0),
    );
  }

  #of({ tenant, capability, caller, priority }: Lane): LaneChange {
    const key = `${tenant}/${capability}/${caller}/${priority}`;
    const change = this.#changes.get(key) ?? { tenant, capability, caller, priority, queued: 0, bytes: 0, turn: 0 };
    this.#changes.set(key, change);
    return change;
  }
}
