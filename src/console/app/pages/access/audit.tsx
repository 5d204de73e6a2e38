import { AdminService } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useFilters } from "../../ui/filters";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { describeState, State, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";

const OUTCOMES = ["allowed", "refused", "done"];

export function Audit(): ReactNode {
  const [get] = useAddress();
  const [filters, notice] = useFilters({ agent: true, subject: true, outcome: OUTCOMES });
  const request = { ...filters, pageSize: PAGE_SIZE, pageToken: get("page") };
  const answer = useAnswer(AdminService.method.listAudit, request, { everyMs: false });
  const outcomes = OUTCOMES.map((one): Option => [one, describeState(one).label]);
  return (
    <>
      <Filters>
        <Field name="agent" label={t("Agent", "智能体")} />
        <Field name="subject" label={t("Subject", "对象")} />
        <Field name="outcome" label={t("Outcome", "结果")} options={[["", t("Any", "全部")], ...outcomes]} />
      </Filters>
      {notice}
      <Card>
        <Loaded answer={answer}>
          {({ rows, nextPageToken }) => (
            <>
              <Table
                label={t("Audit", "审计")}
                rows={rows}
                columns={[
                  [t("When", "时间"), ({ at }) => <Time at={at} />],
                  [
                    t("Agent", "智能体"),
                    ({ agent, displayName }) => (displayName ? `${agent} (${displayName})` : agent),
                    "wraps",
                  ],
                  [t("Action", "操作"), ({ action }) => <code>{action}</code>],
                  [t("Subject", "对象"), ({ subject }) => subject, "wraps"],
                  [t("Outcome", "结果"), ({ outcome }) => <State state={outcome} />],
                  [t("Basis", "依据"), ({ basis }) => <span className="hint">{basis}</span>, "wraps"],
                ]}
                empty={
                  <Empty
                    title={t("Nothing has been audited yet", "还没有审计记录")}
                    next={t("Decisions and changes appear here.", "访问决定和管理变更会显示在这里。")}
                    filters={Object.keys(filters)}
                    noMatch={t(
                      "Filters match whole names. Clear a filter to see more.",
                      "筛选条件需要完整的名称；清除条件可查看更多。",
                    )}
                  />
                }
              />
              <Pager next={nextPageToken} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
