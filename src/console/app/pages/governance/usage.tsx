import type { GetUsageResponse, Usage } from "@gen/report_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../../lib/address";
import { compact, cost, count, NONE, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card, Figures } from "../../ui/layout";
import { AgentLink, Bar, CapabilityLink } from "../../ui/marks";
import { Empty } from "../../ui/states";
import { type Column, Table } from "../../ui/table";
import { endedSince } from "../overview/period";

const MAP_AGENTS = 12;

export type RankedBy = "calls" | "spend" | "failures";

export function UsageAndSpend({ usage, by }: { usage: GetUsageResponse; by: RankedBy }): ReactNode {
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
  // Whatever the ranking, the agent behind most of the spend is named.
  const spender = agents.reduce((most, one) => (Number(one.cost) > Number(most.cost) ? one : most));
  const [failures, timeouts] = [count(total.failures), count(total.timeouts)];
  return (
    <>
      <Figures
        figures={[
          [t("Calls", "调用"), count(total.calls), endedSince(usage.since)],
          [
            t("Success rate", "成功率"),
            total.successRate === undefined ? NONE : percent(total.successRate, 1),
            t("cancelled calls are not counted", "已取消的调用不计入"),
          ],
          [t("Failed or unknown", "失败或未知"), failures, t(`${timeouts} timed out`, `其中 ${timeouts} 次超时`)],
          [
            t("Spend", "花费"),
            cost(total.cost),
            Number(spender.cost) > 0
              ? t(`${cost(spender.cost)} by ${spender.agent}`, `其中 ${spender.agent} 花费 ${cost(spender.cost)}`)
              : t("at the offers' prices", "按供给的定价"),
          ],
        ]}
      />
      <div className="columns">
        <Ranking
          title={t("By agent", "按智能体")}
          rows={agents}
          by={by}
          subject={[t("Agent", "智能体"), ({ agent }) => <AgentLink agent={agent} />, "text"]}
        />
        <Ranking
          title={t("By capability", "按能力")}
          rows={capabilities}
          total={usage.totalCapabilities}
          by={by}
          subject={[t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />, "text"]}
        />
      </div>
      <CallMap usage={usage} />
    </>
  );
}

interface RankingProps {
  title: string;
  rows: Usage[];
  total?: number;
  by: RankedBy;
  subject: Column<Usage>;
}

function Ranking({ title, rows, total, by, subject }: RankingProps): ReactNode {
  const sizeOf = (row: Usage): number => (by === "spend" ? Number(row.cost) : row[by]);
  const most = Math.max(...rows.map(sizeOf));
  const figure = (name: RankedBy, heading: string, text: (row: Usage) => string): Column<Usage> => [
    heading,
    (row) => (name === by ? <Bar share={sizeOf(row) / most}>{text(row)}</Bar> : text(row)),
    "number",
  ];
  return (
    <Card title={title}>
      <Table
        label={title}
        rows={rows}
        total={total}
        first={6}
        columns={[
          subject,
          figure("calls", t("Calls", "调用"), (row) => count(row.calls)),
          figure("failures", t("Failed", "失败"), (row) => count(row.failures)),
          figure("spend", t("Spend", "花费"), (row) => cost(row.cost)),
        ]}
      />
    </Card>
  );
}

function CallMap({
  usage: { agents, capabilities, totalCapabilities, pairs },
}: {
  usage: GetUsageResponse;
}): ReactNode {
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
      hint={
        t("A cell opens its calls.", "点击单元格可查看对应调用。") +
        (agents.length > MAP_AGENTS
          ? t(
              ` The first ${MAP_AGENTS} of ${count(agents.length)} agents are shown.`,
              `仅显示 ${count(agents.length)} 个智能体中的前 ${MAP_AGENTS} 个。`,
            )
          : "")
      }
    >
      <Table
        label={title}
        total={totalCapabilities}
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
