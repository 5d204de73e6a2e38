import type { ReactNode } from "react";
import { useParams } from "react-router";
import { t } from "../../lib/preferences";
import { Page } from "../../ui/layout";
import { NotFoundPage } from "../not-found";
import { Playground } from "./playground";
import { Proposals } from "./proposals";

export function RoutingPage(): ReactNode {
  const { section } = useParams();
  if (section && section !== "proposals") return <NotFoundPage />;
  return (
    <Page
      title={t("Routing", "路由")}
      lead={t("See why an intent goes where it does, and teach the router.", "查看意图为何被这样路由，并改进路由。")}
      tabs={[
        ["/routing", t("Playground", "演练场")],
        ["/routing/proposals", t("Proposed examples", "待采纳的示例")],
      ]}
    >
      {section ? <Proposals /> : <Playground />}
    </Page>
  );
}
