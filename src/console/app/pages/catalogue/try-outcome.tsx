import { CallStatus, InvokeService, type Receipt } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useAnswer } from "../../lib/api";
import { duration, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Json } from "../../ui/code";
import { callAddress, isOpen, Status, Time } from "../../ui/marks";
import { Failure } from "../../ui/states";
import { Trouble } from "../calls/notices";
import { OpenQuestion } from "../calls/question";
import { CancelCall } from "../calls/settle";

/** An unknown outcome can still be settled, so it is read again too. */
function nextReadMs(receipt: Receipt): number | false {
  return isOpen(receipt) ? 1_000 : receipt.status === CallStatus.UNKNOWN && 5_000;
}

/** Follows a call to its end, through its approval and any questions. `again` is offered once it has ended. */
export function Outcome({ first, again }: { first: Receipt; again(last: Receipt): ReactNode }): ReactNode {
  const answer = useAnswer(
    InvokeService.method.getCall,
    { call: { case: "callId", value: first.callId } },
    { enabled: nextReadMs(first) !== false, everyMs: (latest) => nextReadMs(latest?.receipt ?? first) },
  );
  const receipt = answer.data?.receipt ?? first;
  const { status, elapsedMs, version, callId, contentJson, progress, approvalId, acceptedAt } = receipt;
  const facts = [
    elapsedMs > 0 && duration(elapsedMs),
    version && t(`version ${version}`, `版本 ${version}`),
    progress?.fraction !== undefined && percent(progress.fraction),
    progress?.message,
  ].filter(Boolean);
  return (
    <div className="stack padded">
      <div className="row" role="status">
        <Status status={status} />
        <span className="hint grow">
          <Time at={acceptedAt} />
        </span>
        <Link to={callAddress(callId)}>{t("Open the call", "查看调用详情")}</Link>
      </div>
      {facts.length > 0 && <p className="hint">{facts.join(" · ")}</p>}
      {answer.isError && <Failure error={answer.error} />}
      {approvalId && status === CallStatus.QUEUED && (
        <p className="hint">
          {t("This call runs only once it is approved. ", "该调用获得批准后才会运行。")}
          <Link to="/access/approvals">{t("See the approvals", "查看审批")}</Link>
        </p>
      )}
      <Trouble receipt={receipt} />
      <OpenQuestion receipt={receipt} />
      {contentJson && <Json text={contentJson} />}
      <div className="row">{isOpen(receipt) ? <CancelCall callId={callId} /> : again(receipt)}</div>
    </div>
  );
}
