import type { Capability, Offer } from "@gen/registry_pb";
import type { ReactNode } from "react";
import { cost, duration } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Json } from "../../ui/code";
import { Card, Facts } from "../../ui/layout";
import { State, Time } from "../../ui/marks";
import { Table } from "../../ui/table";

export function Offers({ capability }: { capability: Capability }): ReactNode {
  return capability.offers.map((offer) => (
    <OfferCard key={`${offer.agent}@${offer.version}`} offer={offer} state={stateOf(capability, offer)} />
  ));
}

function stateOf(capability: Capability, { disabled, breakerOpen, online }: Offer): string {
  if (disabled || capability.disabled) return "disabled";
  if (breakerOpen) return "breaker_open";
  return !online ? "offline" : capability.failing ? "failing" : "online";
}

function OfferCard({ offer, state }: { offer: Offer; state: string }): ReactNode {
  const { agent, version, latencyMs } = offer;
  const schemas = [
    [t("Input schema", "输入 Schema"), offer.inputSchemaJson],
    [t("Output schema", "输出 Schema"), offer.outputSchemaJson],
  ];
  return (
    <Card title={t(`Offer by ${agent}`, `${agent} 的供给`)} actions={<State state={state} />}>
      <Facts
        facts={[
          [t("Version", "版本"), version],
          [t("Declared weight", "声明的权重"), offer.weight?.toString()],
          [t("Endpoint", "端点"), offer.endpoint && <code key="endpoint">{offer.endpoint}</code>],
          [t("Latency lately", "近期延迟"), latencyMs > 0 && duration(latencyMs)],
          [t("Timeout", "超时"), duration(offer.timeoutMs)],
          [
            t("Idempotent", "幂等"),
            offer.idempotent
              ? t("Yes: Reach may try a call again", "是：Reach 可以重试")
              : t("No: Reach never repeats a call", "否：Reach 绝不重复调用"),
          ],
          [
            t("Check", "结果核查"),
            offer.hasCheck && t("Reach asks what became of a call in doubt", "调用结果不明时，Reach 会向提供方核查"),
          ],
          [t("Cost a call", "单次费用"), Number(offer.costPerCall) > 0 && cost(offer.costPerCall)],
          [t("Consent", "审批"), offer.requiresTicket && t("Each call needs an approval", "每次调用都需要审批")],
        ]}
      />
      <Table
        label={t("Live instances", "在线实例")}
        rows={offer.instances}
        first={8}
        columns={[
          [t("Instance", "实例"), ({ id }) => <code>{id}</code>, "text"],
          [t("Registered", "注册时间"), ({ registeredAt }) => <Time at={registeredAt} />],
          [
            t("Health", "状态"),
            (one) => <State state={one.disabled ? "disabled" : one.healthy ? "connected" : "unhealthy"} />,
          ],
        ]}
      />
      {schemas.map(
        ([label, schema]) =>
          schema && (
            <details key={label}>
              <summary>{label}</summary>
              <Json text={schema} />
            </details>
          ),
      )}
    </Card>
  );
}
