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

/** Each example is embedded and routed, which takes a while for hundreds. */
const DEADLINE_MS = 120_000;

type Accept = (proposals: Proposal[]) => Promise<string | { warning: string }>;

export function Proposals(): ReactNode {
  const answer = useAnswer(RouterService.method.listProposals, {});
  const [warnings, setWarnings] = useState<string[]>([]);
  const accept: Accept = async (proposals) => {
    const ids = proposals.map(({ id }) => id);
    const request = { ids, accept: true, onlyOpen: true };
    const { warnings: found } = await send(RouterService.method.decideProposals, request, { deadlineMs: DEADLINE_MS });
    setWarnings(found);
    const [first] = found;
    if (found.length > 1) {
      const all = count(found.length);
      return {
        warning: t(
          `Accepted, with ${all} warnings. The first: ${first}`,
          `已采纳，但有 ${all} 条警告。第一条：${first}`,
        ),
      };
    }
    if (first) return { warning: t(`Accepted, with a warning: ${first}`, `已采纳，但有警告：${first}`) };
    const target = proposals.length === 1 ? proposals[0]?.capability : t("its capability", "对应的能力");
    return t(
      `Accepted. The wording now reaches ${target}, unless a caller has taught the router otherwise.`,
      `已采纳。除非调用方另行教过路由，该说法现在会路由到 ${target}。`,
    );
  };
  async function reject({ id, intent }: Proposal): Promise<string> {
    await send(RouterService.method.decideProposals, { ids: [id], accept: false, onlyOpen: true });
    return t(`"${intent}" is rejected.`, `已驳回“${intent}”。`);
  }
  const actions = (proposal: Proposal): ReactNode => (
    <span className="row end">
      <ActionButton label={t("Accept", "采纳")} kind="primary" run={() => accept([proposal])} />
      <ActionButton label={t("Reject", "驳回")} run={() => reject(proposal)} />
    </span>
  );
  return (
    <Card
      title={t("Waiting for a decision", "等待处理")}
      actions={
        answer.data &&
        answer.data.proposals.length > 1 && <AcceptAll proposals={answer.data.proposals} accept={accept} />
      }
    >
      <Loaded answer={answer}>
        {({ proposals, total }) => (
          <Table
            label={t("Proposed examples", "待采纳的示例")}
            rows={proposals}
            total={total}
            rowKey={({ id }) => id}
            columns={[
              [t("Intent", "意图"), ({ intent }) => <IntentLink intent={intent} />, "text"],
              [t("Should reach", "应路由到"), ({ capability }) => <CapabilityLink name={capability} />],
              [t("First proposed by", "首次提议者"), ({ proposedBy }) => proposedBy],
              [t("When", "时间"), ({ proposedAt }) => <Time at={proposedAt} />],
              [t("Times", "次数"), (one) => count(one.count), "number"],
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
      {warnings.length > 0 && (
        <div className="padded">
          <div className="notice warn" role="alert">
            <div>
              {warnings.map((warning) => (
                <p key={warning}>{warning}</p>
              ))}
            </div>
          </div>
        </div>
      )}
    </Card>
  );
}

/** It accepts the proposals that were listed when it was opened, and none that came since. */
function AcceptAll({ proposals, accept }: { proposals: Proposal[]; accept: Accept }): ReactNode {
  const total = count(proposals.length);
  return (
    <ActionDialog
      label={t("Accept all", "全部采纳")}
      title={t(`Accept ${total} examples?`, `采纳 ${total} 个示例？`)}
      description={t(
        "They will apply to every caller. An intent with the same wording will then run its capability without confirmation, even if it writes.",
        "它们将对所有调用方生效，且每个示例的说法无需确认即可执行写操作。",
      )}
      run={() => accept(proposals)}
    >
      <ul>
        {proposals.map(({ id, intent, capability }) => (
          <li key={id}>
            {intent} → <code>{capability}</code>
          </li>
        ))}
      </ul>
    </ActionDialog>
  );
}
