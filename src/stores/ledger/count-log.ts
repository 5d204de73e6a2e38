import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { markOf, raw, type Sql, setMark, sql } from "./sql.js";
import { countBytes } from "./stored-bytes.js";
import { addToTotals, type CountedCalls, HOUR_MS, latencyOf, TIMING, type TimedReceipts } from "./totals.js";

const BATCH_ROWS = 1000;

/** How far the totals and the audit have been built. Retention takes nothing beyond that. */
export const COUNTED = { changes: markOf("counted/changes"), calls: markOf("counted/calls") } as const;

type Span = Record<"changes" | "calls" | "lastChange" | "lastCall", number>;

/**
 * Builds the totals, the stored bytes and the audit of allowed calls from the log, in batches. When it resolves, they
 * cover everything that was committed before it was called, so whatever reads them calls it first.
 */
export async function countLog(db: Database): Promise<void> {
  const settled = await db.settledSeq();
  for (let more = true; more; ) more = await countBatch(db, settled);
}

async function countBatch(db: Database, settled: number): Promise<boolean> {
  const last = (table: keyof typeof COUNTED): Sql => sql`
    coalesce((select max(seq) from (select seq from ${raw(table)} where seq > ${COUNTED[table]} and seq <= ${settled}
                                     order by seq limit ${BATCH_ROWS}) as batch), ${COUNTED[table]})`;
  const readSpan = async (): Promise<Span | undefined> => {
    const [span] = (await db.lookUp(sql`
      select ${COUNTED.changes} as changes, ${COUNTED.calls} as calls, ${last("changes")} as "lastChange",
             ${last("calls")} as "lastCall"`)) as [Span];
    return span.lastChange > span.changes || span.lastCall > span.calls ? span : undefined;
  };
  // With nothing to count, nothing is written, not even the clock.
  let span = await readSpan();
  if (!span) return false;
  let tries = 0;
  return db.transact(async ({ commit }) => {
    if (tries++ > 0) span = await readSpan();
    if (!span) return false;
    const { changes, calls, lastChange, lastCall } = span;
    const receipts = sql`from changes where seq > ${changes} and seq <= ${lastChange} and call_seq + 0 is not null`;
    const groups = await db.lookUp<Omit<CountedCalls, "latencyMs"> & TimedReceipts>(sql`
      select tenant, agent as caller, capability, status, cost,
             case when error like '{"reason":"timeout"%' then 1 else 0 end as "timedOut", at / ${raw(`${HOUR_MS}`)} as hour,
             ${TIMING}, count(*) as calls
        ${receipts} group by 1, 2, 3, 4, 5, 6, 7, 8, 9`);
    const counted = groups.map((group) => ({ ...group, latencyMs: latencyOf(group) }));
    const { results } = await commit({
      locks: [LOCK.totals],
      condition: sql`${COUNTED.changes} = ${changes} and ${COUNTED.calls} = ${calls}`,
      statements: [
        sql`insert into audit (tenant, at, agent, action, subject, outcome, basis, request_id, token_id)
            select tenant, accepted_at, caller, 'call', capability, 'allowed', basis, request_id, token_id from calls
             where seq > ${calls} and seq <= ${lastCall} order by seq`,
        countBytes(sql`select 'receipts', tenant, agent, sum(bytes) ${receipts} group by 2, 3`),
        ...addToTotals(counted),
        setMark("counted/changes", lastChange),
        setMark("counted/calls", lastCall),
      ],
    });
    return results[0]?.count === BATCH_ROWS || lastChange - changes >= BATCH_ROWS;
  });
}
