import { BATCH_ROWS, withinBatch } from "../batches.js";
import type { Database } from "../database.js";
import { LOCK } from "../locks.js";
import { deleting } from "../snapshots.js";
import { empty, join, listOf, matching, raw, type Sql, sql } from "../sql.js";
import { type ErasePart, type Erasure, type ErasureCall, isTied, SEARCH_BYTES } from "./erasure.js";

const SESSIONS_A_BATCH = 100;

interface Layer {
  ref: string;
  agent: string;
  sessionId: string;
  subject: string | null;
  baseRef: string | null;
  bytes: number;
}

/** The `contextRef` in the terms of the call `c`. */
const contextRefOf = (db: Database): Sql =>
  raw(`substr(c.terms, ${db.dialect === "sqlite" ? "instr" : "strpos"}(c.terms, '"contextRef":"') + 14, 36)`);

/** Layers build on each other only within a session, so a batch is some whole sessions. */
export const eraseSnapshots: ErasePart = async (db, erasure, after) => {
  const { tenant, target, confirm, counts } = erasure;
  const rest = sql`from snapshots where tenant = ${tenant} ${matching({ owner: target.agent, session_id: target.sessionId })}
    ${after ? sql`and (owner, session_id) > (${join(after)})` : empty}`;
  const sessions = await db.search<{ owner: string; id: string }>(
    sql`select distinct owner, session_id as id ${rest} order by 1, 2 limit ${SESSIONS_A_BATCH}`,
  );
  const last = sessions.at(-1);
  if (!last) return undefined;
  const layers = await db.search<Layer>(sql`
    select ref, owner as agent, session_id as "sessionId", subject, base_ref as "baseRef", bytes ${rest}
       and (owner, session_id) <= (${last.owner}, ${last.id})`);
  const byRef = new Map(layers.map((layer) => [layer.ref, layer]));
  const stacks = new Map<string, string[]>();
  /** The layer and those beneath it. */
  function stackOf(ref: string): string[] {
    const base = byRef.get(ref)?.baseRef;
    const stack = stacks.get(ref) ?? [ref, ...(base ? stackOf(base) : [])];
    stacks.set(ref, stack);
    return stack;
  }

  const matched = await findMatching(db, erasure, layers, stackOf);
  const due = layers.filter(({ ref }) => stackOf(ref).some((one) => matched.has(one)));
  const inUse = await findInUse(db, erasure, due, stackOf);
  const free = due.filter(({ ref }) => !inUse.has(ref));
  counts.snapshots += free.length;
  if (confirm) {
    const write = (statements: Sql[]) => db.write(() => ({ tenant, locks: [LOCK.quota(tenant)], statements }));
    const among = (some: Layer[]): Sql =>
      sql`ref in ${listOf(
        db.dialect,
        some.map(({ ref }) => ref),
      )}`;
    // The calls that led to these layers are about to be erased, and a later erasure must still find what is left.
    for (const batch of batchesOf(target.subject ? due : []))
      await write([sql`update snapshots set subject = ${target.subject} where ${among(batch)} and subject is null`]);
    // From the top down, so that no layer is ever left without its base.
    free.sort((a, b) => stackOf(b.ref).length - stackOf(a.ref).length);
    for (const batch of batchesOf(free)) await write(deleting(among(batch), sql`(${tenant})`));
  }
  return sessions.length < SESSIONS_A_BATCH ? undefined : [last.owner, last.id];
};

function* batchesOf(layers: Layer[], maxBytes?: number): Generator<Layer[]> {
  for (let at = 0; at < layers.length; ) {
    const batch = withinBatch(layers.slice(at, at + BATCH_ROWS), maxBytes);
    at += batch.length;
    yield batch;
  }
}

async function findMatching(
  db: Database,
  { tenant, target }: Erasure,
  layers: Layer[],
  stackOf: (ref: string) => string[],
): Promise<Set<string>> {
  const { search, subject } = target;
  const matched = new Set(layers.flatMap((layer) => (isTied(target, layer) ? layer.ref : [])));
  if (search) {
    for (const batch of batchesOf(layers, SEARCH_BYTES)) {
      const refs = batch.map(({ ref }) => ref);
      const rows = await db.search<Record<"ref" | "sessionId" | "share" | "fields", string>>(
        sql`select ref, session_id as "sessionId", share, fields from snapshots where ref in ${listOf(db.dialect, refs)}`,
      );
      for (const { ref, sessionId, share, fields } of rows)
        if (search.inText(sessionId) || search.inJson(share) || search.inJson(fields)) matched.add(ref);
    }
  }
  if (!subject) return matched;

  const sessions = [...new Set(layers.map(({ sessionId }) => sessionId))];
  const used = await db.search<{ ref: string; subject: string }>(sql`
    select distinct ${contextRefOf(db)} as ref, substr(c.terms, 13, 22) as subject from calls as c
     where c.tenant = ${tenant} and c.session_id in ${listOf(db.dialect, sessions)}
       and c.terms like '{"subject":%"contextRef":%'`);
  // What a subject's context builds on goes with it, unless another subject's context builds on it too.
  const ties = [...layers, ...used].filter((tie) => tie.subject !== null);
  const others = new Set(ties.flatMap((tie) => (tie.subject === subject ? [] : stackOf(tie.ref))));
  for (const { ref } of ties.filter((tie) => tie.subject === subject)) {
    for (const one of stackOf(ref)) if (one === ref || !others.has(one)) matched.add(one);
  }
  return matched;
}

/** The layers that open calls need, and that would make those calls fail if they went. */
async function findInUse(
  db: Database,
  erasure: Erasure,
  due: Layer[],
  stackOf: (ref: string) => string[],
): Promise<Set<string>> {
  if (due.length === 0) return new Set();
  const refs = due.map(({ ref }) => ref);
  const calls = await db.search<ErasureCall & { ref: string }>(sql`
    select c.call_id as "callId", c.caller, c.capability, ${contextRefOf(db)} as ref
      from open_calls as o cross join calls as c
     where c.seq = o.seq and o.tenant = ${erasure.tenant} and ${contextRefOf(db)} in ${listOf(db.dialect, refs)}`);
  for (const { ref: _, ...call } of calls) erasure.noteCall("openCalls", call);
  return new Set(calls.flatMap(({ ref }) => stackOf(ref)));
}
