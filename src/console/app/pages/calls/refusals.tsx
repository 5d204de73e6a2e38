import { Reason } from "@gen/errors_pb";
import { InvokeService } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { useFilters } from "../../ui/filters";
import { Field, Filters } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, IntentLink, spell, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";

export function Refusals(): ReactNode {
  const { admin, agent } = useMe();
  const [get] = useAddress();
  const [filter, notice] = useFilters({ agent: admin || get("agent") === agent, capability: true, request: true });
  const answer = useAnswer(InvokeService.method.listRefusals, {
    caller: filter.agent,
    capability: filter.capability,
    requestId: filter.request,
    pageSize: PAGE_SIZE,
    pageToken: get("page"),
  });
  return (
    <>
      <Filters>
        {admin && <Field name="agent" label={t("Agent", "智能体")} />}
        <Field name="capability" label={t("Capability", "能力")} />
        <Field name="request" label={t("Request id", "请求 ID")} />
      </Filters>
      {notice}
      <Card>
        <Loaded answer={answer}>
          {({ refusals, nextPageToken }) => (
            <>
              <Table
                label={t("Refused calls", "被拒绝的调用")}
                rows={refusals}
                columns={[
                  [t("When", "时间"), ({ at }) => <Time at={at} />],
                  admin && [t("Caller", "调用方"), ({ caller }) => <AgentLink agent={caller} />],
                  [t("Reason", "原因"), ({ refusal }) => <code>{spell(Reason, refusal?.reason ?? 0)}</code>],
                  [t("Request id", "请求 ID"), ({ refusal }) => refusal?.requestId && <code>{refusal.requestId}</code>],
                  [
                    t("Request", "请求"),
                    ({ intent, capability, message }) => (
                      <>
                        <span className="clamp">{intent ? <IntentLink intent={intent} /> : capability}</span>
                        <span className="hint">{message || t("Its text has been erased.", "内容已被清除。")}</span>
                      </>
                    ),
                    "text",
                  ],
                ]}
                empty={
                  <Empty
                    title={t("No refusals", "没有被拒绝的调用")}
                    next={t(
                      "A request that Reach does not accept shows here, with the reason.",
                      "Reach 未受理的请求会连同原因显示在这里。",
                    )}
                    filters={Object.keys(filter)}
                    noMatch={t(
                      "Filters match whole names. A request that became a call is under Accepted.",
                      "筛选条件需要完整的名称。已成为调用的请求在“已受理”中。",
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
