import type { CallTerms, HistoryEntry } from "../../../calls/model/call.js";
import type { AttemptPlan, CallError } from "../../../calls/model/states.js";
import { COUNTED } from "../count-log.js";
import type { Database } from "../database.js";
import type { Write } from "../driver.js";
import { LOCK } from "../locks.js";
import { listOf, type Sql, sql } from "../sql.js";
import { countBytes } from "../stored-bytes.js";
import { erasingApprovals } from "./approvals.js";
import { erasedError } from "./errors.js";

/** The columns of a receipt that can hold users' text, besides its body and headers. */
export interface ReceiptTexts {
  seq: number;
  callSeq: number;
  superseded: number;
  error: string | null;
  plan: string | null;
  history: string | null;
}

export interface EndedCall {
  seq: number;
  /** What is to be left of its terms. */
  terms: CallTerms;
  receipts: ReceiptTexts[];
}

export const RECEIPT_TEXTS = sql`seq, call_seq as "callSeq", superseded, error, plan, history`;

/** A call that was `unknown` and then settled has more than one. Each half has an index of its own. */
export function readReceipts<Row extends ReceiptTexts>(db: Database, seqs: number[], columns: Sql): Promise<Row[]> {
  const of = sql`select ${columns} from changes where call_seq in ${listOf(db.dialect, seqs)}`;
  return db.search(sql`${of} and superseded = 0 union all ${of} and superseded = 1`);
}

/** Takes the params and results of these receipts, and corrects the stored bytes. It needs LOCK.totals. */
export function erasingPayloads(receipts: Sql): Sql[] {
  return [
    countBytes(sql`select 'receipts', tenant, agent, -sum(bytes) from changes
                    where ${receipts} and bytes > 0 and seq + 0 <= ${COUNTED.changes} group by 2, 3`),
    sql`update calls set payload = null where seq in (select call_seq from changes where ${receipts} and superseded = 0)`,
    sql`update changes set body = null, response_headers = null, bytes = 0 where ${receipts}`,
  ];
}

/**
 * The write that takes all of users' text from calls of one tenant. It is not done if one of them has been settled since
 * it was read.
 */
export function erasingCalls(
  { dialect }: Database,
  tenant: string,
  calls: EndedCall[],
  now: number,
): Required<Pick<Write, "tenant" | "locks" | "condition" | "statements">> {
  const receipts = calls.flatMap((call) => call.receipts);
  const among = (some: ReceiptTexts[]): Sql =>
    sql`seq in ${listOf(
      dialect,
      some.map(({ seq }) => seq),
    )}`;
  const tickets = calls.flatMap(({ terms }) => terms.ticket ?? []);
  const latest = receipts.filter(({ superseded }) => !superseded);
  const statements = erasingPayloads(among(receipts));
  for (const { seq, terms } of calls.filter(({ terms }) => terms.erased || terms.tracestate || terms.mappings))
    statements.push(
      sql`update calls set terms = ${JSON.stringify({ ...terms, tracestate: undefined, mappings: undefined })}
           where seq = ${seq} and terms not like '%"erased":true%'`,
    );
  for (const receipt of receipts) {
    const { error, plan, history } = withoutTexts(receipt);
    if (error === receipt.error && plan === receipt.plan && history === receipt.history) continue;
    statements.push(
      sql`update changes set error = ${error}, plan = ${plan}, history = ${history} where seq = ${receipt.seq}`,
    );
  }
  if (tickets.length > 0) statements.push(erasingApprovals(listOf(dialect, tickets), now));
  return {
    tenant,
    locks: [LOCK.totals, ...(tickets.length > 0 ? [LOCK.approvals(tenant)] : [])],
    condition: sql`not exists (select 1 from changes where ${among(latest)} and superseded + 0 = 1)`,
    statements,
  };
}

function withoutTexts({ error, plan, history }: ReceiptTexts) {
  const edit = <Value>(json: string | null, change: (value: Value) => Value): string | null =>
    json && JSON.stringify(change(JSON.parse(json)));
  return {
    error: edit<CallError>(error, erasedError),
    plan: edit<AttemptPlan>(plan, (whole) => ({ ...whole, unused: undefined, renamed: undefined })),
    history: edit<HistoryEntry[]>(history, (entries) => entries.map((entry) => ({ ...entry, detail: "" }))),
  };
}
