import { CallStatus, InvokeService } from "@gen/invoke_pb";
import { Pause, Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { address, useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { cost, duration, NONE } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, callAddress, describeState, Status, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";

const STATUSES = ["queued", "running", "success", "failed", "cancelled", "unknown"];

/** Live means the newest page, read again and again: its cost is the same at any rate of calls. */
export function CallList(): ReactNode {
  const { admin } = useMe();
  const [get] = useAddress();
  const [paused, setPaused] = useState(false);
  // Rows must not move from under the pointer or the keyboard's focus.
  const [pointed, setPointed] = useState(false);
  const [focused, setFocused] = useState(false);
  const live = !paused && !pointed && !focused && !get("page");
  const filters = {
    caller: admin ? get("agent") : "",
    capability: get("capability"),
    status: STATUSES.includes(get("status"))
      ? CallStatus[get("status").toUpperCase() as keyof typeof CallStatus]
      : undefined,
    sessionId: get("session"),
    requestId: get("request"),
  };
  const calls = useAnswer(
    InvokeService.method.listCalls,
    { ...filters, pageSize: PAGE_SIZE, pageToken: get("page") },
    { everyMs: live && 1_500 },
  );
  const empty = Object.values(filters).some(Boolean) ? (
    <Empty
      title={t("No call matches", "没有符合条件的调用")}
      next={t(
        "Filters match whole names. A call that never started may be under Refused.",
        "筛选条件需要完整的名称。未能开始的调用可能在“被拒绝”中。",
      )}
    />
  ) : (
    <Empty
      title={t("No calls yet", "还没有调用")}
      next={t("Try a capability from the catalogue, or run:", "可以在能力目录中试调用，或运行：")}
      command={t('reach invoke "what you need"', 'reach invoke "你的需求"')}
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
        <Field name="request" label={t("Request id", "请求 ID")} />
      </Filters>
      <Card
        title={get("page") ? t("Earlier calls", "更早的调用") : t("Latest calls", "最新调用")}
        actions={
          !get("page") && (
            <span className="row">
              <span className={`badge ${live ? "good" : "plain"}`}>
                {live
                  ? t("Live", "实时")
                  : paused
                    ? t("Paused", "已暂停")
                    : t("Still while you are in the list", "指针或焦点在列表中，暂不刷新")}
              </span>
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
              {/* biome-ignore lint/a11y/noStaticElementInteractions: it only notices where the user is */}
              <div
                onPointerMove={() => setPointed(receipts.length > 0)}
                onPointerLeave={() => setPointed(false)}
                onFocus={({ target }) => setFocused(target.matches(":focus-visible"))}
                onBlur={() => setFocused(false)}
              >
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
                    admin && [t("Caller", "调用方"), ({ caller }) => <AgentLink agent={caller} />, "minor"],
                    [
                      t("Session", "会话"),
                      ({ sessionId: session }) =>
                        session && (
                          <Link className="quiet" to={address("/calls", { session })}>
                            {session}
                          </Link>
                        ),
                      "minor",
                    ],
                    [
                      t("Error or progress", "错误或进度"),
                      ({ error, progress }) => (
                        <span className="hint clamp one">{error?.message || error?.reason || progress?.message}</span>
                      ),
                      "text minor",
                    ],
                    [t("Took", "耗时"), ({ elapsedMs }) => (elapsedMs ? duration(elapsedMs) : NONE), "number minor"],
                    [t("Cost", "费用"), (one) => (Number(one.cost) ? cost(one.cost) : NONE), "number minor"],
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
