import { AdminService } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { parse } from "yaml";
import { useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Code } from "../../ui/code";
import { Card, Facts } from "../../ui/layout";
import { Chips } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { type Column, Table } from "../../ui/table";
import { type GrantKind, grantKinds } from "./grants";

type Holder = [name: string, grants: Partial<Record<GrantKind, string[]>> | null];

export function Roles(): ReactNode {
  const answer = useAnswer(AdminService.method.getPolicy, {}, { everyMs: 30_000 });
  return <Loaded answer={answer}>{({ yaml }) => <Policy yaml={yaml} />}</Loaded>;
}

function Policy({ yaml }: { yaml: string }): ReactNode {
  const { roles = {}, agents = {} } = parse(yaml)?.policy ?? {};
  return (
    <>
      <Holders title={t("Roles", "角色")} subject={t("Role", "角色")} holders={Object.entries(roles)} />
      <Holders title={t("Agents", "智能体")} subject={t("Agent", "智能体")} holders={Object.entries(agents)} />
      <Card
        title={t("The whole policy", "完整策略")}
        hint={t("To change it, edit its file and run reach apply.", "如需修改，请编辑策略文件并运行 reach apply。")}
      >
        <Code text={yaml} />
      </Card>
    </>
  );
}

function Holders({ title, subject, holders }: { title: string; subject: string; holders: Holder[] }): ReactNode {
  const kinds = grantKinds()
    .filter(([kind]) => holders.some(([, grants]) => grants?.[kind]))
    .map(([kind, label]): Column<Holder> => [label, ([, grants]) => <Chips values={grants?.[kind] ?? []} />, "wraps"]);
  return (
    <Card title={title}>
      <Table
        label={title}
        rows={holders}
        columns={[[subject, ([name]) => <strong>{name}</strong>, "lane"], ...kinds]}
        empty={
          <Empty
            title={t("The policy names none", "策略中没有定义")}
            next={t("Write them in a policy file, and apply it:", "请写入策略文件，然后应用：")}
            command="reach apply policy.yaml"
          />
        }
      />
    </Card>
  );
}

export function MyRights(): ReactNode {
  const { agent, tenant, grants } = useMe();
  return (
    <Card
      title={t("My rights", "我的权限")}
      hint={t(
        "These come from your token and from the policy. An admin can grant more.",
        "来自令牌和策略。如需更多权限，请联系管理员。",
      )}
    >
      <Facts
        facts={[
          [t("Agent", "智能体"), agent],
          [t("Tenant", "租户"), tenant],
          ...grantKinds().map(([kind, label]): [string, ReactNode] => [
            label,
            <Chips key={kind} values={grants?.[kind] ?? []} />,
          ]),
        ]}
      />
    </Card>
  );
}
