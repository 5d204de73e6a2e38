import type { ReactNode } from "react";
import { useParams } from "react-router";
import { t } from "../../lib/preferences";
import { Page } from "../../ui/layout";
import { NotFoundPage } from "../not-found";
import { Learned } from "./learned";
import { Playground } from "./playground";
import { Proposals } from "./proposals";

const SECTIONS: Record<string, ReactNode> = { proposals: <Proposals />, learned: <Learned /> };

export function RoutingPage(): ReactNode {
  const { section } = useParams();
  if (section && !Object.hasOwn(SECTIONS, section)) return <NotFoundPage />;
  return (
    <Page
      title={t("Routing", "路由")}
      lead={t("See why an intent goes where it does, and teach the router.", "查看意图为何被这样路由，并改进路由。")}
      tabs={[
        ["/routing", t("Playground", "演练场")],
        ["/routing/proposals", t("Proposed examples", "待采纳的示例")],
        ["/routing/learned", t("Learned wordings", "已学会的说法")],
      ]}
    >
      {section ? SECTIONS[section] : <Playground />}
    </Page>
  );
}
