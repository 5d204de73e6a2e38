import type { Attention } from "@gen/report_pb";
import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../../lib/address";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import type { Tone } from "../../ui/marks";
import { Empty } from "../../ui/states";

/** The title of an item that needs attention, and the page on which to deal with it. */
function describe({ kind, subjects }: Attention): [tone: Tone, title: string, to: string] {
  const capability = address("/catalogue/capability", { name: subjects[0] });
  const kinds: Record<string, [Tone, string, string]> = {
    unknown_calls: ["warn", t("Calls with an unknown result", "结果未知的调用"), "/calls?status=unknown"],
    stuck_queue: ["bad", t("Queues with no provider online", "没有在线提供方的队列"), "/calls?status=queued"],
    failing_capabilities: ["bad", t("Capabilities whose latest calls failed", "最近调用均失败的能力"), capability],
    open_breakers: ["warn", t("Capabilities with a breaker open", "有端点已熔断的能力"), capability],
    failed_webhooks: ["bad", t("Webhooks that failed", "投递失败的 Webhook"), "/calls/webhooks?status=failed"],
    pending_approvals: ["warn", t("Approvals waiting", "待处理的审批"), "/access/approvals"],
    held_capabilities: ["warn", t("Capabilities with changes that wait for review", "有待决定变更的能力"), capability],
    budgets_low: ["warn", t("Budgets nearly used up", "即将用尽的预算"), "/access/budgets"],
    index_unavailable: ["bad", t("Intents cannot be routed", "意图暂时无法路由"), "/routing"],
  };
  return kinds[kind] ?? ["warn", kind, "/"];
}

export function NeedsAttention({ matters, matcher }: { matters: Attention[]; matcher: string }): ReactNode {
  const worstFirst = matters.toSorted((a, b) => describe(a)[0].localeCompare(describe(b)[0]));
  return (
    <Card title={t("Needs attention", "需要关注")}>
      {matters.length === 0 ? (
        <Empty
          title={t("Nothing right now", "目前一切正常")}
          next={t(
            "Unknown results, stuck queues, failing tools and approvals will show here.",
            "结果未知的调用、积压的队列、持续失败的工具和待审批事项会显示在这里。",
          )}
        />
      ) : (
        <ul className="attention">
          {worstFirst.map((matter) => {
            const [tone, title, to] = describe(matter);
            return (
              <li key={matter.kind}>
                <Link to={to}>
                  <span className={`tally ${tone}`}>{matter.count >= 1000 ? "999+" : count(matter.count)}</span>
                  <span>
                    {title}
                    <span className="hint">
                      {matter.subjects.join(", ")}
                      {matter.moreSubjects > 0 &&
                        t(`, and ${count(matter.moreSubjects)} more`, `，另有 ${count(matter.moreSubjects)} 个`)}
                    </span>
                  </span>
                  <ChevronRight />
                </Link>
              </li>
            );
          })}
        </ul>
      )}
      {matcher === "words" && (
        <footer className="hint">
          {t("No model is loaded: intents are matched by words alone.", "未加载模型：意图仅按字词匹配。")}
        </footer>
      )}
    </Card>
  );
}
