import { Reason } from "@gen/errors_pb";
import { InvokeService } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Field, Filters } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, IntentLink, spell, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";

export function Refusals(): ReactNode {
  const { admin } = useMe();
  const [get] = useAddress();
  const answer = useAnswer(InvokeService.method.listRefusals, {
    caller: admin ? get("agent") : "",
    capability: get("capability"),
    requestId: get("request"),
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
      <Card>
        <Loaded answer={answer}>
          {({ refusals, nextPageToken }) => (
            <>
              <Table
                label={t("Refused calls", "被拒绝的调用")}
                rows={refusals}
                columns={[
                  [t("When", "时间"), ({ at }) => <Time at={at} />, "minor"],
                  admin && [t("Caller", "调用方"), ({ caller }) => <AgentLink agent={caller} />, "minor"],
                  [t("Reason", "原因"), ({ refusal }) => <code>{spell(Reason, refusal?.reason ?? 0)}</code>],
                  [
                    t("Request", "请求"),
                    ({ intent, capability, message }) => (
                      <>
                        <span className="clamp">{intent ? <IntentLink intent={intent} /> : capability}</span>
                        <span className="hint">{message}</span>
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
