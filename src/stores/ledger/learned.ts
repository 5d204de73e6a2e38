import { empty, join, matching, rowsStatement, sql, type Tx } from "./sql.js";

/** A wording that a caller sent together with a capability's name. */
export interface SentWording {
  /** Stands for the tenant, the caller and the wording. */
  id: string;
  tenant: string;
  caller: string;
  capability: string;
  /** The intent without the call's ids, numbers, dates and addresses. */
  intent: string;
}

export interface LearnedWording extends Omit<SentWording, "tenant"> {
  /** 1 once the caller has sent it with more than one capability. */
  contested: number;
  learnedAt: number;
}

/** Each agent keeps at least this many, the most recently used. Some slack lets the rest go in batches. */
export const WORDINGS_KEPT = 5000;
const SLACK = 250;
const USE_PRECISION_MS = 60_000;

// A repeat that tells nothing new writes nothing.
const NOTE = rowsStatement<SentWording & { now: number }>(
  { id: "text", tenant: "text", caller: "text", capability: "text", intent: "text", now: "bigint" },
  `insert into wordings (id, tenant, caller, first_capability, intent, used_at)
   select :id, :tenant, :caller, :capability, :intent, :now {from rows} where true
   on conflict (id) do update set used_at = excluded.used_at,
     contested = case when wordings.first_capability = excluded.first_capability then wordings.contested else 1 end
   where wordings.first_capability <> excluded.first_capability
      or wordings.used_at < excluded.used_at - ${USE_PRECISION_MS}
   returning tenant, caller`,
);

/** Notes what each wording was sent with. Nothing is learned until a call succeeds. */
export async function noteWordings(tx: Tx, sent: SentWording[]): Promise<undefined[]> {
  const written = new Map<string, { tenant: string; caller: string }>();
  // PostgreSQL takes a row only once in a statement, so a second capability for one wording goes in the next.
  for (let rest = sent; rest.length > 0; ) {
    const rows = new Map(rest.toReversed().map((one) => [one.id, { ...one, now: tx.now }]));
    rest = rest.filter(({ id, capability }) => rows.get(id)?.capability !== capability);
    for (const row of await tx.forRows<SentWording & { now: number }, SentWording>(NOTE, [...rows.values()])) {
      written.set(`${row.tenant}/${row.caller}`, row);
    }
  }
  for (const { tenant, caller } of written.values()) {
    const byUse = sql`from wordings where tenant = ${tenant} and caller = ${caller} order by used_at desc`;
    if ((await tx.query(sql`select 1 as found ${byUse} limit 1 offset ${WORDINGS_KEPT + SLACK}`)).length === 0)
      continue;
    await tx.query(sql`delete from wordings where id in (select id ${byUse} limit 100000 offset ${WORDINGS_KEPT})`);
  }
  return sent.map(() => undefined);
}

type Success = Pick<SentWording, "id" | "capability">;

const LEARN = rowsStatement<Success & { now: number }>(
  { id: "text", capability: "text", now: "bigint" },
  `update wordings set capability = :capability, learned_at = :now {from rows}
    where id = :id and coalesce(capability, '') <> :capability returning tenant, caller`,
);

export const learnedSignal = (tenant: string, caller: string): string => `learned/${tenant}/${caller}`;

/** In the transaction that stores the calls' success. */
export async function learnWordings(tx: Tx, successes: Success[]): Promise<void> {
  if (successes.length === 0) return;
  const rows = successes.map((one) => ({ ...one, now: tx.now }));
  for (const { tenant, caller } of await tx.forRows<Success & { now: number }, SentWording>(LEARN, rows)) {
    tx.signal(learnedSignal(tenant, caller));
  }
}

export async function readWordingUse(tx: Tx, id: string): Promise<{ learned?: string; only?: string } | undefined> {
  const [row] = await tx.query<{ capability: string | null; first: string; contested: number }>(
    sql`select capability, first_capability as first, contested from wordings where id = ${id}`,
  );
  return row && { learned: row.capability ?? undefined, only: row.contested ? undefined : row.first };
}

const COLUMNS = sql`id, caller, capability, intent, contested, learned_at as "learnedAt"`;

/** What one caller has learned since a time, and how much in all, by which a reader sees that something was deleted. */
export async function readLearned(
  tx: Tx,
  { tenant, caller, since }: { tenant: string; caller: string; since: number },
): Promise<{ total: number; wordings: LearnedWording[] }> {
  const learned = sql`from wordings where tenant = ${tenant} and caller = ${caller} and capability is not null`;
  const [count] = await tx.query<{ total: number }>(sql`select count(*) as total ${learned}`);
  const wordings = await tx.query<LearnedWording>(
    sql`select ${COLUMNS} ${learned} and learned_at >= ${since} order by learned_at, id`,
  );
  return { total: count?.total ?? 0, wordings };
}

export interface LearnedFilter {
  tenant: string;
  caller?: string;
  capability?: string;
}

/** Newest first. */
export function listLearned(
  tx: Tx,
  { limit, after, ...filter }: LearnedFilter & { limit: number; after?: Pick<LearnedWording, "learnedAt" | "id"> },
): Promise<LearnedWording[]> {
  const { tenant, caller, capability } = filter;
  return tx.query(sql`
    select ${COLUMNS} from wordings where tenant = ${tenant} and capability is not null ${matching({ caller, capability })}
       ${after ? sql`and (learned_at, id) < (${after.learnedAt}, ${after.id})` : empty}
     order by learned_at desc, id desc limit ${limit}`);
}

/** Deletes what matches every filter that is set, and says how many learned wordings that was. */
export async function forgetLearned(
  tx: Tx,
  { tenant, caller, capability, ids }: LearnedFilter & { ids: string[] },
): Promise<number> {
  const where = sql`tenant = ${tenant} ${matching({ caller, capability })}
    ${ids.length > 0 ? sql`and id in (${join(ids)})` : empty}`;
  const callers = await tx.query<{ caller: string; learned: number }>(
    sql`select caller, count(capability) as learned from wordings where ${where} group by caller`,
  );
  await tx.query(sql`delete from wordings where ${where}`);
  for (const one of callers) tx.signal(learnedSignal(tenant, one.caller));
  return callers.reduce((sum, { learned }) => sum + learned, 0);
}
