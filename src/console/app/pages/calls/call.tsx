import { ConsoleService } from "@gen/console_pb";
import { type CallDetail, CallStatus, InvokeService, type Receipt } from "@gen/invoke_pb";
import { ExternalLink } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { address } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { cost, count, duration, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Json } from "../../ui/code";
import { Card, Facts, Page } from "../../ui/layout";
import { AgentLink, Bar, CapabilityLink, Chips, callAddress, isOpen, State, Status, Time } from "../../ui/marks";
import { Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { describeChoice } from "../routing/chosen-by";
import { MaskedValues } from "./masked";
import { AwaitedApproval, approvalAddress, hasHappened, Trouble } from "./notices";
import { OpenQuestion } from "./question";
import { CancelCall, ResolveCall } from "./settle";
import { DownloadSignedReceipt } from "./signed-receipt";
import { Timeline } from "./timeline";

export function CallPage(): ReactNode {
  const { callId = "" } = useParams();
  return <Call key={callId} callId={callId} />;
}

function Call({ callId }: { callId: string }): ReactNode {
  const { admin } = useMe();
  const answer = useAnswer(
    InvokeService.method.getCall,
    { call: { case: "callId", value: callId }, withDetail: true },
    // A call that has ended is still read again, because webhooks and late results add to its timeline.
    { everyMs: (data) => (isOpen(data?.receipt) ? 1_000 : 15_000) },
  );
  const { receipt, detail } = answer.data ?? {};
  const isCancelling = isOpen(receipt) && hasHappened(detail, "cancel_requested");
  return (
    <Page
      title={receipt?.toolId ?? t("Call", "调用")}
      parent={["/calls", t("Calls", "调用")]}
      badges={
        <>
          {receipt && <Status status={receipt.status} />}
          {isCancelling && <State state="cancel_requested" />}
        </>
      }
      lead={<code>{callId}</code>}
      actions={
        <>
          {receipt?.traceId && <TraceLink traceId={receipt.traceId} />}
          {receipt && <DownloadSignedReceipt receipt={receipt} />}
          {isOpen(receipt) && !isCancelling && <CancelCall callId={callId} />}
          {admin && receipt?.status === CallStatus.UNKNOWN && <ResolveCall callId={callId} />}
        </>
      }
    >
      <Loaded answer={answer}>
        {() =>
          receipt &&
          detail && (
            <>
              <Trouble receipt={receipt} />
              <AwaitedApproval receipt={receipt} detail={detail} />
              {receipt.question && (
                <Card title={t("The call asks", "调用提出了问题")}>
                  <div className="padded">
                    <OpenQuestion receipt={receipt} />
                  </div>
                </Card>
              )}
              <div className="columns wide-first">
                <div className="stack">
                  <Timeline receipt={receipt} detail={detail} />
                  <Routing detail={detail} receipt={receipt} />
                  <Payloads receipt={receipt} detail={detail} />
                  <MaskedValues receipt={receipt} detail={detail} />
                </div>
                <Summary receipt={receipt} />
              </div>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function TraceLink({ traceId }: { traceId: string }): ReactNode {
  const pattern = useAnswer(ConsoleService.method.getSettings, {}, { everyMs: false }).data?.traceUrl;
  return (
    pattern && (
      <a className="button" href={pattern.replaceAll("{trace_id}", traceId)} target="_blank" rel="noreferrer">
        {t("Open the trace", "查看链路")}
        <ExternalLink />
      </a>
    )
  );
}

function Summary({ receipt: one }: { receipt: Receipt }): ReactNode {
  const { admin } = useMe();
  const { progress, sessionId, parentCallId, approvalId } = one;
  // The parent call may belong to another agent, so only an admin is sure to be allowed to open it.
  const parent = admin ? <Link to={callAddress(parentCallId)}>{parentCallId}</Link> : <code>{parentCallId}</code>;
  const done = progress?.fraction;
  return (
    <Card title={t("Receipt", "回执")}>
      <Facts
        facts={[
          [t("Capability", "能力"), <CapabilityLink key="capability" name={one.toolId} />],
          [t("Caller", "调用方"), <AgentLink key="caller" agent={one.caller} />],
          [t("Provider", "提供方"), one.provider],
          [t("Version", "版本"), one.version],
          [t("Accepted", "受理时间"), <Time key="accepted" at={one.acceptedAt} />],
          [t("Took", "耗时"), one.elapsedMs > 0 && duration(one.elapsedMs)],
          [t("Progress", "进度"), done !== undefined && <Bar share={done}>{percent(done)}</Bar>],
          [t("Last report", "最新汇报"), progress?.message],
          [t("Attempts", "尝试次数"), count(one.attempts)],
          [t("Cost", "费用"), Number(one.cost) > 0 && cost(one.cost)],
          [t("Session", "会话"), sessionId && <Link to={address("/calls", { session: sessionId })}>{sessionId}</Link>],
          [t("Parent call", "父调用"), parentCallId && parent],
          [t("Approval", "审批"), approvalId && <Link to={approvalAddress(approvalId)}>{approvalId}</Link>],
          [t("Request id", "请求 ID"), <code key="request">{one.requestId}</code>],
          [t("Trace id", "链路 ID"), one.traceId && <code>{one.traceId}</code>],
        ]}
      />
    </Card>
  );
}

function Routing({
  detail: { intent, candidates, matcher },
  receipt: { toolId: chosen, chosenBy },
}: {
  detail: CallDetail;
  receipt: Receipt;
}): ReactNode {
  const hint =
    candidates.length > 0 || chosenBy
      ? `${t(`Matched by ${matcher}.`, `匹配器：${matcher}。`)} ${describeChoice(chosenBy)}`
      : t("The caller named the capability, so nothing was searched.", "调用方指定了能力名称，因此没有搜索。");
  return (
    <Card
      title={t("Routing", "路由")}
      hint={hint}
      actions={
        intent && <Link to={address("/routing", { intent })}>{t("Open in the playground", "在演练场中打开")}</Link>
      }
    >
      {intent && <blockquote>{intent}</blockquote>}
      <Table
        label={t("Candidates", "候选")}
        rows={candidates}
        columns={[
          [t("Candidate", "候选"), ({ capability }) => <CapabilityLink name={capability} />, "text"],
          [
            t("Confidence", "置信度"),
            ({ capability, confidence }) => (
              <Bar share={confidence} tone={capability === chosen ? "good" : "plain"}>
                {percent(confidence)}
              </Bar>
            ),
          ],
        ]}
      />
    </Card>
  );
}

function Payloads({ receipt, detail }: { receipt: Receipt; detail: CallDetail }): ReactNode {
  if (receipt.payloadErased) {
    const erased = t("The params and the result have been erased.", "参数和结果已被清除。");
    return <p className="notice plain">{erased}</p>;
  }
  const renamed = Object.entries(detail.renamedParams).map(([sent, delivered]) => `${sent} → ${delivered}`);
  const dropped = receipt.unusedParams;
  const headers = Object.entries(receipt.responseHeaders);
  return (
    <>
      <Card
        title={t("Params", "参数")}
        hint={t(
          "These are shown as the caller sent them, except for masked values.",
          "调用方发送的原始内容（已脱敏的部分除外）。",
        )}
      >
        <Json text={detail.paramsJson || "{}"} />
        <Facts
          facts={[
            [t("Renamed", "已映射"), renamed.length > 0 && <Chips values={renamed} />],
            [
              t("Taken from the intent", "取自意图"),
              detail.inferredParamsJson && <code>{detail.inferredParamsJson}</code>,
            ],
            [t("Assistant", "助手模型"), receipt.assistant],
            [t("Not delivered", "未传递"), dropped.length > 0 && <Chips values={dropped} />],
          ]}
        />
      </Card>
      {receipt.contentJson && (
        <Card title={t("Result", "结果")}>
          <Json text={receipt.contentJson} />
        </Card>
      )}
      {headers.length > 0 && (
        <Card title={t("Response headers", "响应头")}>
          <Facts facts={headers.map(([name, value]) => [name, <code key={name}>{value}</code>])} />
        </Card>
      )}
    </>
  );
}
