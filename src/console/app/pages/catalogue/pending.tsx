import { type ListPendingResponse, type PendingChange, RegistryService } from "@gen/registry_pb";
import type { UseQueryResult } from "@tanstack/react-query";
import { Fragment, type ReactNode } from "react";
import { send, useAnswer } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { ActionButton, ActionDialog } from "../../ui/actions";
import { Json } from "../../ui/code";
import { Card, Facts } from "../../ui/layout";
import { Badge, CapabilityLink, State } from "../../ui/marks";
import { Failure } from "../../ui/states";
import { Cut, Table } from "../../ui/table";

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

function reasonOf({ kind, summary }: PendingChange): string {
  const reasons: Record<string, string> = {
    upstream: t(
      "Models read a tool's texts and schemas, so the reviewed ones stay in use until the new ones are accepted.",
      "模型会读取工具的文本和 Schema，因此接受新值之前仍使用已审核的值。",
    ),
    effect: t(
      "A safer effect lets it run on a guess or be tried again, so the stricter values stay in use until an admin accepts.",
      "更低的风险等级允许按猜测运行或重试，因此管理员接受之前仍使用更严格的值。",
    ),
    tool: t("Nobody has reviewed it, so it is disabled until it is accepted.", "尚未经过审核，接受之前保持停用。"),
    offer: t(
      "The capability has another owner, so this offer gets no calls until it is accepted.",
      "该能力属于其他所有者，因此接受之前此供给不会收到调用。",
    ),
    rule: t(
      "The capability admits callers that the offer's own rule does not, so the offer gets no calls until this is accepted.",
      "该能力允许的调用方超出了供给自身的规则，因此接受之前此供给不会收到调用。",
    ),
    example: t(
      "The capability has changed hands, so the example counts for nothing until it is accepted again.",
      "该能力已更换所有者，重新采纳之前此示例不起作用。",
    ),
    capture: t(
      "Its texts would draw requests away from another owner's capability, so it runs only by name until an admin accepts them.",
      "其文本会抢走其他所有者能力的请求，因此管理员接受之前只能按名称调用。",
    ),
  };
  return reasons[kind] ?? summary;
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
        total={total}
        columns={[
          [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />],
          [t("Change", "变更"), titleOf, "text"],
        ]}
      />
    </Card>
  );
}

export function usePendingChanges(capability: string): UseQueryResult<ListPendingResponse> {
  return useAnswer(RegistryService.method.listPending, { capability, includeRejected: true });
}

export function PendingChanges({ capability }: { capability: string }): ReactNode {
  const answer = usePendingChanges(capability);
  const { changes = [], total } = answer.data ?? {};
  return (
    <>
      {answer.isError && <Failure error={answer.error} />}
      {changes.map((change) => (
        <ChangeCard key={change.id} change={change} />
      ))}
      <Cut shown={changes.length} total={total} />
    </>
  );
}

/** A change's id stands for its values, so the server refuses a decision on any others. */
function ChangeCard({ change }: { change: PendingChange }): ReactNode {
  const { id, capability, mayDecide, rejected } = change;
  const decide = (accept: boolean) => async (): Promise<string | { warning: string }> => {
    const { warnings } = await send(RegistryService.method.decidePending, { ids: [id], accept });
    const done = accept
      ? t("The change is accepted.", "已接受该变更。")
      : t("The change is rejected.", "已拒绝该变更。");
    return warnings.length > 0 ? { warning: [done, ...warnings].join(" ") } : done;
  };
  async function overtaken(): Promise<string | false> {
    const { changes, total } = await send(RegistryService.method.listPending, { capability, includeRejected: true });
    const isGone = changes.length === total && !changes.some((one) => one.id === id);
    return (
      isGone && t("This change has been decided, or its values have changed.", "该变更已被处理，或其内容已发生变化。")
    );
  }
  const actions = (
    <span className="row">
      {rejected ? <Badge tone="plain">{t("Rejected", "已拒绝")}</Badge> : <State state="pending" />}
      <ActionButton label={t("Reject", "拒绝")} allowed={mayDecide && !rejected} run={decide(false)} />
      <ActionDialog
        label={t("Accept", "接受")}
        kind="primary"
        allowed={mayDecide}
        title={t(`Accept this change to ${capability}?`, `接受对 ${capability} 的这项变更？`)}
        description={titleOf(change)}
        overtaken={overtaken}
        run={decide(true)}
      >
        <Values change={change} />
      </ActionDialog>
    </span>
  );
  const hint = `${reasonOf(change)} ${mayDecide ? "" : t("It is not yours to decide.", "你无权作出决定。")}`;
  return (
    <Card title={titleOf(change)} hint={hint} actions={actions}>
      <Values change={change} />
    </Card>
  );
}

function Values({ change: { kind, fields, captured } }: { change: PendingChange }): ReactNode {
  const before = kind === "capture" ? t("Before", "之前") : t("In use", "当前值");
  const examples = captured.map(({ capability, example }) => (
    <p key={`${capability} ${example}`}>
      {t(`"${example}", from `, `“${example}”，来自 `)}
      <CapabilityLink name={capability} />
    </p>
  ));
  const values = fields.map(({ name, oldJson, newJson }): [string, ReactNode] => [
    name,
    <Fragment key={name}>
      {oldJson && <Value label={before} json={oldJson} />}
      <Value label={oldJson && t("After acceptance", "接受之后")} json={newJson || "null"} />
    </Fragment>,
  ]);
  return <Facts facts={[[t("Would capture", "会抢走"), examples.length > 0 && examples], ...values]} />;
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
