import { t } from "../../lib/preferences";

/** A sentence that says why the intent was allowed to run the capability. It is empty for a call by name. */
export function describeChoice(chosenBy: string): string {
  const sentences: Record<string, string> = {
    confidence: t("It only reads, and the router is confident.", "该能力只读，且路由有足够把握。"),
    example: t("The wording is one of its owner's examples.", "该说法是其所有者给出的示例。"),
    learned: t("This caller has confirmed the wording before.", "该调用方此前确认过这种说法。"),
    auto_route: t(
      "Its owner allows it to run on a close match, without confirmation.",
      "其所有者允许按相似度直接执行。",
    ),
    assistant: t("The assistant chose it.", "由助手模型选定。"),
  };
  return sentences[chosenBy] ?? "";
}
