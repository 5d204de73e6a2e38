import { type Proposal, RouterService } from "@gen/router_pb";
import { type ReactNode, useState } from "react";
import { send, useAnswer } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { ActionButton, ActionDialog } from "../../ui/actions";
import { Card } from "../../ui/layout";
import { CapabilityLink, IntentLink, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

export function Proposals(): ReactNode {
  const answer = useAnswer(RouterService.method.listProposals, {});
  const decide = (id: string, accept: boolean) => async (): Promise<string> => {
    await send(RouterService.method.decideProposal, { id, accept });
    return accept ? t("The example is now in use.", "示例已生效。") : t("The example is rejected.", "已驳回该示例。");
  };
  const actions = ({ id }: Proposal): ReactNode => (
    <span className="row end">
      <ActionButton label={t("Accept", "采纳")} kind="primary" run={decide(id, true)} />
      <ActionButton label={t("Reject", "驳回")} run={decide(id, false)} />
    </span>
  );
  return (
    <Card
      title={t("Waiting for a decision", "等待处理")}
      actions={answer.data && answer.data.proposals.length > 1 && <AcceptAll proposals={answer.data.proposals} />}
    >
      <Loaded answer={answer}>
        {({ proposals }) => (
          <Table
            label={t("Proposed examples", "待采纳的示例")}
            rows={proposals}
            rowKey={({ id }) => id}
            columns={[
              [t("Intent", "意图"), ({ intent }) => <IntentLink intent={intent} />, "text"],
              [t("Should reach", "应路由到"), ({ capability }) => <CapabilityLink name={capability} />],
              [t("First proposed by", "首次提议者"), ({ proposedBy }) => proposedBy, "minor"],
              [t("When", "时间"), ({ proposedAt }) => <Time at={proposedAt} />, "minor"],
              [t("Times", "次数"), (one) => count(one.count), "number minor"],
              [t("Action", "操作"), actions, "number"],
            ]}
            empty={
              <Empty
                title={t("No proposal waits for you", "没有等待你处理的提议")}
                next={t(
                  "Propose one from the playground. A capability's owner or an admin decides.",
                  "可以在演练场中提议示例，由能力的所有者或管理员决定是否采纳。",
                )}
              />
            }
          />
        )}
      </Loaded>
    </Card>
  );
}

/** It accepts the proposals that were listed when it was opened, and none that came since. */
function AcceptAll({ proposals }: { proposals: Proposal[] }): ReactNode {
  const [ids, setIds] = useState<string[]>([]);
  const total = count(ids.length);
  return (
    <ActionDialog
      onOpen={() => setIds(proposals.map(({ id }) => id))}
      label={t("Accept all", "全部采纳")}
      title={t(`Accept ${total} examples?`, `采纳 ${total} 个示例？`)}
      description={t(
        "They will count for every caller, and each lets its wording run a write without confirmation.",
        "它们将对所有调用方生效，且每个示例的说法无需确认即可执行写操作。",
      )}
      run={async () => {
        await send(RouterService.method.decideProposals, { ids, accept: true });
        return t(`${total} examples are accepted.`, `已采纳 ${total} 个示例。`);
      }}
    />
  );
}
