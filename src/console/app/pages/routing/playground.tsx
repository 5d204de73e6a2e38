import { Decision, type RouteResponse, RouterService, type RoutingStep, type Survivor } from "@gen/router_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { count, items, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { useFilters } from "../../ui/filters";
import { Field, Filters } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { Bar, CapabilityLink, State, spell } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/table";
import { CandidateName } from "../catalogue/search";
import { describeChoice } from "./chosen-by";
import { Propose, ProposeAnother } from "./propose";

export function Playground(): ReactNode {
  const { admin } = useMe();
  const [get] = useAddress();
  const [filter, notice] = useFilters({ as: admin });
  const intent = get("intent");
  const route = {
    intent,
    paramsJson: get("params"),
    domain: get("domain"),
    tags: items(get("tags")),
    asAgent: filter.as,
  };
  const answer = useAnswer(RouterService.method.explain, { route }, { enabled: intent !== "", everyMs: false });
  return (
    <>
      <Filters submit={t("Route", "路由")}>
        <Field
          name="intent"
          className="whole"
          label={t("Intent", "意图")}
          placeholder={t("What an agent would ask for, in Chinese or English", "智能体会提出的需求，中英文均可")}
          required
        />
        <Field name="params" className="grow" label={t("Params, as JSON", "参数（JSON）")} placeholder="{}" />
        <Field name="domain" label={t("Domain", "领域")} />
        <Field name="tags" label={t("Tags", "标签")} />
        {admin && <Field name="as" label={t("As the agent", "以该智能体的身份")} />}
      </Filters>
      {notice}
      {intent ? (
        <Loaded answer={answer}>
          {({ route, steps }) => (
            <>
              {route && <Verdict route={route} intent={intent} isCurrent={!answer.isPlaceholderData} />}
              <ol className="funnel">
                {steps.map((step) => (
                  <Step key={step.name} step={step} />
                ))}
              </ol>
            </>
          )}
        </Loaded>
      ) : (
        <Card>
          <Empty
            title={t("Type an intent", "请输入意图")}
            next={t(
              "You will see each step of the choice. Nothing is called.",
              "这里会展示选择过程的每一步，不会发起任何调用。",
            )}
          />
        </Card>
      )}
    </>
  );
}

function Verdict({
  route: { decision, matcher, candidates, chosenBy },
  intent,
  isCurrent,
}: {
  route: RouteResponse;
  intent: string;
  /** False while the candidates are still those of the previous intent. */
  isCurrent: boolean;
}): ReactNode {
  const best = candidates[0]?.capability;
  const title =
    decision === Decision.MATCHED
      ? t(`${best} would be called`, `将调用 ${best}`)
      : decision === Decision.AMBIGUOUS
        ? candidates[0]?.effect === "read"
          ? t("The caller would be asked to choose", "将请调用方自行选择")
          : t(`${best} changes things, so the caller would be asked to confirm`, `${best} 会更改数据，将请调用方确认`)
        : t("Nothing serves this intent", "没有能力可以满足该意图");
  return (
    <Card
      title={title}
      hint={`${t(`Matched by ${matcher}.`, `匹配器：${matcher}。`)} ${describeChoice(chosenBy)}`}
      actions={<State state={spell(Decision, decision)} />}
    >
      <Table
        label={t("Candidates", "候选")}
        rows={candidates}
        rowKey={({ capability }) => capability}
        columns={[
          [t("Candidate", "候选"), (one) => <CandidateName {...one} />],
          [t("Effect", "影响"), ({ effect }) => <State state={effect} />],
          [t("Confidence", "置信度"), ({ confidence }) => <Bar share={confidence}>{percent(confidence)}</Bar>],
          [t("Description", "描述"), (one) => <span className="clamp one">{one.description}</span>, "text"],
          [t("Action", "操作"), ({ capability }) => isCurrent && <Propose {...{ intent, capability }} />, "number"],
        ]}
      />
      <footer>
        <ProposeAnother intent={intent} />
      </footer>
    </Card>
  );
}

function Step({ step: { name, summary, remaining, survivors } }: { step: RoutingStep }): ReactNode {
  const steps: Record<string, string> = {
    narrow: t("Narrow", "缩小范围"),
    recall: t("Recall", "召回"),
    fit: t("Fit", "参数适配"),
    decide: t("Decide", "决策"),
  };
  const scores = Object.entries({
    meaning: t("Meaning", "语义"),
    words: t("Words", "字词"),
    example: t("Example", "示例"),
    not_for: t("Not for", "反例"),
    total: t("Total", "合计"),
    params: t("Params", "参数"),
    confidence: t("Confidence", "置信度"),
  })
    .filter(([key]) => survivors.some(({ scores }) => key in scores))
    .map(([key, label]): Column<Survivor> => {
      const show = (value = 0): string => (key === "confidence" ? percent(value) : value.toFixed(2));
      return [label, ({ scores }) => show(scores[key]), "number"];
    });
  const title = steps[name] ?? name;
  return (
    <li>
      <Card
        title={title}
        hint={summary}
        actions={<span className="tally plain">{t(`${count(remaining)} left`, `剩余 ${count(remaining)} 个`)}</span>}
      >
        <Table
          label={title}
          rows={survivors}
          total={remaining}
          columns={[
            [t("Capability", "能力"), ({ capability }) => <CapabilityLink name={capability} />, "lane"],
            ...scores,
            [
              t("Why", "原因"),
              ({ note }) => note && <span className="hint">{note}</span>,
              survivors.some(({ note }) => note) ? "text" : "text blank",
            ],
          ]}
        />
      </Card>
    </li>
  );
}
