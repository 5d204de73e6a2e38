import { RouterService } from "@gen/router_pb";
import type { ReactNode } from "react";
import { useAnswer } from "../../lib/api";
import { percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { Bar, CapabilityLink, State } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

const NEAREST = 20;

/** What the router would consider for the words. It knows only what this agent could call now. */
export function ByMeaning({ query, domain }: { query: string; domain: string }): ReactNode {
  const answer = useAnswer(RouterService.method.route, { intent: query, domain, limit: NEAREST }, { everyMs: false });
  return (
    <Card
      title={t("By meaning", "按含义")}
      hint={t(
        `Up to ${NEAREST} of the nearest, among the enabled capabilities that you may call.`,
        `在你可以调用且已启用的能力中，最多列出最接近的 ${NEAREST} 个。`,
      )}
    >
      <Loaded answer={answer}>
        {({ candidates }) => (
          <Table
            label={t("Matches by meaning", "含义匹配")}
            first={Math.max(5, candidates.filter(({ confidence }) => confidence >= 0.01).length)}
            rows={candidates}
            rowKey={({ capability }) => capability}
            columns={[
              [t("Capability", "能力"), (one) => <CandidateName {...one} />],
              [t("Description", "描述"), (one) => <span className="clamp">{one.description}</span>, "text"],
              [t("Match", "匹配度"), ({ confidence }) => <Bar share={confidence}>{percent(confidence)}</Bar>],
              [t("Effect", "影响"), ({ effect }) => <State state={effect} />],
            ]}
            empty={
              <Empty
                title={t("Nothing is near in meaning", "没有含义相近的能力")}
                next={
                  domain
                    ? t("Say it in other words, or clear the domain.", "请换一种说法，或清除领域条件。")
                    : t("Say it in other words.", "请换一种说法。")
                }
              />
            }
          />
        )}
      </Loaded>
    </Card>
  );
}

/** The router does not know whether calls succeed, so a candidate is never marked as healthy. */
export function CandidateName({ capability, online }: { capability: string; online: boolean }): ReactNode {
  return (
    <span className="row">
      <CapabilityLink name={capability} />
      {!online && <State state="offline" />}
    </span>
  );
}
