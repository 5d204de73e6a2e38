import { CallStatus, InvokeService } from "@gen/invoke_pb";
import { Pause, Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { address, useAddress } from "../../lib/address";
import { useAnswer, useIsCurrent } from "../../lib/api";
import { cost, duration, NONE } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { useFilters } from "../../ui/filters";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, Badge, callAddress, describeState, Status, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";
import { useHoldStill } from "./hold-still";

const STATUSES = ["queued", "running", "success", "failed", "cancelled", "unknown"];

/** The live list reads the newest page at intervals, so it costs the same however many calls there are. */
export function CallList(): ReactNode {
  const { admin, agent } = useMe();
  const [get] = useAddress();
  const [paused, setPaused] = useState(false);
  const [held, holdHandlers] = useHoldStill();
  const [filter, notice] = useFilters({
    agent: admin || get("agent") === agent,
    capability: true,
    status: STATUSES,
    session: true,
    request: true,
    parent: true,
  });
  const calls = useAnswer(
    InvokeService.method.listCalls,
    {
      caller: filter.agent,
      capability: filter.capability,
      status: CallStatus[filter.status.toUpperCase() as keyof typeof CallStatus],
      sessionId: filter.session,
      id: filter.request,
      parentCallId: filter.parent,
      pageSize: PAGE_SIZE,
      pageToken: get("page"),
    },
    { everyMs: !paused && !held && !get("page") && 1_500 },
  );
  const isCurrent = useIsCurrent(calls);
  const empty = (
    <Empty
      title={t("No calls yet", "还没有调用")}
      next={t("Try a capability from the catalogue, or run:", "可以在能力目录中试调用，或运行：")}
      command={t('reach invoke "what you need"', 'reach invoke "你的需求"')}
      filters={Object.keys(filter)}
      noMatch={t(
        "Filters match whole names. A request that was never accepted is under Refused.",
        "筛选条件需要完整的名称。未被受理的请求在“被拒绝”中。",
      )}
    />
  );
  return (
    <>
      <Filters>
        {admin && <Field name="agent" label={t("Agent", "智能体")} />}
        <Field name="capability" label={t("Capability", "能力")} />
        <Field
          name="status"
          label={t("Status", "状态")}
          options={[["", t("Any", "全部")], ...STATUSES.map((one): Option => [one, describeState(one).label])]}
        />
        <Field name="session" label={t("Session", "会话")} />
        <Field name="request" label={t("Request or call id", "请求或调用 ID")} />
        {filter.parent && <Field name="parent" label={t("Parent call", "父调用")} />}
      </Filters>
      {notice}
      <Card
        title={get("page") ? t("Earlier calls", "更早的调用") : t("Latest calls", "最新调用")}
        actions={
          !get("page") && (
            <span className="row">
              {!calls.isPending && <Liveness paused={paused} held={held} isCurrent={isCurrent} />}
              <button type="button" onClick={() => setPaused(!paused)}>
                {paused ? <Play /> : <Pause />}
                {paused ? t("Resume", "继续") : t("Pause", "暂停")}
              </button>
            </span>
          )
        }
      >
        <Loaded answer={calls}>
          {({ receipts, nextPageToken }) => (
            <>
              <div {...(receipts.length > 0 && holdHandlers)}>
                <Table
                  label={t("Calls", "调用")}
                  rows={receipts}
                  rowKey={({ callId }) => callId}
                  empty={empty}
                  columns={[
                    [t("Accepted", "受理时间"), ({ acceptedAt }) => <Time at={acceptedAt} />],
                    [
                      t("Capability", "能力"),
                      ({ callId, toolId }) => (
                        <Link className="name" to={callAddress(callId)}>
                          {toolId}
                        </Link>
                      ),
                    ],
                    [t("Status", "状态"), ({ status }) => <Status status={status} />],
                    admin && [t("Caller", "调用方"), ({ caller }) => <AgentLink agent={caller} />],
                    [
                      t("Session", "会话"),
                      ({ sessionId: session }) =>
                        session && (
                          <Link className="quiet" to={address("/calls", { session })}>
                            {session}
                          </Link>
                        ),
                    ],
                    [
                      t("Error or progress", "错误或进度"),
                      ({ error, progress }) => (
                        <span className="hint clamp one">{error?.message || error?.reason || progress?.message}</span>
                      ),
                      "text",
                    ],
                    [t("Took", "耗时"), ({ elapsedMs }) => (elapsedMs ? duration(elapsedMs) : NONE), "number"],
                    [t("Cost", "费用"), (one) => (Number(one.cost) ? cost(one.cost) : NONE), "number"],
                  ]}
                />
              </div>
              <Pager next={nextPageToken} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}

function Liveness({ paused, held, isCurrent }: Record<"paused" | "held" | "isCurrent", boolean>): ReactNode {
  if (paused) return <Badge tone="plain">{t("Paused", "已暂停")}</Badge>;
  if (!isCurrent) return <Badge tone="warn">{t("Not up to date", "不是最新数据")}</Badge>;
  if (held) return <Badge tone="plain">{t("Still while you are in the list", "指针或焦点在列表中，暂不刷新")}</Badge>;
  return <Badge tone="good">{t("Live", "实时")}</Badge>;
}
