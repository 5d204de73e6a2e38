import { RankBy, ReportService } from "@gen/report_pb";
import type { ReactNode } from "react";
import { useParams } from "react-router";
import { address, useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { useChoice } from "../../ui/choice";
import { Page } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { NotFoundPage } from "../not-found";
import { Failures } from "./failures";
import { Overlaps, Unmatched, Unused } from "./gaps";
import { type RankedBy, UsageAndSpend } from "./usage";

export function GovernancePage(): ReactNode {
  const { section = "" } = useParams();
  const { admin, agent } = useMe();
  const [get] = useAddress();
  const period = useChoice(
    "days",
    t("Period", "时间范围"),
    [
      ["1", t("Today, UTC", "今天（UTC）")],
      ["7", t("7 days", "7 天")],
      ["30", t("30 days", "30 天")],
      ["90", t("90 days", "90 天")],
    ],
    "7",
  );
  const ranking = useChoice(
    "by",
    t("Rank by", "排序依据"),
    [
      ["calls", t("By calls", "按调用数")],
      ["spend", t("By spend", "按花费")],
      ["failures", t("By failures", "按失败数")],
    ],
    "calls",
  );
  const by = ranking.value as RankedBy;
  const asked = { days: Number(period.value), rankBy: RankBy[by.toUpperCase() as keyof typeof RankBy] };
  const ofPeriod = ["", "failures", "unused"].includes(section);
  const usage = useAnswer(ReportService.method.getUsage, asked, { enabled: ofPeriod, everyMs: 30_000 });
  const sections: [path: string, label: string, content: ReactNode][] = [
    ["", t("Usage and spend", "用量与花费"), usage.data && <UsageAndSpend key="usage" usage={usage.data} by={by} />],
    ["failures", t("Failures", "失败与超时"), usage.data && <Failures key="failures" usage={usage.data} />],
    ["unmatched", t("Tools to build", "待建工具"), <Unmatched key="unmatched" />],
    ["overlaps", t("Overlaps", "能力重叠"), <Overlaps key="overlaps" />],
    ["unused", t("Unused", "闲置能力"), usage.data && <Unused key="unused" usage={usage.data} />],
  ];
  const shown = sections.find(([path]) => path === section);
  if (!shown) return <NotFoundPage />;
  return (
    <Page
      title={t("Governance", "治理")}
      lead={
        admin
          ? t(
              "What is used, what fails, what overlaps and what is missing.",
              "哪些在用，哪些出错，哪些重复，还缺哪些。",
            )
          : t(`Worked out from the calls made by ${agent}.`, `仅统计 ${agent} 发起的调用。`)
      }
      actions={
        ofPeriod && (
          <>
            {section === "" && ranking.control}
            {period.control}
          </>
        )
      }
      tabs={sections.map(([path, label]) => [
        address(`/governance${path && `/${path}`}`, { days: get("days") }),
        label,
      ])}
    >
      {ofPeriod && period.notice}
      {section === "" && ranking.notice}
      {ofPeriod ? <Loaded answer={usage}>{() => shown[2]}</Loaded> : shown[2]}
    </Page>
  );
}
