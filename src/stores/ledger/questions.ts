import { parseJson, stringifyJson } from "../../base/json.js";
import type { Answer, NewQuestion, OpenQuestion } from "../../base/question.js";
import type { HistoryEntry } from "../../calls/model/call.js";
import type { CallAddress } from "./attempts.js";
import { type AuditEntry, insertAudit } from "./audit.js";
import type { Database, Transaction } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL } from "./signals.js";
import { type Sql, sql } from "./sql.js";
import { MAX_HISTORY } from "./transitions.js";

// A call's latest question and its answer are columns of its open row, and go when the call ends. They count only
// while `asked_in` is the running attempt, so no transition has to clear them.

export interface Asking extends CallAddress {
  attempt: number;
  /** Counts the attempt's questions from 1. Storing a number again changes only the deadline. */
  number: number;
  question: NewQuestion & { timeoutMs: number };
  /** The deadline moves to this long from now or, with a continuation, from the question's expiry. */
  holdMs: number;
  /** What any replica needs to go on with the attempt. No process then holds it. */
  continuation?: string;
}

export interface Answering extends CallAddress {
  questionId: string;
  answer: Answer;
  /** Who answered, or why nobody did, for the timeline. */
  note: string;
  answerId?: string;
  audit?: AuditEntry;
}

export interface QuestionState {
  id: string;
  expiresAt: number;
  answer?: Answer;
  cancelRequested: boolean;
}

/** An attempt that a replica has taken over. With no answer, its question has expired or its call was cancelled. */
export interface Resumed {
  continuation: string;
  number: number;
  answer?: Answer;
  cancelRequested: boolean;
}

interface Row {
  version: number;
  attempt: number;
  cancelRequested: number;
  deadline: number;
  expiresAt: number;
  history: string | null;
  question: string | null;
  answer: string | null;
  continuation: string | null;
}

/** A question ends this long before its call expires, which leaves the provider time to say how the call ended. */
const LAST_WORD_MS = 2000;
const RESUME_BATCH = 100;

const idOf = (attempt: number, number: number): string => `${attempt}.${number}`;
const numberOf = (question: OpenQuestion | undefined): number => Number(question?.id.split(".")[1] ?? 0);
const questionOf = (row: Row): OpenQuestion | undefined => JSON.parse(row.question ?? "null") ?? undefined;
const answerOf = ({ answer }: Row): Answer | undefined =>
  answer === null ? undefined : (parseJson(answer) as unknown as Answer);

async function readRunning(db: Database, callId: string): Promise<Row | undefined> {
  const [row] = await db.lookUp<Row>(sql`
    select version, attempt, cancel_requested as "cancelRequested", deadline, expires_at as "expiresAt", history,
           case when asked_in = attempt then question end as question,
           case when asked_in = attempt then answer end as answer,
           case when asked_in = attempt then continuation end as continuation
      from open_calls where call_id = ${callId} and status || '' = 'running' and doubt is null`);
  return row;
}

/** Raising the version makes any transition that was worked out before this write start over. */
async function update(tx: Transaction, call: CallAddress, row: Row, changes: Sql, audit?: AuditEntry): Promise<void> {
  const { callId, tenant, capability } = call;
  const unchanged = sql`call_id = ${callId} and version = ${row.version}`;
  await tx.commit(
    {
      locks: [LOCK.calls(tenant, capability)],
      condition: sql`exists (select 1 from open_calls where ${unchanged})`,
      statements: [
        sql`update open_calls set version = version + 1, may_have_run = 1, ${changes} where ${unchanged}`,
        ...(audit ? [insertAudit(audit, tx.now)] : []),
      ],
      tenant,
    },
    { urgent: true },
  );
}

function historyWith({ history }: Row, entry: HistoryEntry): string {
  return JSON.stringify([...JSON.parse(history ?? "[]"), entry].slice(-MAX_HISTORY));
}

function stateOf(row: Row, { id, expiresAt }: OpenQuestion): QuestionState {
  return { id, expiresAt, answer: answerOf(row), cancelRequested: row.cancelRequested === 1 };
}

export function storeQuestion(db: Database, asking: Asking): Promise<QuestionState | undefined> {
  const { callId, attempt, number, holdMs, continuation = null } = asking;
  const { timeoutMs, ...asked } = asking.question;
  return db.transact(async (tx) => {
    const row = await readRunning(db, callId);
    const stored = row && questionOf(row);
    if (row?.attempt !== attempt || numberOf(stored) > number) return undefined;
    const deadlineAfter = (at: number): number => Math.max(row.deadline, Math.min(at + holdMs, row.expiresAt));
    if (stored && numberOf(stored) === number) {
      // A continuation that is sent twice may have been taken in between, and must not come back.
      if (continuation === null) await update(tx, asking, row, sql`deadline = ${deadlineAfter(tx.now)}`);
      return stateOf(row, stored);
    }
    const expiresAt = Math.min(tx.now + timeoutMs, row.expiresAt - LAST_WORD_MS);
    const question = { id: idOf(attempt, number), ...asked, expiresAt };
    const history = historyWith(row, { at: tx.now, event: "asked", detail: asked.message.slice(0, 300) });
    const isParked = continuation !== null;
    await update(
      tx,
      asking,
      row,
      sql`asked_in = ${attempt}, question = ${JSON.stringify(question)}, answer = null, answer_by = ${expiresAt},
          continuation = ${continuation}, detached = ${Number(isParked)}, history = ${history},
          deadline = ${deadlineAfter(isParked ? expiresAt : tx.now)}`,
    );
    db.signal(SIGNAL.call(callId));
    return stateOf({ ...row, answer: null }, question);
  });
}

export async function readQuestion(db: Database, callId: string): Promise<QuestionState | undefined> {
  const row = await readRunning(db, callId);
  const question = row && questionOf(row);
  return question && stateOf(row, question);
}

export function storeAnswer(db: Database, answering: Answering): Promise<boolean> {
  const { callId, questionId, answer, note, answerId, audit } = answering;
  return db.transact(async (tx) => {
    const row = await readRunning(db, callId);
    if (!row || questionOf(row)?.id !== questionId || row.answer !== null || row.cancelRequested) return false;
    const history = historyWith(row, { at: tx.now, event: "answered", detail: `${answer.action}, ${note}`, answerId });
    await update(tx, answering, row, sql`answer = ${stringifyJson(answer)}, history = ${history}`, audit);
    db.signal(SIGNAL.answered(callId));
    return true;
  });
}

export async function listResumable(db: Database): Promise<(CallAddress & { caller: string; bytes: number })[]> {
  return db.lookUp(sql`
    select call_id as "callId", tenant, capability, caller, bytes from open_calls
     where status = 'running' and holder is not null and continuation is not null and asked_in = attempt
       and doubt is null and (answer is not null or cancel_requested = 1 or answer_by <= ${db.now()})
     limit ${RESUME_BATCH}`);
}

export function takeContinuation(
  db: Database,
  taking: CallAddress & { holder: string; holdMs: number },
): Promise<Resumed | undefined> {
  return db.transact(async (tx) => {
    const row = await readRunning(db, taking.callId);
    const question = row && questionOf(row);
    if (!question || row.continuation === null) return undefined;
    const { answer, cancelRequested } = stateOf(row, question);
    if (!answer && !cancelRequested && question.expiresAt > tx.now) return undefined;
    await update(
      tx,
      taking,
      row,
      sql`holder = ${taking.holder}, continuation = null, detached = 0, answer = coalesce(answer, '{"action":"cancel"}'),
          deadline = ${Math.min(tx.now + taking.holdMs, row.expiresAt)}`,
    );
    return { continuation: row.continuation, number: numberOf(question), answer, cancelRequested };
  });
}
