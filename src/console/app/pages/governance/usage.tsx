import type { GetUsageResponse, Usage } from "@gen/report_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../../lib/address";
import { compact, cost, count, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card, Figures } from "../../ui/layout";
import { AgentLink, Bar, CapabilityLink } from "../../ui/marks";
import { Empty } from "../../ui/states";
import { type Column, Table } from "../../ui/table";

const MAP_AGENTS = 12;

export function UsageAndSpend({ usage }: { usage: GetUsageResponse }): ReactNode {
  const { total, agents, capabilities } = usage;
  if (!total?.calls) {
    return (
      <Card>
        <Empty
          title={t("No call ended in this period", "本时段内没有已结束的调用")}
          next={t("Choose a longer period.", "请选择更长的时段。")}
        />
      </Card>
    );
  }
  const share = (part: number): string =>
    t(`${percent(part / total.calls, 1)} of calls`, `占 ${percent(part / total.calls, 1)}`);
  return (
    <>
      <Figures
        figures={[
          [
            t("Calls", "调用"),
            count(total.calls),
            t(`agents: ${count(agents.length)}`, `来自 ${count(agents.length)} 个智能体`),
          ],
          [t("Failed or unknown", "失败或未知"), count(total.failures), share(total.failures)],
          [t("Timed out", "超时"), count(total.timeouts), share(total.timeouts)],
          [t("Spend", "花费"), cost(total.cost), t("at the offers' prices", "按供给的定价")],
        ]}
      />
      <div className="columns">
        <Ranking
          title={t("By agent", "按智能体")}
          rows={agents}
          subject={[t("Agent", "智能体"), ({ agent }) => <AgentLink agent={agent} />, "text"]}
        />
        <Ranking
          title={t("By capability", "按能力")}
          rows={capabilities}
          subject={[t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />, "text"]}
        />
      </div>
      <CallMap usage={usage} />
    </>
  );
}

function Ranking({ title, rows, subject }: { title: string; rows: Usage[]; subject: Column<Usage> }): ReactNode {
  const most = rows[0]?.calls ?? 1;
  return (
    <Card title={title}>
      <Table
        label={title}
        rows={rows}
        first={6}
        columns={[
          subject,
          [t("Calls", "调用"), ({ calls }) => <Bar share={calls / most}>{count(calls)}</Bar>, "number"],
          [t("Failed", "失败"), ({ failures }) => count(failures), "number minor"],
          [t("Spend", "花费"), (one) => cost(one.cost), "number"],
        ]}
      />
    </Card>
  );
}

function CallMap({ usage: { agents, capabilities, pairs } }: { usage: GetUsageResponse }): ReactNode {
  const byCapability = Map.groupBy(pairs, ({ capability }) => capability);
  const most = pairs.reduce((most, { calls }) => Math.max(most, calls), 1);
  const cell = (agent: string, capability: string): ReactNode => {
    const pair = byCapability.get(capability)?.find((one) => one.agent === agent);
    if (!pair) return null;
    // By the square root, so that one busy pair does not wash out the rest.
    const strength = 8 + 47 * Math.sqrt(pair.calls / most);
    return (
      <Link
        to={address("/calls", { agent, capability })}
        title={`${agent} → ${capability}: ${count(pair.calls)} · ${t("spend", "花费")} ${cost(pair.cost)}`}
        style={{ background: `color-mix(in srgb, var(--series) ${strength}%, transparent)` }}
      >
        {pair.calls < 10_000 ? count(pair.calls) : compact(pair.calls)}
      </Link>
    );
  };
  const title = t("Who calls what", "谁在调用什么");
  return (
    <Card
      title={title}
      hint={t(
        "The busiest agents and capabilities. A cell opens its calls.",
        "最活跃的智能体与能力。点击单元格可查看对应调用。",
      )}
    >
      <Table
        label={title}
        rows={capabilities.filter(({ capability }) => byCapability.has(capability))}
        columns={[
          [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />, "lane"],
          ...agents
            .slice(0, MAP_AGENTS)
            .map(({ agent }): Column<Usage> => [agent, ({ capability }) => cell(agent, capability), "heat"]),
        ]}
      />
    </Card>
  );
}
