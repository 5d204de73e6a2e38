import type { Json } from "../../../base/json.js";
import type { CallTerms, HistoryEntry } from "../../../calls/model/call.js";
import type { AttemptPlan } from "../../../calls/model/states.js";
import { WITH_STATE } from "../call-rows.js";
import type { Database } from "../database.js";
import { LOCK } from "../locks.js";
import { empty, listOf, type Sql, sql } from "../sql.js";
import {
  callsOf,
  type ErasePart,
  type Erasure,
  type ErasureCall,
  inPayload,
  scanRows,
  sizeOf,
  type TextSearch,
} from "./erasure.js";
import { eraseProposalsOf } from "./learning.js";
import { erasingCalls, RECEIPT_TEXTS, type ReceiptTexts, readReceipts } from "./payloads.js";
import { planWebhookDeletion } from "./webhooks.js";

/** What an open call's row holds besides. */
type OpenTexts = Record<"unmasked" | "plan" | "history" | "progress" | "doubt" | "question" | "answer", string | null>;

interface Row extends ErasureCall, Partial<OpenTexts> {
  seq: number;
  requestId: string;
  sessionId: string | null;
  callbackUrl: string | null;
  terms: string;
  payload: string | null;
}

type Receipt = ReceiptTexts & { body?: string | null; headers?: string | null };

const OPEN_TEXTS = sql`, o.unmasked_payload as unmasked, o.plan, o.history, o.progress, o.doubt, o.question, o.answer`;

const valuesOf = (whole: Json): Json => Object.values(whole as object);

function inState(search: TextSearch, { plan, history }: Partial<Pick<ReceiptTexts, "plan" | "history">>): boolean {
  const { unused = [], renamed = {} }: Partial<AttemptPlan> = JSON.parse(plan ?? "{}");
  const entries: HistoryEntry[] = JSON.parse(history ?? "[]");
  return [...unused, ...Object.keys(renamed), ...entries.map(({ detail }) => detail)].some(search.inText);
}

function holds(search: TextSearch, row: Row, terms: CallTerms, receipts: Receipt[]): boolean {
  return (
    inPayload(search, row.unmasked ?? row.payload) ||
    (!terms.erased && [row.requestId, row.sessionId].some(search.inText)) ||
    [row.callbackUrl, terms.tracestate].some(search.inText) ||
    [row.progress, row.doubt, row.question, row.answer].some((json) => search.inJson(json, valuesOf)) ||
    inState(search, row) ||
    receipts.some(
      (receipt) =>
        search.inJson(receipt.body) ||
        search.inJson(receipt.headers, valuesOf) ||
        search.inJson(receipt.error, valuesOf) ||
        inState(search, receipt),
    )
  );
}

export const eraseCalls: ErasePart = async (db, erasure, after) => {
  const { search } = erasure.target;
  const scan = {
    from: sql`calls as c ${WITH_STATE}`,
    where: callsOf(erasure),
    key: ["c.seq"],
    bytes: sizeOf("c.payload", "r.body", "r.error"),
    columns: sql`c.seq, c.call_id as "callId", c.caller, c.capability, c.request_id as "requestId", c.terms, c.payload,
      c.session_id as "sessionId", c.callback_url as "callbackUrl" ${search ? OPEN_TEXTS : empty}`,
  };
  const { rows, next } = await scanRows<Row>(db, scan, after);
  if (rows.length === 0) return next;
  const columns = search ? sql`${RECEIPT_TEXTS}, body, response_headers as headers` : RECEIPT_TEXTS;
  const receipts = await readReceipts<Receipt>(db, seqsOf(rows), columns);

  const ended: Row[] = [];
  for (const row of rows) {
    const terms: CallTerms = JSON.parse(row.terms);
    const own = receipts.filter(({ callSeq }) => callSeq === row.seq);
    if (search && [row.requestId, row.sessionId].some(search.inText)) erasure.counts.keptIds++;
    if (search ? !holds(search, row, terms, own) : terms.erased) continue;
    const { callId, caller, capability } = row;
    const hasEnded = own.some(({ superseded }) => !superseded);
    erasure.noteCall(hasEnded ? "calls" : "openCalls", { callId, caller, capability });
    if (hasEnded) ended.push(row);
  }
  if (ended.length > 0) await eraseEnded(db, erasure, ended);
  return next;
};

const seqsOf = (rows: Row[]): number[] => rows.map(({ seq }) => seq);

async function eraseEnded(db: Database, erasure: Erasure, rows: Row[]): Promise<void> {
  const { tenant, target, confirm } = erasure;
  const intents = target.search ? [] : rows.map(({ payload }) => JSON.parse(payload ?? "{}").intent);
  await eraseProposalsOf(db, erasure, intents);
  const lanes = rows.flatMap(({ callId, callbackUrl }) => (callbackUrl ? callId : []));
  const deleteWebhooks = await planWebhookDeletion(db, erasure, sql`lane in ${listOf(db.dialect, lanes)}`);
  if (!confirm) return;

  await db.transact(async ({ now, commit }) => {
    const receipts = await readReceipts(db, seqsOf(rows), RECEIPT_TEXTS);
    const calls = rows.map((row) => ({
      ...row,
      terms: { ...JSON.parse(row.terms), subject: undefined, erased: true },
      receipts: receipts.filter(({ callSeq }) => callSeq === row.seq),
    }));
    const write = erasingCalls(db, tenant, calls, now);
    write.locks.push(LOCK.webhooks(tenant));
    write.statements.push(
      sql`update calls set callback_url = null where seq in ${listOf(db.dialect, seqsOf(rows))} and callback_url is not null`,
      ...deleteWebhooks(now),
      ...calls.flatMap((call) => (call.receipts.length > 1 ? erasingResolveNote(tenant, call) : [])),
    );
    await commit(write);
  });
}

/** An admin's note on settling a call is also in the audit, after these facts. */
function erasingResolveNote(tenant: string, { callId }: ErasureCall): Sql[] {
  return ["success", "failed"].map((status) => {
    const facts = `${callId} as ${status}`;
    return sql`update audit set basis = ${facts}
                where tenant = ${tenant} and at >= (select accepted_at from calls where call_id = ${callId})
                  and outcome <> 'allowed' and action = 'call.resolve' and substr(basis, 1, ${facts.length}) = ${facts}`;
  });
}
