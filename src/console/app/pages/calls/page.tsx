import type { ReactNode } from "react";
import { Outlet } from "react-router";
import { address, useAddress } from "../../lib/address";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Page } from "../../ui/layout";

export function CallsPage(): ReactNode {
  const { admin, agent } = useMe();
  const [get] = useAddress();
  // Whoever does not find a request in one list looks for it in the other.
  const shared = { agent: get("agent"), capability: get("capability"), request: get("request") };
  return (
    <Page
      title={t("Calls", "调用")}
      lead={
        admin
          ? t("What agents asked for, and what came of it.", "智能体请求了什么，结果如何。")
          : t(`What ${agent} asked for, and what came of it.`, `${agent} 请求了什么，结果如何。`)
      }
      tabs={[
        [address("/calls", shared), t("Accepted", "已受理")],
        [address("/calls/refused", shared), t("Refused", "被拒绝")],
        ["/calls/webhooks", t("Webhooks", "Webhook")],
      ]}
    >
      <Outlet />
    </Page>
  );
}
