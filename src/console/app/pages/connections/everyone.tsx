import { ConnectionService } from "@gen/connection_pb";
import type { ReactNode } from "react";
import { useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { ConnectionState, Disconnect } from "./credential-card";

export function Everyone(): ReactNode {
  const answer = useAnswer(ConnectionService.method.listConnections, { wholeTenant: true });
  const title = t("Everyone's connections", "所有人的连接");
  return (
    <Card title={title} hint={t("An admin can end them, but never use them.", "管理员可以断开它们，但无法使用。")}>
      <Loaded answer={answer}>
        {({ connections }) => (
          <Table
            label={title}
            rows={connections}
            rowKey={({ id }) => id}
            columns={[
              [t("Credential", "凭据"), ({ credential }) => <strong>{credential}</strong>],
              [
                t("Agent", "智能体"),
                ({ agent, displayName }) => <span title={agent}>{displayName || agent}</span>,
                "text",
              ],
              [t("Status", "状态"), (connection) => <ConnectionState connection={connection} />],
              [t("Since", "起始时间"), ({ connectedAt }) => <Time at={connectedAt} />],
              [t("Action", "操作"), (connection) => <Disconnect connection={connection} />, "number"],
            ]}
            empty={
              <Empty
                title={t("Nobody has connected", "还没有人连接")}
                next={t(
                  "When a call first needs a person's own account, Reach gives them a link to connect it.",
                  "每个人的首次调用会得到一个连接链接。",
                )}
              />
            }
          />
        )}
      </Loaded>
    </Card>
  );
}
