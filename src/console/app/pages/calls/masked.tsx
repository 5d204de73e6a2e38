import { type CallDetail, InvokeService, type Receipt, type RevealCallResponse } from "@gen/invoke_pb";
import { type ReactNode, useState } from "react";
import { send } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Json } from "../../ui/code";
import { Card, Facts } from "../../ui/layout";
import { Chips } from "../../ui/marks";

/** Says what the policy hid in a call. What an admin reveals is kept only while this card is on screen. */
export function MaskedValues({ receipt, detail }: { receipt: Receipt; detail: CallDetail }): ReactNode {
  const { admin } = useMe();
  const [revealed, setRevealed] = useState<RevealCallResponse>();
  const counts = new Map<string, number>();
  for (const { kind, count } of [...receipt.masked, ...detail.masked])
    counts.set(kind, (counts.get(kind) ?? 0) + count);
  if (counts.size === 0) return null;

  async function reveal(): Promise<string> {
    setRevealed(await send(InvokeService.method.revealCall, { callId: receipt.callId }));
    return t("Revealed, and written to the audit.", "已显示，并已记入审计。");
  }
  const actions = revealed ? (
    <button type="button" onClick={() => setRevealed(undefined)}>
      {t("Hide", "隐藏")}
    </button>
  ) : (
    <ActionDialog
      allowed={admin}
      label={t("Reveal", "显示原值")}
      title={t(`Reveal the values of ${receipt.requestId}`, `显示 ${receipt.requestId} 的原值`)}
      description={t("The audit will record that you saw them.", "审计将记录你查看过这些值。")}
      run={reveal}
    />
  );
  return (
    <Card
      title={t("Masked values", "已脱敏的值")}
      hint={t("The policy replaces them with placeholders for you.", "策略对你将这些值替换为占位符。")}
      actions={actions}
    >
      <Facts
        facts={[
          [t("Kinds", "类型"), <Chips key="kinds" values={[...counts].map(([kind, n]) => `${kind} (${count(n)})`)} />],
          ...(revealed ? revealedFacts(revealed) : []),
        ]}
      />
    </Card>
  );
}

function revealedFacts({ receipt, detail }: RevealCallResponse): [string, ReactNode][] {
  const json = (text?: string): ReactNode => text && <Json text={text} />;
  return [
    [t("Intent", "意图"), detail?.intent],
    [t("Params", "参数"), json(detail?.paramsJson)],
    [t("Result", "结果"), json(receipt?.contentJson)],
    [t("Error", "错误"), receipt?.error?.message],
    [t("Last report", "最新汇报"), receipt?.progress?.message],
    [t("Question", "问题"), receipt?.question?.message],
  ];
}
