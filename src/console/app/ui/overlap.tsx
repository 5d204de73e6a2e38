import type { ReactNode } from "react";
import { t } from "../lib/preferences";
import { Field, type Typed } from "./forms";

/** Asks how long a key or secret that is being replaced goes on working. */
export function OverlapField(): ReactNode {
  return (
    <Field
      name="hours"
      label={t("Overlap", "重叠期")}
      options={[
        ["", t("The default", "默认")],
        ["1", t("One hour", "1 小时")],
        ["720", t("30 days", "30 天")],
        ["0", t("None (use this after a leak)", "无（泄露后使用）")],
      ]}
    />
  );
}

export function typedOverlap(typed: Typed): { seconds: bigint } | undefined {
  return typed("hours") ? { seconds: BigInt(typed("hours")) * 3600n } : undefined;
}
