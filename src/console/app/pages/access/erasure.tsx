import { type ErasureCall, type ErasureCounts, ErasureService } from "@gen/erasure_pb";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { send, useAction } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { ActionDialog } from "../../ui/actions";
import { Field, typedInto } from "../../ui/forms";
import { Card, Facts } from "../../ui/layout";
import { AgentLink, CapabilityLink, callAddress } from "../../ui/marks";
import { Failure } from "../../ui/states";
import { Table } from "../../ui/table";

/** It stays out of the address, and so out of the browser's history. */
interface Target {
  case: "subject" | "sessionId" | "agent" | "containing";
  value: string;
}

interface Outcome {
  target: Target;
  /** Empty for a preview. */
  erasureId: string;
  counts: ErasureCounts;
  calls: ErasureCall[];
  openCalls: ErasureCall[];
}

async function erase(target: Target, confirm: boolean): Promise<Outcome> {
  const [calls, openCalls]: [ErasureCall[], ErasureCall[]] = [[], []];
  for (let cursor = ""; ; ) {
    const answer = await send(ErasureService.method.erase, { target, confirm, cursor }, { deadlineMs: 60_000 });
    calls.push(...answer.calls);
    openCalls.push(...answer.openCalls);
    cursor = answer.cursor;
    if (!cursor)
      return { target, erasureId: answer.erasureId, counts: answer.counts as ErasureCounts, calls, openCalls };
  }
}

const kinds = (): Record<Target["case"], string> => ({
  subject: t("Subject", "数据主体"),
  sessionId: t("Session", "会话"),
  agent: t("Agent", "智能体"),
  containing: t("Text", "文本"),
});

export function Erasure(): ReactNode {
  const [outcome, setOutcome] = useState<Outcome>();
  const preview = useAction(async (target: Target) => {
    setOutcome(undefined);
    setOutcome(await erase(target, false));
  });
  return (
    <>
      <Card
        title={t("Erasure", "数据清除")}
        hint={t(
          "Find what Reach stores about a person, a session or an agent, or every record that contains a text, and then erase it. Ids, statuses and totals stay.",
          "查找 Reach 存储的与某个人、会话、智能体或文本有关的内容，然后将其清除。ID、状态和统计数据会保留。",
        )}
      >
        <form
          className="filters padded"
          onSubmit={(event) => {
            event.preventDefault();
            const typed = typedInto(event.currentTarget);
            preview.mutate({ case: typed("by") as Target["case"], value: typed("value") });
          }}
        >
          <Field name="by" label={t("Find by", "查找依据")} options={Object.entries(kinds())} />
          <Field name="value" label={t("Id or text", "ID 或文本")} required />
          <button type="submit" data-action disabled={preview.isPending}>
            {preview.isPending ? t("Searching…", "正在查找…") : t("Preview", "预览")}
          </button>
        </form>
        {preview.isError && <Failure error={preview.error} />}
      </Card>
      {outcome && <Findings outcome={outcome} onErased={setOutcome} />}
    </>
  );
}

function Findings({ outcome, onErased }: { outcome: Outcome; onErased(outcome: Outcome): void }): ReactNode {
  const { target, erasureId, counts, calls, openCalls } = outcome;
  const named = `${kinds()[target.case]} “${target.value}”`;
  const all: [string, number][] = [
    [t("Calls", "调用"), counts.calls],
    [t("Refusals", "拒绝记录"), counts.refusals],
    [t("Approvals", "审批"), counts.approvals],
    [t("Context snapshots", "上下文快照"), counts.snapshots],
    [t("Events", "事件"), counts.events],
    [t("Unsent webhooks", "未发送的 Webhook"), counts.webhooks],
    [t("Proposals", "示例提议"), counts.proposals],
    [t("Accepted examples", "已采纳的示例"), counts.examples],
    [t("Learned wordings", "已学到的说法"), counts.wordings],
    [t("Notes in the audit", "审计中的备注"), counts.auditNotes],
  ];
  const found = all.filter(([, number]) => number > 0);
  const action = (
    <ActionDialog
      label={t("Erase", "清除")}
      kind="danger"
      allowed={!erasureId && found.length > 0}
      title={t(`Erase: ${named}`, `清除：${named}`)}
      description={t(
        "Whatever matches now is erased, including what has come since the preview. This cannot be undone. Keep this page open; if the erasure is cut short, start it again.",
        "所有当前匹配的内容都将被清除，包括预览之后新增的内容。此操作无法撤销。请保持本页打开；如果清除中断，请重新开始。",
      )}
      confirm={t("Erase for good", "永久清除")}
      run={async () => {
        const done = await erase(target, true);
        onErased(done);
        if (done.counts.openCalls === 0) return t("The erasure is complete.", "清除已完成。");
        return { warning: t("Open calls were skipped.", "已跳过未结束的调用。") };
      }}
    />
  );
  return (
    <>
      <Card
        title={erasureId ? t("Erased", "已清除") : t("Would be erased", "将被清除")}
        hint={erasureId ? t(`${named}, in the audit as ${erasureId}`, `${named}，审计编号 ${erasureId}`) : named}
        actions={action}
      >
        {found.length === 0 && <p className="padded">{t("Found nothing to erase.", "没有找到可清除的内容。")}</p>}
        <Facts facts={found.map(([label, number]) => [label, count(number)])} />
        {counts.keptIds > 0 && (
          <p className="notice warn">
            {t(
              `Records that keep the text in an id until retention ends: ${count(counts.keptIds)}.`,
              `有 ${count(counts.keptIds)} 条记录的 ID 含有该文本，将保留到保留期结束。`,
            )}
          </p>
        )}
        <Calls label={t("Calls", "调用")} rows={calls} total={counts.calls} />
      </Card>
      {counts.openCalls > 0 && (
        <Card
          title={t("Open calls are skipped", "未结束的调用会被跳过")}
          hint={t(
            "Cancel them or wait for them to end, and then erase again.",
            "请取消它们或等待其结束，然后再次清除。",
          )}
        >
          <Calls label={t("Open calls", "未结束的调用")} rows={openCalls} total={counts.openCalls} />
        </Card>
      )}
    </>
  );
}

function Calls(props: { label: string; rows: ErasureCall[]; total: number }): ReactNode {
  return (
    <Table
      {...props}
      columns={[
        [t("Call", "调用"), ({ callId }) => <Link to={callAddress(callId)}>{callId}</Link>],
        [t("Caller", "调用方"), ({ caller }) => <AgentLink agent={caller} />],
        [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />],
      ]}
    />
  );
}
