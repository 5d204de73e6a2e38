import { type Capability, RegistryService, type Rollout, type RolloutVersion } from "@gen/registry_pb";
import type { ReactNode } from "react";
import { send, useAnswer } from "../../lib/api";
import { count, duration, moment, NONE, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Field, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { State } from "../../ui/marks";
import { Failure } from "../../ui/states";
import { Table } from "../../ui/table";

/** Each version's share and figures, for an admin and the owner, once there is something to divide. */
export function Versions({ capability: { name, owner } }: { capability: Capability }): ReactNode {
  const { admin, agent } = useMe();
  const polling = { enabled: admin || agent === owner, everyMs: 5_000 };
  const answer = useAnswer(RegistryService.method.getRollout, { capability: name }, polling);
  const rollout = answer.data?.rollout;
  if (answer.isError) return <Failure error={answer.error} />;
  if (!rollout || (rollout.versions.length < 2 && !rollout.weighted)) return null;
  const { versions, since, setBy, setAt, mayChange } = rollout;
  const othersServe = versions.some((one) => one.percent);
  const hints = [
    since && t(`The figures cover the calls since ${moment(since)}.`, `数据涵盖 ${moment(since)} 以来的调用。`),
    setAt && t(`${setBy} set the shares at ${moment(setAt)}.`, `份额由 ${setBy} 于 ${moment(setAt)} 设定。`),
  ];
  return (
    <Card title={t("Rollout", "灰度发布")} hint={hints.filter(Boolean).join(" ")}>
      <Table
        label={t("Versions", "各版本")}
        rows={versions}
        rowKey={({ version }) => version}
        columns={[
          [t("Version", "版本"), ({ version }) => <code>{version}</code>],
          [t("State", "状态"), (one) => <State state={stateOf(one)} />],
          [t("Share", "份额"), (one) => shareOf(one, othersServe), "number"],
          [t("Calls", "调用数"), ({ calls }) => count(calls), "number"],
          [t("Success", "成功率"), ({ calls, successes }) => (calls ? percent(successes / calls, 1) : NONE), "number"],
          [t("Latency p50", "延迟 p50"), ({ calls, p50Ms }) => (calls ? duration(p50Ms) : NONE), "number"],
          [t("Latency p95", "延迟 p95"), ({ calls, p95Ms }) => (calls ? duration(p95Ms) : NONE), "number"],
        ]}
      />
      {mayChange && (
        <footer>
          <span className="row">
            <MoveCalls rollout={rollout} />
            {versions.some((one) => one.version === rollout.version && one.percent) && <RollBack rollout={rollout} />}
            {setAt && <Clear rollout={rollout} />}
          </span>
        </footer>
      )}
    </Card>
  );
}

function stateOf({ online, calls, successes }: RolloutVersion): string {
  return !online ? "offline" : calls > 0 && successes === 0 ? "failing" : "online";
}

function shareOf({ percent: share, agents }: RolloutVersion, othersServe: boolean): string {
  if (share !== undefined) return percent(share / 100, 1);
  if (agents.length === 0) return NONE;
  return othersServe ? t("Standby", "备用") : t("Shared", "共同承担");
}

async function setShare({ capability, revision }: Rollout, version: string, share: number): Promise<string> {
  await send(RegistryService.method.setRollout, { capability, version, percent: share, ifRevision: revision });
  return t(`Version ${version} now gets ${share}% of the calls.`, `版本 ${version} 现在承担 ${share}% 的调用。`);
}

async function changedSince({ capability, revision }: Rollout): Promise<string | false> {
  const { rollout } = await send(RegistryService.method.getRollout, { capability });
  return (
    rollout?.revision !== revision && t("The shares have changed since they were shown.", "份额在显示之后已发生变化。")
  );
}

function MoveCalls({ rollout }: { rollout: Rollout }): ReactNode {
  const { capability, versions, version } = rollout;
  const offered = versions.flatMap((one) => (one.agents.length > 0 ? one.version : []));
  return (
    <ActionDialog
      label={t("Move calls", "调整流量")}
      title={t(`Move the calls of ${capability}`, `调整 ${capability} 的流量`)}
      description={t(
        "The version gets this share, and the others divide the rest. At 0 it gets only the calls that pin it.",
        "该版本承担这一份额，其余由其他版本分担。设为 0 时，它只接收指定该版本的调用。",
      )}
      overtaken={() => changedSince(rollout)}
      run={(typed) => setShare(rollout, typed("version"), Number(typed("percent")))}
    >
      <Field
        name="version"
        label={t("Version", "版本")}
        options={offered.map((one): Option => [one, one])}
        defaultValue={offered.includes(version) ? version : offered.at(-1)}
      />
      <Field name="percent" label={t("Percent", "百分比")} type="number" min={0} max={100} step="any" required />
    </ActionDialog>
  );
}

function RollBack({ rollout }: { rollout: Rollout }): ReactNode {
  const { capability, version } = rollout;
  return (
    <ActionDialog
      label={t("Roll back", "回滚")}
      title={t(`Roll back version ${version} of ${capability}`, `回滚 ${capability} 的版本 ${version}`)}
      description={t(
        "It will get only the calls that pin it. Its sessions and queued calls move to the other versions.",
        "它将只接收指定该版本的调用。其会话和排队中的调用会转到其他版本。",
      )}
      kind="danger"
      overtaken={() => changedSince(rollout)}
      run={() => setShare(rollout, version, 0)}
    />
  );
}

function Clear({ rollout }: { rollout: Rollout }): ReactNode {
  const { capability, revision } = rollout;
  return (
    <ActionDialog
      label={t("Clear", "清除")}
      title={t(`Clear the rollout of ${capability}`, `清除 ${capability} 的灰度设置`)}
      description={t(
        "The declared weights hold again. A version that was rolled back may get calls again.",
        "恢复使用声明的权重。已回滚的版本可能重新收到调用。",
      )}
      overtaken={() => changedSince(rollout)}
      run={async () => {
        await send(RegistryService.method.setRollout, { capability, clear: true, ifRevision: revision });
        return t(`${capability} follows its declared weights.`, `${capability} 已恢复使用声明的权重。`);
      }}
    />
  );
}
