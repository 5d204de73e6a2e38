import { durationMs } from "@bufbuild/protobuf/wkt";
import { type GetOverviewResponse, ReportService, type Traffic } from "@gen/report_pb";
import type { ReactNode } from "react";
import { useAnswer } from "../../lib/api";
import { compact, cost, count, duration, NONE, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { useChoice } from "../../ui/choice";
import { Card, Figures, Page } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { NeedsAttention } from "./attention";
import { Chart } from "./chart";
import { endedSince } from "./period";

const FEWEST_STEPS = 10;

export function OverviewPage(): ReactNode {
  const { admin, agent, tenant } = useMe();
  const period = useChoice(
    "hours",
    t("Period", "时间范围"),
    [
      ["1", t("1 hour", "1 小时")],
      ["24", t("24 hours", "24 小时")],
      ["168", t("7 days", "7 天")],
      ["720", t("30 days", "30 天")],
    ],
    "1",
  );
  const hours = Number(period.value);
  const overview = useAnswer(ReportService.method.getOverview, { hours }, { everyMs: hours === 1 ? 5_000 : 30_000 });
  const lead = admin
    ? t(`All traffic in the tenant ${tenant}.`, `租户 ${tenant} 的全部流量。`)
    : t(`The calls made by ${agent}.`, `${agent} 发起的调用。`);
  return (
    <Page title={t("Overview", "概览")} lead={lead} actions={period.control}>
      {period.notice}
      <Loaded answer={overview}>{(data) => <Overview data={data} />}</Loaded>
    </Page>
  );
}

function callsPer(stepMs: number): string {
  if (stepMs === 60_000) return t("Calls a minute", "每分钟调用");
  return stepMs === 3_600_000 ? t("Calls an hour", "每小时调用") : t("Calls a day", "每天调用");
}

/** Zooms in on the top of the scale while every step is near it. */
function rateTicks(busy: Traffic[]): number[] {
  const lowest = Math.min(...busy.map((point) => point.successRate ?? 1));
  const foot = [0.98, 0.9, 0.8, 0.5].find((one) => one <= lowest) ?? 0;
  return [foot, (foot + 1) / 2, 1];
}

/** Powers of ten: on an even scale, one slow tool would flatten the median. */
function latencyTicks(busy: Traffic[]): number[] {
  const top = Math.ceil(Math.log10(Math.max(10, ...busy.map(({ p99Ms }) => p99Ms))));
  const foot = Math.min(top - 1, ...busy.map(({ p50Ms }) => Math.floor(Math.log10(p50Ms))));
  return Array.from({ length: top - foot + 1 }, (_, index) => 10 ** (foot + index));
}

function Overview({ data }: { data: GetOverviewResponse }): ReactNode {
  const { admin } = useMe();
  const total = data.total as Traffic;
  // Otherwise the charts of a server that has just started would fill only a thin strip at the right edge.
  const firstBusy = data.points.findIndex(({ calls, queued }) => calls + queued > 0);
  const shared = {
    points: data.points.slice(Math.min(firstBusy, Math.max(0, data.points.length - FEWEST_STEPS))),
    stepMs: data.step ? durationMs(data.step) : 0,
  };
  const busy = data.points.filter(({ calls }) => calls > 0);
  const latency = (key: "p50Ms" | "p95Ms" | "p99Ms") => (point: Traffic) => point[key] || null;
  const [failed, unknown, cancelled] = [total.failures, total.unknown, total.cancelled].map(count);
  const leftOut =
    total.cancelled > 0 ? t(`; ${cancelled} cancelled, not counted`, `；${cancelled} 次取消，不计入`) : "";
  return (
    <>
      <Figures
        figures={[
          [t("Calls", "调用"), count(total.calls), endedSince(total.start)],
          [
            t("Success rate", "成功率"),
            total.successRate === undefined ? NONE : percent(total.successRate, 1),
            t(`${failed} failed, ${unknown} unknown`, `${failed} 次失败，${unknown} 次未知`) + leftOut,
          ],
          [
            t("Latency, p95", "延迟 p95"),
            total.p95Ms > 0 ? duration(total.p95Ms) : NONE,
            total.p95Ms > 0 ? `p50 ${duration(total.p50Ms)} · p99 ${duration(total.p99Ms)}` : undefined,
          ],
          [
            t("Queued now", "当前排队"),
            count(data.queuedNow),
            t(
              `peak ${count(Math.max(total.queued, data.queuedNow))}`,
              `峰值 ${count(Math.max(total.queued, data.queuedNow))}`,
            ),
          ],
          [t("Spend", "花费"), cost(total.cost), t("at the offers' prices", "按供给的定价")],
          [
            t("Capabilities online", "在线能力"),
            count(data.capabilitiesOnline),
            t(`of ${count(data.capabilities)}`, `共 ${count(data.capabilities)} 个`),
          ],
        ]}
      />
      <div className="columns wide-first level">
        {total.calls > 0 ? (
          <Chart
            {...shared}
            title={callsPer(shared.stepMs)}
            kind="bars"
            format={count}
            tick={compact}
            whole
            tall
            series={[
              { label: t("Success", "成功"), colour: "series", value: (point) => point.successes },
              { label: t("Failed", "失败"), colour: "bad-mark", value: (point) => point.failures },
              { label: t("Unknown", "结果未知"), colour: "warn-mark", value: (point) => point.unknown },
              { label: t("Cancelled", "已取消"), colour: "plain-mark", value: (point) => point.cancelled },
            ]}
          />
        ) : (
          <Card title={t("Calls", "调用")}>
            <Empty
              title={t("No call ended in this period", "本时段内没有已结束的调用")}
              next={
                data.capabilities > 0
                  ? t(
                      "Choose a longer period, or try a capability from the catalogue.",
                      "请选择更长的时段，或到能力目录中试调用。",
                    )
                  : admin
                    ? t("Put a first tool on the network:", "先把第一个工具接入网络：")
                    : t(
                        "There is no capability that you may call. An admin can give you a scope or a role.",
                        "目前没有你可以调用的能力。管理员可以为你分配权限范围或角色。",
                      )
              }
              command={admin && data.capabilities === 0 ? "reach apply tools.yaml" : undefined}
            />
          </Card>
        )}
        <NeedsAttention matters={data.attention} matcher={data.matcher} />
      </div>
      {(total.calls > 0 || total.queued > 0) && (
        <div className="columns">
          <Chart
            {...shared}
            title={t("Success rate", "成功率")}
            kind="lines"
            format={(share) => percent(share, 1)}
            ticks={rateTicks(busy)}
            series={[
              { label: t("Success rate", "成功率"), colour: "good-mark", value: (point) => point.successRate ?? null },
            ]}
          />
          <Chart
            {...shared}
            title={t("Latency", "延迟")}
            kind="lines"
            format={duration}
            ticks={latencyTicks(busy.filter(({ p50Ms }) => p50Ms > 0))}
            logarithmic
            series={[
              { label: "p50", colour: "series", value: latency("p50Ms") },
              { label: "p95", colour: "series-2", value: latency("p95Ms") },
              { label: "p99", colour: "plain-mark", value: latency("p99Ms") },
            ]}
          />
          <Chart
            {...shared}
            title={t("Queue depth", "队列深度")}
            whenBlank={t("No call was seen waiting in this period.", "本时段内没有发现排队的调用。")}
            kind="bars"
            format={count}
            tick={compact}
            whole
            series={[{ label: t("Queued", "排队中"), colour: "series", value: (point) => point.queued }]}
          />
          <Chart
            {...shared}
            title={t("Spend", "花费")}
            kind="bars"
            whenBlank={t("Nothing was spent in this period.", "本时段内没有花费。")}
            format={(value) => cost(String(value))}
            tick={compact}
            series={[{ label: t("Spend", "花费"), colour: "series", value: (point) => Number(point.cost) }]}
          />
        </div>
      )}
    </>
  );
}
