import type { GetUsageResponse, Usage } from "@gen/report_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../../lib/address";
import { count, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { Bar, CapabilityLink } from "../../ui/marks";
import { Empty } from "../../ui/states";
import { Table } from "../../ui/table";

export function Failures({ usage: { failing, totalFailing } }: { usage: GetUsageResponse }): ReactNode {
  const rows = failing.map(({ usage, callers }) => ({ ...(usage as Usage), callers }));
  const affected = ({ capability, callers }: (typeof rows)[number]): ReactNode => (
    <span className="chips">
      {callers.map(({ agent, failures }) => (
        <Link key={agent} to={address("/calls", { agent, capability })}>
          {agent} <b>{count(failures)}</b>
        </Link>
      ))}
    </span>
  );
  const title = t("Capabilities with the most failures", "失败最多的能力");
  return (
    <Card title={title} hint={t("Unknown results and timeouts count as failures.", "结果未知和超时都计为失败。")}>
      <Table
        label={title}
        rows={rows}
        total={totalFailing}
        columns={[
          [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />],
          [t("Failures", "失败"), ({ failures }) => count(failures), "number"],
          [t("Timeouts", "其中超时"), ({ timeouts }) => count(timeouts), "number"],
          [
            t("Success rate", "成功率"),
            ({ successRate = 0 }) => (
              <Bar share={successRate} tone="good">
                {percent(successRate, 1)}
              </Bar>
            ),
          ],
          [t("Callers affected", "受影响的调用方"), affected, "text"],
        ]}
        empty={
          <Empty
            title={t("No call failed in this period", "本时段内没有失败的调用")}
            next={t(
              "Requests that were never accepted are under Calls, Refused.",
              "未被受理的请求见“调用”页的“被拒绝”。",
            )}
          />
        }
      />
    </Card>
  );
}
