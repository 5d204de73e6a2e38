import type { SentWording } from "./call-writes.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL } from "./signals.js";
import { empty, join, matching, type Sql, sql } from "./sql.js";

export interface LearnedWording extends Omit<SentWording, "tenant"> {
  /** 1 once the caller has sent it with more than one capability. */
  contested: number;
  learnedAt: number;
}

/** Each agent keeps this many, the most recently used. */
export const WORDINGS_KEPT = 5000;
/** A repeat of a wording that tells nothing new is written only if its last use is older than this. */
export const WORDING_USE_PRECISION_MS = 60_000;

export function noteWordingStatement({ id, tenant, caller, capability, intent, ties }: SentWording, now: number): Sql {
  return sql`
    insert into wordings (id, tenant, caller, first_capability, intent, used_at, subject, session_id)
    values (${id}, ${tenant}, ${caller}, ${capability}, ${intent}, ${now}, ${ties?.subject ?? null}, ${ties?.sessionId ?? null})
    on conflict (id) do update set used_at = excluded.used_at,
      contested = case when wordings.first_capability = excluded.first_capability then wordings.contested else 1 end
    where wordings.first_capability <> excluded.first_capability or wordings.used_at < ${now - WORDING_USE_PRECISION_MS}`;
}

export async function noteWording(db: Database, wording: SentWording): Promise<void> {
  const { tenant, caller } = wording;
  const locks = [LOCK.wordings(tenant, caller)];
  await db.write((now) => ({ tenant, agent: caller, locks, statements: [noteWordingStatement(wording, now)] }));
}

/** Deletes the least used wordings of the agents that have lately noted one, and have too many. */
export async function trimWordings(db: Database): Promise<void> {
  const byUse = (tenant: Sql | string, caller: Sql | string): Sql =>
    sql`select id from wordings where tenant = ${tenant} and caller = ${caller} order by used_at desc`;
  const full = await db.search<{ tenant: string; caller: string }>(sql`
    select tenant, caller
      from (select distinct tenant || '' as tenant, caller from wordings where used_at > ${db.now() - WORDING_USE_PRECISION_MS}) as busy
     where exists (${byUse(sql`busy.tenant`, sql`busy.caller`)} limit 1 offset ${WORDINGS_KEPT})`);
  for (const { tenant, caller } of full) {
    const trim = sql`delete from wordings where id in (${byUse(tenant, caller)} limit 100000 offset ${WORDINGS_KEPT})`;
    await db.write(() => ({ tenant, agent: caller, locks: [LOCK.wordings(tenant, caller)], statements: [trim] }));
  }
}

export async function readWordingUse(
  db: Database,
  id: string,
): Promise<{ learned?: string; only?: string } | undefined> {
  const [row] = await db.lookUp<{ capability: string | null; first: string; contested: number }>(
    sql`select capability, first_capability as first, contested from wordings where id = ${id}`,
  );
  return row && { learned: row.capability ?? undefined, only: row.contested ? undefined : row.first };
}

const COLUMNS = sql`id, caller, capability, intent, contested, learned_at as "learnedAt"`;

export async function readLearned(
  db: Database,
  { tenant, caller, since }: { tenant: string; caller: string; since: number },
): Promise<{ total: number; wordings: LearnedWording[] }> {
  const learned = sql`from wordings where tenant = ${tenant} and caller = ${caller} and capability is not null`;
  const [count] = await db.search<{ total: number }>(sql`select count(*) as total ${learned}`);
  const wordings = await db.search<LearnedWording>(
    sql`select ${COLUMNS} ${learned} and learned_at >= ${since} order by learned_at, id`,
  );
  return { total: count?.total ?? 0, wordings };
}

export interface LearnedFilter {
  tenant: string;
  caller?: string;
  capability?: string;
}

export function listLearned(
  db: Database,
  { limit, after, ...filter }: LearnedFilter & { limit: number; after?: Pick<LearnedWording, "learnedAt" | "id"> },
): Promise<LearnedWording[]> {
  const { tenant, caller, capability } = filter;
  return db.search(sql`
    select ${COLUMNS} from wordings where tenant = ${tenant} and capability is not null ${matching({ caller, capability })}
       ${after ? sql`and (learned_at, id) < (${after.learnedAt}, ${after.id})` : empty}
     order by learned_at desc, id desc limit ${limit}`);
}

export async function forgetLearned(
  db: Database,
  { tenant, caller, capability, ids }: LearnedFilter & { ids: string[] },
): Promise<number> {
  const where = sql`tenant = ${tenant} ${matching({ caller, capability })}
    ${ids.length > 0 ? sql`and id in (${join(ids)})` : empty}`;
  const callers = await db.search<{ caller: string; learned: number }>(
    sql`select caller, count(capability) as learned from wordings where ${where} group by caller`,
  );
  const locks = callers.map((one) => LOCK.wordings(tenant, one.caller));
  await db.write(() => ({ tenant, locks, statements: [sql`delete from wordings where ${where}`] }));
  for (const one of callers) db.signal(SIGNAL.learned(tenant, one.caller));
  return callers.reduce((sum, { learned }) => sum + learned, 0);
}
