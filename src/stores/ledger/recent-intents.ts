import type { Database } from "./database.js";
import type { Scope } from "./reports.js";
import { matching, sql } from "./sql.js";

/** A request that named no capability, with its secrets masked. */
export interface RecentIntent {
  at: number;
  caller: string;
  /** Absent for a refused request. */
  identity?: string;
  /** JSON text of `{intent, params}`. A refusal keeps no params. */
  payload: string;
}

const CALLS_SEARCHED = 20_000;
const MOST_ROWS = 4000;
const LARGEST_PAYLOAD = 4096;

/** Newest first. Only the latest calls are searched, so that a tenant which calls by name costs no long scan. */
export async function listRecentIntents(db: Database, { tenant, caller }: Scope): Promise<RecentIntent[]> {
  const latest = sql`where tenant = ${tenant} ${matching({ caller })} order by seq desc limit ${CALLS_SEARCHED}`;
  const calls = await db.search<RecentIntent>(sql`
    select accepted_at as at, caller, identity, payload from calls
     where seq in (select seq from calls ${latest}) and terms like '%"chosenBy":%'
       and octet_length(payload) <= ${LARGEST_PAYLOAD}
     order by seq desc limit ${MOST_ROWS}`);
  const refusals = await db.search<{ at: number; caller: string; body: string }>(sql`
    select at, caller, body from refusals
     where seq in (select seq from refusals ${latest}) and reason in ('ambiguous', 'no_match')
       and body not like '%"matcher":"name"%' and body not like '{"erased":%'
     order by seq desc limit ${MOST_ROWS / 4}`);
  const refused = refusals.map(({ body, ...row }) => ({
    ...row,
    payload: JSON.stringify({ intent: JSON.parse(body).intent }),
  }));
  return [...calls, ...refused].sort((a, b) => b.at - a.at);
}
