import { LOCK } from "../locks.js";
import type { RefusalRow } from "../refusals.js";
import { matching, type Sql, sql } from "../sql.js";
import { ERASED, type ErasePart, isTied, scanRows, sizeOf, type TextSearch } from "./erasure.js";
import { eraseProposalsOf } from "./learning.js";

type Row = Pick<RefusalRow, "seq" | "at" | "caller" | "requestId" | "capability" | "reason">;

/** Candidates are left out: they are Reach's own words. */
function holds(search: TextSearch, { intent, message, details, ties }: RefusalRow["body"]): boolean {
  const { fields = [], metadata = {} } = details;
  const texts = [intent, message, ties?.sessionId, ...[metadata, ...fields].flatMap((one) => Object.values(one))];
  return texts.some((text) => typeof text === "string" && search.inText(text));
}

export const eraseRefusals: ErasePart = async (db, erasure, after) => {
  const { tenant, target, confirm, counts, isCapability } = erasure;
  const { search } = target;
  const scan = {
    from: sql`refusals`,
    where: sql`tenant = ${tenant} ${matching({ caller: target.agent })}`,
    key: ["seq"],
    bytes: sizeOf("body"),
    columns: sql`seq, at, caller, request_id as "requestId", capability, reason, body`,
  };
  const { rows, next } = await scanRows<Row & { body: string }>(db, scan, after);
  const isMadeUp = ({ capability }: Row): boolean => capability !== "" && !isCapability(capability);
  const found = rows.flatMap((row) => {
    const body: RefusalRow["body"] = JSON.parse(row.body);
    const isInId = search?.inText(row.requestId);
    if (isInId) counts.keptIds++;
    const matches = search
      ? isInId || holds(search, body) || (isMadeUp(row) && search.inText(row.capability))
      : isTied(target, { ...body.ties, agent: row.caller });
    return matches && !body.erased ? { ...row, body } : [];
  });
  counts.refusals += found.length;
  await eraseProposalsOf(
    db,
    erasure,
    found.map(({ body }) => body.intent),
  );
  if (!confirm || found.length === 0) return next;

  const statements = found.flatMap((row): Sql[] => {
    const { seq, at, caller, requestId, capability, reason } = row;
    const body: RefusalRow["body"] = { erased: true, message: "", traceId: row.body.traceId, details: {} };
    const erase = sql`update refusals set body = ${JSON.stringify(body)} where seq = ${seq}`;
    // The name of a capability that has since been deleted stays, unless it is what was searched for.
    if (!isMadeUp(row) || !(reason === "no_match" || search?.inText(capability))) return [erase];
    return [
      erase,
      sql`update refusals set capability = ${ERASED} where seq = ${seq}`,
      sql`update audit set subject = ${ERASED}
           where tenant = ${tenant} and agent = ${caller} and at = ${at} and action = 'call' and request_id = ${requestId}
             and subject = ${capability}`,
    ];
  });
  await db.write(() => ({ tenant, locks: [LOCK.totals], statements }));
  return next;
};
