import type { ReactNode } from "react";
import { useParams } from "react-router";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Page } from "../../ui/layout";
import { NotFoundPage } from "../not-found";
import { Approvals } from "./approvals";
import { Audit } from "./audit";
import { Budgets } from "./budgets";
import { Channels } from "./channels";
import { Erasure } from "./erasure";
import { Keys } from "./keys";
import { Peers } from "./peers";
import { MyRights, Roles } from "./roles";
import { SignIns } from "./sign-ins";
import { Storage } from "./storage";
import { Tokens } from "./tokens";

type Section = [path: string, label: string, Content: () => ReactNode];

export function AccessPage(): ReactNode {
  const { section = "" } = useParams();
  const { admin, operator } = useMe();
  const forAll: Section[] = [
    ["sign-ins", t("Sign-ins", "登录"), SignIns],
    ["budgets", t("Budgets", "预算"), Budgets],
    ["storage", t("Storage", "存储"), Storage],
    ["approvals", t("Approvals", "审批"), Approvals],
  ];
  const sections: Section[] = admin
    ? [
        ["", t("Tokens", "令牌"), Tokens],
        ["roles", t("Roles", "角色"), Roles],
        ...forAll,
        ["channels", t("Channels", "通知渠道"), Channels],
        ["peers", t("Peers", "对等网络"), Peers],
        ["erasure", t("Erasure", "数据清除"), Erasure],
        ["audit", t("Audit", "审计"), Audit],
      ]
    : [["", t("My rights", "我的权限"), MyRights], ...forAll];
  if (operator) sections.push(["keys", t("Keys", "密钥"), Keys]);
  const Content = sections.find(([path]) => path === section)?.[2];
  if (!Content) return <NotFoundPage />;
  return (
    <Page
      title={t("Access", "权限")}
      lead={t("Who may do what, how much, and with whose consent.", "谁可以做什么、做多少，需要谁的同意。")}
      tabs={sections.map(([path, label]) => [`/access${path && `/${path}`}`, label])}
    >
      <Content />
    </Page>
  );
}
