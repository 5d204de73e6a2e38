import { t } from "../../lib/preferences";

export type GrantKind = "roles" | "scopes" | "provide" | "hosts" | "approve";

export function grantKinds(): [kind: GrantKind, label: string, example: string][] {
  return [
    ["roles", t("Roles", "角色"), "support"],
    ["scopes", t("Scopes", "权限范围"), "order.*"],
    ["provide", t("May provide", "可提供"), "report.*"],
    ["hosts", t("Hosts", "可访问主机"), "tools.internal:443"],
    ["approve", t("May approve", "可审批"), "refund.*"],
  ];
}
