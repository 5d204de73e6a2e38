import type { ReactNode } from "react";
import { t } from "../lib/preferences";
import { Card, Page } from "../ui/layout";
import { Empty } from "../ui/states";

export function NotFoundPage(): ReactNode {
  return (
    <Page title={t("No such page", "页面不存在")} parent={["/", t("Overview", "概览")]}>
      <Card>
        <Empty
          title={t("There is nothing at this address for this token", "当前令牌在此地址下没有可查看的内容")}
          next={t("Check the link, or sign in as an admin.", "请检查链接，或以管理员身份登录。")}
        />
      </Card>
    </Page>
  );
}
