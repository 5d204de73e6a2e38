import type { ApprovalExtras } from "../approvals.js";
import { LOCK } from "../locks.js";
import { listOf, type Sql, sql } from "../sql.js";
import { type ErasePart, type ErasureTarget, inPayload, isTied, scanRows, sizeOf } from "./erasure.js";

interface Row {
  id: string;
  agent: string;
  subject: string | null;
  sessionId: string;
  payload: string | null;
  note: string | null;
}

/** A pending request expires, since nobody could see what they would approve. It needs LOCK.approvals. */
export function erasingApprovals(ids: Sql, now: number): Sql {
  return sql`
    update approvals set payload = null, note = null, subject = null,
           expires_at = case when status = 'pending' and expires_at > ${now} then ${now} else expires_at end
     where id in ${ids}`;
}

/** A context has a subject of its own, and an inherited one has another owner. */
function isContextTied(target: ErasureTarget, { payload }: Row): boolean {
  const ties = payload?.includes('"contextTies":') && (JSON.parse(payload) as ApprovalExtras).contextTies;
  if (!ties) return false;
  const [agent, sessionId, ...subjects] = ties;
  return isTied(target, { agent, sessionId }) || subjects.some((subject) => isTied(target, { subject }));
}

export const eraseApprovals: ErasePart = async (db, { tenant, target, confirm, counts }, after) => {
  const scan = {
    from: sql`approvals`,
    // The request of an open call is skipped with that call.
    where: sql`tenant || '' = ${tenant} and (payload is not null or note is not null)
      and not exists (select 1 from open_calls where open_calls.call_id = approvals.call_id)`,
    key: ["seq"],
    bytes: sizeOf("payload"),
    columns: sql`id, caller as agent, session_id as "sessionId", payload, note,
      coalesce(subject, (select substr(terms, 13, 22) from calls where calls.call_id = approvals.call_id)) as subject`,
  };
  const { rows, next } = await scanRows<Row>(db, scan, after);
  const { search } = target;
  const ids = rows
    .filter((row) =>
      search
        ? inPayload(search, row.payload) || search.inText(row.note)
        : isTied(target, row) || isContextTied(target, row),
    )
    .map(({ id }) => id);
  counts.approvals += ids.length;
  if (confirm && ids.length > 0) {
    const locks = [LOCK.approvals(tenant)];
    await db.write((now) => ({ tenant, locks, statements: [erasingApprovals(listOf(db.dialect, ids), now)] }));
  }
  return next;
};
