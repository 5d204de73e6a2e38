import type { Ties } from "../../calls/model/call.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { join, listOf, matching, raw, type Sql, sql } from "./sql.js";

export interface NewProposal {
  /** Derived from the tenant, capability and intent. */
  id: string;
  tenant: string;
  capability: string;
  intent: string;
  proposedBy: string;
  ties?: Ties;
}

/** An intent as a proposal holds it. */
export const asExample = (intent: string): string => intent.replace(/[\s\p{Cc}\p{Cs}]+/gu, " ").trim();

export type ProposalStatus = "open" | "accepted" | "rejected";

export interface Proposal extends NewProposal {
  status: ProposalStatus;
  times: number;
  proposedAt: number;
}

const COLUMNS = raw(
  `id, tenant, capability, intent, proposed_by as "proposedBy", status, times, proposed_at as "proposedAt"`,
);
const MAX_OPEN_OF_AGENT = 1000;

function propose(
  { id, tenant, capability, intent, proposedBy, ties }: NewProposal,
  now: number,
  condition = sql`true`,
): Sql {
  return sql`
    insert into proposals (id, tenant, capability, intent, proposed_by, times, status, proposed_at, subject, session_id)
    select ${id}, ${tenant}, ${capability}, ${intent}, ${proposedBy}, 1, 'open', ${now}, ${ties?.subject}, ${ties?.sessionId}
     where ${condition} and (exists (select 1 from proposals where id = ${id}) or ${MAX_OPEN_OF_AGENT} >
       (select count(*) from proposals where tenant = ${tenant} and status = 'open' and proposed_by = ${proposedBy}))
    on conflict (id) do update set times = proposals.times + 1`;
}

export async function proposeExample(
  db: Database,
  proposal: NewProposal,
  reopen: ProposalStatus[] = [],
): Promise<boolean> {
  const { id, tenant, proposedBy: agent } = proposal;
  const openAgain = (now: number, status: ProposalStatus): Sql =>
    sql`update proposals set status = 'open', proposed_at = ${now} where id = ${id} and status = ${status}`;
  const { results } = await db.write((now) => ({
    tenant,
    agent,
    locks: [LOCK.proposals(tenant)],
    statements: [propose(proposal, now), ...reopen.map((status) => openAgain(now, status))],
  }));
  return results[0]?.count === 1;
}

export async function noteQuestion(
  db: Database,
  { id, candidates }: { id: string; candidates: string[] },
): Promise<void> {
  const note = (now: number): Sql => sql`
    insert into open_questions (id, candidates, at) values (${id}, ${JSON.stringify(candidates)}, ${now})
    on conflict (id) do update set candidates = excluded.candidates, at = excluded.at`;
  await db.write((now) => ({ statements: [note(now)] }));
}

export async function answerQuestion(
  db: Database,
  { questionId, proposal }: { questionId: string; proposal: NewProposal },
): Promise<void> {
  const { tenant, proposedBy: agent, capability } = proposal;
  const open = sql`from open_questions where id = ${questionId} and replace(candidates, ${JSON.stringify(capability)}, '') <> candidates`;
  // Nearly every pick answers no question, and then writes nothing.
  if ((await db.lookUp(sql`select 1 as found ${open}`)).length === 0) return;
  await db.write((now) => ({
    tenant,
    agent,
    locks: [LOCK.proposals(tenant)],
    statements: [propose(proposal, now, sql`exists (select 1 ${open})`), sql`delete ${open}`],
  }));
}

export function listProposals(
  db: Database,
  { tenant, ids, capability }: { tenant: string; ids?: string[]; capability?: string },
): Promise<Proposal[]> {
  return db.search(sql`
    select ${COLUMNS} from proposals
     where tenant = ${tenant} and ${ids ? sql`id in (${join(ids)})` : sql`status = 'open'`} ${matching({ capability })}
     order by times desc, proposed_at desc limit 20000`);
}

export async function closeProposals(
  db: Database,
  { ids, accepted }: { ids: string[]; accepted: boolean },
): Promise<void> {
  const close = sql`update proposals set status = ${accepted ? "accepted" : "rejected"} where id in ${listOf(db.dialect, ids)}`;
  await db.write(() => ({ statements: [close] }));
}
