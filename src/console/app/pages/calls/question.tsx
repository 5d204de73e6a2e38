import { AnswerAction, InvokeService, type Question, type Receipt } from "@gen/invoke_pb";
import { type ReactNode, useState } from "react";
import { refusalOf, send, useAction } from "../../lib/api";
import { composeParams, paramsOf } from "../../lib/params";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { toasts } from "../../ui/actions";
import { ParamFields } from "../../ui/param-fields";
import { Failure } from "../../ui/states";

/** The question that a call waits on, with a form if the one who looks is its caller. */
export function OpenQuestion({ receipt: { callId, caller, question } }: { receipt: Receipt }): ReactNode {
  const { agent } = useMe();
  if (!question) return null;
  return (
    <section className="stack" aria-label={t("The call's question", "调用提出的问题")}>
      <blockquote>{question.message}</blockquote>
      {caller === agent ? (
        <AnswerForm key={`${callId}/${question.id}`} callId={callId} question={question} />
      ) : (
        <p className="hint">{t(`The call waits for ${caller} to answer.`, `调用正在等待 ${caller} 回答。`)}</p>
      )}
    </section>
  );
}

function AnswerForm({ callId, question: { id, schemaJson, url } }: { callId: string; question: Question }): ReactNode {
  const params = paramsOf(schemaJson);
  const [values, setValues] = useState(new Map<string, string>());
  const answer = useAction(async (action: AnswerAction) => {
    const contentJson = action === AnswerAction.ACCEPT ? composeParams(params, values) : "";
    const call = { case: "callId", value: callId } as const;
    const { applied } = await send(InvokeService.method.answer, { call, questionId: id, action, contentJson });
    if (!applied) toasts.add({ title: t("The question was no longer open.", "该问题已不再等待回答。"), type: "bad" });
  });
  const isBusy = answer.isPending || answer.isSuccess;
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        answer.mutate(AnswerAction.ACCEPT);
      }}
    >
      {url && (
        <a href={url} target="_blank" rel="noreferrer">
          {url}
        </a>
      )}
      <ParamFields params={params} values={values} problems={refusalOf(answer.error)?.fields} onChange={setValues} />
      {answer.isError && <Failure error={answer.error} ofAction />}
      <div className="row">
        <button type="submit" className="primary" data-action disabled={isBusy}>
          {schemaJson ? t("Answer", "回答") : t("Accept", "同意")}
        </button>
        <button type="button" data-action disabled={isBusy} onClick={() => answer.mutate(AnswerAction.DECLINE)}>
          {t("Decline", "拒绝")}
        </button>
      </div>
    </form>
  );
}
