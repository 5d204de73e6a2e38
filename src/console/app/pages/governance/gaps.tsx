import { type GetUsageResponse, ReportService, type UnmatchedGroup } from "@gen/report_pb";
import type { ReactNode } from "react";
import { useAnswer } from "../../lib/api";
import { count, moment, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { Badge, Bar, CapabilityLink, Chips, IntentLink, Time } from "../../ui/marks";
import { Empty, Loaded, Loading } from "../../ui/states";
import { Table } from "../../ui/table";

const UNTIL_WORKED_OUT = { everyMs: (data?: { pending: boolean }) => (data?.pending ? 1_000 : 60_000) };

function Working({ pending }: { pending?: boolean }): ReactNode {
  return pending && <Badge tone="info">{t("Working it out", "计算中")}</Badge>;
}

export function Unmatched(): ReactNode {
  const answer = useAnswer(ReportService.method.listUnmatched, {}, UNTIL_WORKED_OUT);
  const title = t("What agents asked for and did not find", "智能体想要却没有找到的能力");
  const since = answer.data?.since && moment(answer.data.since);
  const hint =
    t(
      "Intents that matched nothing, or were ambiguous and never confirmed, grouped by meaning.",
      "没有匹配、或有歧义且从未确认的意图，按含义分组。",
    ) + (since ? t(` Those before ${since} are not counted.`, `${since} 之前的不计入。`) : "");
  const sayings = ({ intents: [first = "", ...others], moreIntents }: UnmatchedGroup): ReactNode => (
    <>
      <strong className="clamp">
        <IntentLink intent={first} />
      </strong>
      <span className="hint clamp">{others.join(" · ")}</span>
      {moreIntents > 0 && (
        <span className="hint">{t(`and ${count(moreIntents)} more`, `另有 ${count(moreIntents)} 条`)}</span>
      )}
    </>
  );
  const empty = (
    <Empty
      title={t("No intent is left unserved", "没有未得到满足的意图")}
      next={t(
        "An intent shows here if it matches nothing, or is ambiguous and never confirmed.",
        "没有匹配的意图，以及有歧义且从未确认的意图，会显示在这里。",
      )}
    />
  );
  return (
    <Card title={title} hint={hint} actions={<Working pending={answer.data?.pending} />}>
      <Loaded answer={answer}>
        {({ groups, pending }) => (
          <Table
            label={title}
            rows={groups}
            columns={[
              [t("Intents", "意图"), sayings, "text"],
              [t("Asked", "次数"), (one) => <Bar share={one.count / (groups[0]?.count ?? 1)}>{count(one.count)}</Bar>],
              [t("Unconfirmed", "其中未确认"), ({ unconfirmed }) => count(unconfirmed), "number"],
              [t("By", "调用方"), ({ callers }) => <Chips values={callers} />, "lane"],
              [t("Last seen", "最近一次"), ({ lastSeen }) => <Time at={lastSeen} />],
            ]}
            empty={pending ? <Loading /> : empty}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Overlaps(): ReactNode {
  const answer = useAnswer(ReportService.method.listOverlaps, {}, UNTIL_WORKED_OUT);
  const title = t("Capabilities that are hard to tell apart", "难以区分的能力");
  const empty = (
    <Empty
      title={t("No overlaps", "没有重叠")}
      next={t("Look again after you add or import capabilities.", "新增或导入能力之后，可以再来看看。")}
    />
  );
  return (
    <Card
      title={title}
      hint={t(
        "Merge a pair into one capability with two offers, or set them apart with examples and not_for.",
        "可以把它们合并为一个能力的两个供给，或用示例和 not_for 加以区分。",
      )}
      actions={<Working pending={answer.data?.pending} />}
    >
      <Loaded answer={answer}>
        {({ overlaps, total, pending }) => (
          <Table
            label={title}
            rows={overlaps}
            total={total}
            columns={[
              [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />, "lane"],
              [t("Similar to", "相似于"), ({ other }) => <CapabilityLink name={other} />, "text"],
              [t("Similarity", "相似度"), ({ similarity }) => <Bar share={similarity}>{percent(similarity)}</Bar>],
            ]}
            empty={pending ? <Loading /> : empty}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Unused({ usage: { unused, totalUnused } }: { usage: GetUsageResponse }): ReactNode {
  const title = t("Capabilities with no call in this period", "本时段内没有调用的能力");
  return (
    <Card
      title={title}
      hint={t("Each may lack callers, rights or good examples.", "它们可能缺少调用方、权限或合适的示例。")}
      actions={<span className="tally plain">{count(totalUnused)}</span>}
    >
      <Table
        label={title}
        rows={unused}
        total={totalUnused}
        columns={[[t("Capability", "能力"), (name) => <CapabilityLink name={name} />, "text"]]}
        empty={
          <Empty
            title={t("No unused capabilities", "没有闲置的能力")}
            next={t("A shorter period may show some.", "缩短时段后可能会出现。")}
          />
        }
      />
    </Card>
  );
}
