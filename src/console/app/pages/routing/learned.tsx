import { type LearnedWording, RouterService } from "@gen/router_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionButton } from "../../ui/actions";
import { useFilters } from "../../ui/filters";
import { Field, Filters } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, Badge, CapabilityLink, IntentLink, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";

export function Learned(): ReactNode {
  const { admin } = useMe();
  const [get] = useAddress();
  const [filter, notice] = useFilters({ agent: admin, capability: true });
  const answer = useAnswer(RouterService.method.listLearned, {
    ...filter,
    pageSize: PAGE_SIZE,
    pageToken: get("page"),
  });
  const target = ({ capability, contested }: LearnedWording): ReactNode => (
    <span className="row">
      <CapabilityLink name={capability} />
      {contested && <Badge tone="warn">{t("Also used for another capability", "也用于其他能力")}</Badge>}
    </span>
  );
  const forget = ({ id, intent }: LearnedWording): ReactNode => (
    <ActionButton
      label={t("Forget", "忘记")}
      run={async () => {
        const { forgotten } = await send(RouterService.method.forgetLearned, { ids: [id] });
        if (forgotten === 0) return { warning: t(`"${intent}" was already forgotten.`, `“${intent}”此前已被忘记。`) };
        return t(`"${intent}" is forgotten.`, `已忘记“${intent}”。`);
      }}
    />
  );
  return (
    <>
      <Filters>
        {admin && <Field name="agent" label={t("Agent", "智能体")} />}
        <Field name="capability" label={t("Capability", "能力")} />
      </Filters>
      {notice}
      <Card>
        <Loaded answer={answer}>
          {({ wordings, nextPageToken }) => (
            <>
              <Table
                label={t("Learned wordings", "已学会的说法")}
                rows={wordings}
                rowKey={({ id }) => id}
                columns={[
                  [t("Wording", "说法"), ({ intent }) => <IntentLink intent={intent} />, "text"],
                  [t("Reaches", "路由到"), target],
                  admin && [t("For", "适用于"), ({ agent }) => <AgentLink agent={agent} />],
                  [t("When", "时间"), ({ learnedAt }) => <Time at={learnedAt} />],
                  [t("Action", "操作"), forget, "number"],
                ]}
                empty={
                  <Empty
                    filters={["agent", "capability"]}
                    title={t("No learned wordings", "没有已学会的说法")}
                    next={t(
                      "A successful call with both an intent and a capability teaches the router, for that caller alone.",
                      "同时带有意图和能力名称的调用成功后，路由会为该调用方单独记住这种说法。",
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
