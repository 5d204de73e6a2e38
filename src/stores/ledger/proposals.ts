import { join, matching, raw, rowsStatement, sql, type Tx } from "./sql.js";

export interface NewProposal {
  /** Derived from the tenant, capability and intent. */
  id: string;
  tenant: string;
  capability: string;
  intent: string;
  proposedBy: string;
}

export interface Proposal extends NewProposal {
  times: number;
  proposedAt: number;
}

const COLUMNS = raw(`id, tenant, capability, intent, proposed_by as "proposedBy", times, proposed_at as "proposedAt"`);
const MAX_OPEN_OF_AGENT = 1000;

/** False when the agent has too many open proposals. One that was decided stays decided. */
export async function proposeExample(
  tx: Tx,
  { id, tenant, capability, intent, proposedBy }: NewProposal,
): Promise<boolean> {
  if ((await tx.query(sql`update proposals set times = times + 1 where id = ${id} returning id`)).length > 0)
    return true;
  const [open] = await tx.query<{ count: number }>(
    sql`select count(*) as count from proposals where tenant = ${tenant} and status = 'open' and proposed_by = ${proposedBy}`,
  );
  if ((open?.count ?? 0) >= MAX_OPEN_OF_AGENT) return false;
  await tx.query(sql`
    insert into proposals (id, tenant, capability, intent, proposed_by, times, status, proposed_at)
    values (${id}, ${tenant}, ${capability}, ${intent}, ${proposedBy}, 1, 'open', ${tx.now})`);
  return true;
}

/** Notes that a caller was asked to pick among candidates, so that any replica knows its answer for one. */
export async function noteQuestion(tx: Tx, { id, candidates }: { id: string; candidates: string[] }): Promise<void> {
  await tx.query(sql`
    insert into open_questions (id, candidates, at) values (${id}, ${JSON.stringify(candidates)}, ${tx.now})
    on conflict (id) do update set candidates = excluded.candidates, at = excluded.at`);
}

const FIND_QUESTION = rowsStatement<{ questionId: string }>(
  { questionId: "text" },
  "select id, candidates from open_questions {and rows} where id = :questionId",
);

/** Makes a proposal of each pick that answers an open question. */
export async function answerQuestion(
  tx: Tx,
  answers: { questionId: string; proposal: NewProposal }[],
): Promise<undefined[]> {
  const found = await tx.forRows<{ questionId: string }, { id: string; candidates: string }>(FIND_QUESTION, answers);
  const open = new Map(found.map(({ id, candidates }) => [id, JSON.parse(candidates) as string[]]));
  for (const { questionId, proposal } of answers) {
    if (!open.get(questionId)?.includes(proposal.capability)) continue;
    open.delete(questionId);
    await tx.query(sql`delete from open_questions where id = ${questionId}`);
    await proposeExample(tx, proposal);
  }
  return answers.map(() => undefined);
}

export function listProposals(
  tx: Tx,
  { tenant, ids, capability }: { tenant: string; ids?: string[]; capability?: string },
): Promise<Proposal[]> {
  return tx.query(sql`
    select ${COLUMNS} from proposals
     where tenant = ${tenant} and ${ids ? sql`id in (${join(ids)})` : sql`status = 'open'`} ${matching({ capability })}
     order by times desc, proposed_at desc limit 20000`);
}

export async function closeProposals(tx: Tx, { ids, accepted }: { ids: string[]; accepted: boolean }): Promise<void> {
  await tx.query(sql`update proposals set status = ${accepted ? "accepted" : "rejected"} where id in (${join(ids)})`);
}
