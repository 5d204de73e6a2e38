import { PEER_AGENT_PREFIX } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { type NewQuestion, NO_ANSWER } from "../../base/question.js";
import { Wakeup } from "../../base/signals.js";
import { inputSchema } from "../../declarations/forms/schema-form.js";
import type { CallStore, QuestionState } from "../../stores/ledger/ledger.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Call } from "../model/call.js";

const DEFAULT_TIMEOUT_MS = 10 * 60_000;
const MOST_QUESTIONS = 50;
const MOST_BYTES = 32 * 1024;
/** The longest that one request waits for an answer. The provider then asks again, which shows that it is alive. */
export const ASK_WAIT_MS = 20_000;
/** How long, beyond its timeout, an attempt with an open question may be silent. It is enough for a restart of Reach. */
const SILENCE_MS = 3 * ASK_WAIT_MS;
const POLL_MS = 2000;

export interface AskingParts {
  ledger: CallStore;
  /** Aborts when shutdown has waited long enough for running calls. */
  halted: AbortSignal;
}

export interface Ask {
  attempt: number;
  /** Counts the attempt's questions from 1. */
  number: number;
  question: NewQuestion;
}

/**
 * Stores a question, or leaves it as it is if it was stored before. `undefined`: the attempt no longer runs. Throws
 * `invalid_request` for a question that cannot be shown or answered.
 */
export function putQuestion(
  { ledger }: AskingParts,
  { callId, tenant, capability, caller, plan }: Call,
  { attempt, number, question }: Ask,
  continuation?: string,
): Promise<QuestionState | undefined> {
  if (number > MOST_QUESTIONS) throw invalid(`An attempt may ask at most ${MOST_QUESTIONS} questions.`);
  // Questions do not cross to another network, so a peer's call goes on at once without an answer.
  const timeoutMs = caller.startsWith(PEER_AGENT_PREFIX) ? 0 : question.timeoutMs || DEFAULT_TIMEOUT_MS;
  return ledger.storeQuestion({
    ...{ callId, tenant, capability, attempt, number, continuation },
    question: { ...checked(question), timeoutMs },
    holdMs: (plan?.timeoutMs ?? 0) + SILENCE_MS,
  });
}

/** The question once it is answered or its call is cancelled, or as it is after ASK_WAIT_MS. `undefined`: it has gone. */
export async function awaitAnswer(
  parts: AskingParts,
  call: Call,
  asked: QuestionState,
  stop: AbortSignal,
): Promise<QuestionState | undefined> {
  const { ledger, halted } = parts;
  const until = performance.now() + ASK_WAIT_MS;
  const wakeup = new Wakeup();
  const unlisten = ledger.signals.on(SIGNAL.answered(call.callId), wakeup.trigger);
  try {
    for (;;) {
      if (ledger.now() >= asked.expiresAt) await closeQuestion(parts, call, asked.id, "nobody answered in time");
      const state = await ledger.readQuestion(call.callId);
      if (state?.id !== asked.id) return undefined;
      const leftMs = until - performance.now();
      if (state.answer || state.cancelRequested || leftMs <= 0 || stop.aborted || halted.aborted) return state;
      await wakeup.wait(Math.min(POLL_MS, leftMs, asked.expiresAt - ledger.now()), stop);
    }
  } finally {
    unlisten();
  }
}

/** Ends a question with no answer, unless it has one. */
export async function closeQuestion(
  { ledger }: AskingParts,
  { callId, tenant, capability }: Call,
  questionId: string,
  note: string,
): Promise<void> {
  await ledger.storeAnswer({ callId, tenant, capability, questionId, answer: NO_ANSWER, note });
}

function checked({ message, schema, url, name }: NewQuestion): NewQuestion {
  if (!message.trim()) throw invalid("A question needs a message.");
  if (schema && url) throw invalid("A question has a schema or a url, not both.");
  if (url && !(URL.canParse(url) && /^https?:\/\//i.test(url)))
    throw invalid("A question's url must be http or https.");
  const question = { message, schema: schema && readSchema(schema), url: url || undefined, name: name || undefined };
  const bytes = Buffer.byteLength(JSON.stringify(question));
  if (bytes > MOST_BYTES) throw invalid(`The size of the question (${bytes}) is over ${MOST_BYTES} bytes.`);
  return question;
}

function readSchema(written: JsonObject): JsonObject {
  const { data, error } = inputSchema.safeParse(written);
  const [problem] = error?.issues ?? [];
  if (problem) throw invalid(`The question's ${["schema", ...problem.path].join(".")} ${problem.message}.`);
  return data as JsonObject;
}

function invalid(message: string): Refusal {
  return new Refusal("invalid_request", message);
}
