import { AnswerAction } from "../../gen/reach/v1/invoke_pb.js";
import { ACTIONS } from "../base/question.js";
import { encodeArgument, invalid, readArguments } from "./arguments.js";
import type { Connection } from "./connection.js";
import { toReceipt } from "./decode.js";
import { InputRequiredError } from "./errors.js";
import type { AnswerResult, CallRef, NewAnswer, OnQuestion, Receipt } from "./types.js";
import { unlessAborted } from "./unless-aborted.js";

export async function answer(
  connection: Connection,
  ref: CallRef,
  given: NewAnswer & { questionId: string },
): Promise<AnswerResult> {
  const { questionId, action, content } = readArguments(given, { questionId: "id", action: "id", content: "object" });
  if (action && !ACTIONS.includes(action)) throw invalid("action", `action must be one of ${ACTIONS.join(", ")}`);
  const message = {
    call: selector(ref),
    questionId,
    action: action && AnswerAction[action.toUpperCase() as keyof typeof AnswerAction],
    contentJson: encodeArgument("content", content),
  };
  const { applied, receipt } = await connection.send((rpc, call) => rpc.invoke.answer(message, call));
  return { applied, receipt: toReceipt(receipt) };
}

/** The end of a wait, with each question on the way put to `onQuestion`. `waitAgain` goes on after an answer. */
export async function answering<T>(
  connection: Connection,
  { onQuestion, signal }: { onQuestion?: OnQuestion; signal?: AbortSignal },
  first: Promise<Receipt<T>>,
  waitAgain: (receipt: Receipt) => Promise<Receipt<T>>,
): Promise<Receipt<T>> {
  for (let waiting = first; ; ) {
    try {
      return await waiting;
    } catch (error) {
      if (!onQuestion || !(error instanceof InputRequiredError)) throw error;
      const { callId, requestId } = error.receipt;
      const { question } = error;
      const given = await unlessAborted(() => onQuestion(question), signal, requestId);
      if (!given) throw error;
      const { receipt } = await answer(connection, { callId }, { ...given, questionId: question.id }).catch(
        (refusal) => {
          throw Object.assign(refusal, { requestId });
        },
      );
      waiting = waitAgain(receipt);
    }
  }
}

export function selector(ref: CallRef): { case: "requestId" | "callId"; value: string } {
  return typeof ref === "string" ? { case: "requestId", value: ref } : { case: "callId", value: ref.callId };
}
