import { LOCK } from "../locks.js";
import { sql } from "../sql.js";
import { ERASED, type ErasePart, scanRows, sizeOf } from "./erasure.js";

// The audit holds users' text in two places: the note of an admin who settles a call, and a capability's name that a
// refused caller made up. Nothing else of it can be erased, so an erasure cannot hide who did what.

interface Row {
  seq: number;
  action: string;
  subject: string;
  basis: string;
}

/** These rows outlive their calls and refusals, so a search by text looks at them too. */
export const eraseAuditNotes: ErasePart = async (db, { tenant, target, confirm, counts, isCapability }, after) => {
  const { search } = target;
  if (!search) return undefined;
  const scan = {
    from: sql`audit`,
    where: sql`tenant = ${tenant} and outcome <> 'allowed'`,
    key: ["at", "seq"],
    bytes: sizeOf("subject", "basis"),
    columns: sql`seq, action, subject, basis`,
  };
  const { rows, next } = await scanRows<Row>(db, scan, after);
  const statements = rows.flatMap(({ seq, action, subject, basis }) => {
    const [facts, ...note] = basis.split(": ");
    if (action === "call.resolve" && search.inText(note.join(": ")))
      return sql`update audit set basis = ${facts} where seq = ${seq}`;
    if (action === "call" && subject !== ERASED && !isCapability(subject) && search.inText(subject))
      return sql`update audit set subject = ${ERASED} where seq = ${seq}`;
    return [];
  });
  counts.auditNotes += statements.length;
  if (confirm && statements.length > 0) await db.write(() => ({ tenant, locks: [LOCK.totals], statements }));
  return next;
};
