import { AdminService } from "@gen/admin_pb";
import { type Capability, RegistryService } from "@gen/registry_pb";
import { RouterService } from "@gen/router_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address, useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Card, Facts, Page } from "../../ui/layout";
import { AgentLink, Chips, describeState, Health, IntentLink, State } from "../../ui/marks";
import { Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { Offers } from "./offers";
import { PendingChanges, usePendingChanges } from "./pending";
import { Versions } from "./rollout";
import { TryForm } from "./try-form";

export function CapabilityPage(): ReactNode {
  const name = useAddress()[0]("name");
  return <CapabilityNamed key={name} name={name} />;
}

function CapabilityNamed({ name }: { name: string }): ReactNode {
  const { admin } = useMe();
  const answer = useAnswer(RegistryService.method.get, { name }, { everyMs: 5_000 });
  const capability = answer.data?.capability;
  const actions = capability && (
    <>
      <Link className="button" to={address("/calls", { capability: name })}>
        {t("See its calls", "查看调用")}
      </Link>
      {admin && <Switch capability={capability} />}
    </>
  );
  return (
    <Page
      title={name}
      parent={["/catalogue", t("Catalogue", "能力目录")]}
      badges={
        capability && (
          <>
            <Health capability={capability} />
            <State state={capability.effect} />
          </>
        )
      }
      lead={capability && <span className="clamp">{capability.title || capability.description}</span>}
      actions={actions}
    >
      <Loaded answer={answer}>
        {() =>
          capability && (
            <div className="columns wide-first">
              <div className="stack">
                <PendingChanges capability={name} />
                <Versions capability={capability} />
                <Offers capability={capability} />
                <Callers capability={capability} />
              </div>
              <div className="stack">
                {capability.mayCall && <TryForm capability={capability} />}
                <About capability={capability} />
                <AcceptedExamples capability={capability} />
              </div>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Switch({ capability: { name, disabled } }: { capability: Capability }): ReactNode {
  const changes = usePendingChanges(name).data?.changes;
  // A new tool is enabled by accepting it, where its values are shown.
  const isNewTool = disabled && (!changes || changes.some(({ kind }) => kind === "tool"));
  const [label, description] = disabled
    ? [t("Enable", "启用"), t("Agents can call it again.", "智能体将可以再次调用它。")]
    : [t("Disable", "停用"), t("New calls are refused until it is enabled.", "重新启用之前，新的调用都会被拒绝。")];
  return (
    <ActionDialog
      label={label}
      title={`${label} ${name}`}
      description={description}
      kind={disabled ? undefined : "danger"}
      allowed={!isNewTool}
      run={async () => {
        const request = { selector: { capability: name }, enabled: disabled };
        const { changes: made } = await send(RegistryService.method.setEnabled, request);
        const state = disabled ? t("enabled", "启用") : t("disabled", "停用");
        if (made.length > 0) return t(`${name} is ${state}.`, `已${state} ${name}。`);
        return { warning: t(`${name} was already ${state}.`, `${name} 此前已被${state}。`) };
      }}
    />
  );
}

function retentionOf({ retentionSeconds: ended, retentionAfterCollectionSeconds: collected }: Capability): string {
  return [
    ended !== undefined && t(`${ended} s after a call ends`, `调用结束 ${ended} 秒后`),
    collected !== undefined && t(`${collected} s after it is collected`, `结果被取走 ${collected} 秒后`),
  ]
    .filter(Boolean)
    .join(t(", or ", "，或"));
}

function howItRuns({ effect, autoRoute, autoRouteOptIn, held }: Capability): string {
  if (held || !autoRoute || effect === "destructive") return t("Only when a request names it", "仅在请求指名时运行");
  if (effect === "read" || autoRouteOptIn) return t("When an intent matches with confidence", "意图匹配把握足够时运行");
  return t("For its examples and for wordings that the caller has confirmed", "意图为其示例或调用方确认过的说法时运行");
}

function About({ capability: one }: { capability: Capability }): ReactNode {
  const sayings = (texts: string[]): ReactNode =>
    texts.length > 0 && (
      <ul>
        {[...new Set(texts)].map((text) => (
          <li key={text}>{text}</li>
        ))}
      </ul>
    );
  return (
    <Card title={t("How it is found", "如何被找到")}>
      <Facts
        facts={[
          [t("Description", "描述"), one.description],
          [t("Examples", "示例"), sayings(one.exampleQueries)],
          [t("Model-written examples", "模型生成的示例"), sayings(one.writtenExamples)],
          [t("Not for", "不适用于"), sayings(one.notFor)],
          [t("Domain", "领域"), one.domain],
          [t("Tags", "标签"), one.tags.length > 0 && <Chips values={one.tags} />],
          [
            t("Effect", "影响"),
            describeState(one.effect).label + (one.effectInferred ? t(", inferred", "（推断）") : ""),
          ],
          [t("Runs", "何时运行"), howItRuns(one)],
          [t("Payloads are erased", "内容何时清除"), retentionOf(one)],
          [t("Owner", "所有者"), one.owner],
          [t("Overlays", "覆盖配置"), one.overlays.length > 0 && <Chips values={one.overlays} />],
        ]}
      />
    </Card>
  );
}

/** The server shows them only to those who may remove them. */
function AcceptedExamples({ capability: { name, acceptedExamples } }: { capability: Capability }): ReactNode {
  if (acceptedExamples.length === 0) return null;
  const remove = (intent: string): ReactNode => (
    <ActionDialog
      label={t("Remove", "移除")}
      kind="danger"
      title={t(`Remove this example of ${name}?`, `移除 ${name} 的这个示例？`)}
      description={t(`"${intent}" will no longer count for routing.`, `“${intent}”将不再影响路由。`)}
      run={async () => {
        await send(RouterService.method.removeExample, { capability: name, intent });
        return t("The example is removed.", "已移除该示例。");
      }}
    />
  );
  return (
    <Card title={t("Accepted examples", "已采纳的示例")}>
      <Table
        label={t("Accepted examples", "已采纳的示例")}
        rows={acceptedExamples}
        rowKey={(intent) => intent}
        first={8}
        columns={[
          [t("Intent", "意图"), (intent) => <IntentLink intent={intent} />, "text"],
          [t("Action", "操作"), remove, "number"],
        ]}
      />
    </Card>
  );
}

function Callers({ capability: { name, access } }: { capability: Capability }): ReactNode {
  const { admin } = useMe();
  const answer = useAnswer(AdminService.method.checkAccess, { capability: name, agent: admin ? "*" : "" });
  const roles = access?.roles.join(", ");
  const scope = access?.scope || (roles ? "" : name);
  const needs = [
    roles && t(`a role among ${roles}`, `角色 ${roles} 之一`),
    scope && t(`the scope ${scope}`, `权限范围 ${scope}`),
  ];
  const hint = access?.required
    ? t(`A call needs ${needs.filter(Boolean).join(" and ")}.`, `调用需要${needs.filter(Boolean).join("，以及")}。`)
    : t("Open to every agent of the tenant.", "对租户内的所有智能体开放。");
  return (
    <Card title={admin ? t("Who may call it", "谁可以调用") : t("May I call it", "我能否调用")} hint={hint}>
      <Loaded answer={answer}>
        {({ verdicts }) => (
          <Table
            label={t("Who may call it", "谁可以调用")}
            rows={verdicts.toSorted((a, b) => Number(b.allowed) - Number(a.allowed))}
            first={8}
            columns={[
              [t("Agent", "智能体"), ({ agent }) => <AgentLink agent={agent} />],
              [t("Verdict", "结论"), ({ allowed }) => <State state={allowed ? "allowed" : "denied"} />],
              [
                t("Why", "原因"),
                ({ explanation, conditions }) =>
                  [explanation, ...conditions].map((line) => (
                    <p key={line} className="hint">
                      {line}
                    </p>
                  )),
                "text",
              ],
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
