import { type PendingChange, RegistryService } from "@gen/registry_pb";
import { Fragment, type ReactNode } from "react";
import { send, useAnswer } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { ActionButton } from "../../ui/actions";
import { Json } from "../../ui/code";
import { Card, Facts } from "../../ui/layout";
import { CapabilityLink, State } from "../../ui/marks";
import { Table } from "../../ui/table";

// Tag characters and zero-width marks show as nothing, yet a model reads them.
const INVISIBLE = /[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

function titleOf({ kind, agent, version, summary }: PendingChange): string {
  const offer = `${agent}@${version}`;
  const titles: Record<string, string> = {
    upstream: t("Its MCP server changed it", "其 MCP 服务器修改了它"),
    effect: t("Its upstream says that it is safer to run", "上游声称运行它的风险更低"),
    tool: t("A new tool of an MCP server", "MCP 服务器新增的工具"),
    offer: t(`${offer} offers to serve it`, `${offer} 申请提供此能力`),
    rule: t(`The access rule is weaker than that of ${offer}`, `访问规则比 ${offer} 声明的更宽松`),
    example: t("An example that an earlier owner accepted", "前任所有者采纳的示例"),
    capture: t("It would capture another owner's examples", "它会抢走其他所有者的示例"),
  };
  return titles[kind] ?? summary;
}

/** What waits anywhere in the tenant, with links to where it is decided. Nothing when nothing waits. */
export function PendingList(): ReactNode {
  const { changes = [], total = 0 } = useAnswer(RegistryService.method.listPending, {}).data ?? {};
  if (total === 0) return null;
  return (
    <Card
      title={t("Waiting for a decision", "等待决定")}
      hint={t(`${count(total)} in all. None has any effect yet.`, `共 ${count(total)} 项，均未生效。`)}
    >
      <Table
        label={t("Pending changes", "待决定的变更")}
        rows={changes}
        rowKey={({ id }) => id}
        first={5}
        columns={[
          [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />],
          [t("Change", "变更"), titleOf, "text"],
        ]}
      />
    </Card>
  );
}

/** One capability's pending changes. They are not polled, so that no value changes under the pointer. */
export function PendingChanges({ capability }: { capability: string }): ReactNode {
  const answer = useAnswer(
    RegistryService.method.listPending,
    { capability, includeRejected: true },
    { everyMs: false },
  );
  return answer.data?.changes.map((change) => <ChangeCard key={change.id} change={change} />);
}

function ChangeCard({ change }: { change: PendingChange }): ReactNode {
  const { id, fields, mayDecide, rejected } = change;
  const decide = (accept: boolean) => async (): Promise<string> => {
    const { warnings } = await send(RegistryService.method.decidePending, { ids: [id], accept });
    return [accept ? t("Accepted.", "已接受。") : t("Rejected.", "已拒绝。"), ...warnings].join(" ");
  };
  const actions = (
    <span className="row">
      <State state={rejected ? "denied" : "pending"} />
      {mayDecide && !rejected && <ActionButton label={t("Reject", "拒绝")} run={decide(false)} />}
      {mayDecide && <ActionButton label={t("Accept", "接受")} kind="primary" run={decide(true)} />}
    </span>
  );
  const hint = mayDecide
    ? t("It has no effect until it is accepted.", "接受之前不会生效。")
    : t("It has no effect until the owner or an admin accepts it.", "所有者或管理员接受之前不会生效。");
  return (
    <Card title={titleOf(change)} hint={hint} actions={actions}>
      <Facts
        facts={fields.map(({ name, oldJson, newJson }) => [
          name,
          <Fragment key={name}>
            {oldJson && <Value label={t("In use", "当前值")} json={oldJson} />}
            <Value label={oldJson && t("After acceptance", "接受之后")} json={newJson || "null"} />
          </Fragment>,
        ])}
      />
    </Card>
  );
}

function Value({ label, json }: { label: string; json: string }): ReactNode {
  const spellOut = (char: string): string =>
    char.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const text = json.replace(INVISIBLE, spellOut);
  return (
    <>
      {label && <p className="hint">{label}</p>}
      {/^[[{]/.test(text) ? <Json text={text} /> : <p>{text}</p>}
    </>
  );
}
