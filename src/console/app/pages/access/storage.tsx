import { type AgentStorage, ContextService } from "@gen/context_pb";
import type { ReactNode } from "react";
import { bytesText } from "../../../../base/bytes";
import { send, useAnswer } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Card } from "../../ui/layout";
import { AgentLink } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

/** The server lists this many, the largest first. */
const MOST_LISTED = 1000;

function bytesOf(agents: AgentStorage[]): number {
  return agents.reduce((sum, one) => sum + one.contextBytes + one.eventBytes + one.queueBytes, 0);
}

export function Storage(): ReactNode {
  const { admin } = useMe();
  const answer = useAnswer(ContextService.method.listStorage, {});
  return (
    <Loaded answer={answer}>
      {({ agents, tenantBytes, limitBytes, shareBytes }) => {
        const [used, limit, share] = [tenantBytes, limitBytes, shareBytes].map(bytesText);
        return (
          <Card
            title={t("Storage", "存储")}
            hint={t(
              `The tenant stores ${used} of ${limit}. At present an agent may store up to ${share}.`,
              `本租户已存储 ${used}，上限为 ${limit}。目前每个智能体最多可存储 ${share}。`,
            )}
          >
            <Table
              label={t("Storage", "存储")}
              rows={agents}
              more={agents.length === MOST_LISTED && bytesOf(agents) < tenantBytes}
              rowKey={({ agent }) => agent}
              columns={[
                [t("Agent", "智能体"), ({ agent }) => <AgentLink agent={agent} />],
                [t("Context", "上下文"), ({ contextBytes }) => bytesText(contextBytes), "number"],
                [t("Events", "事件"), ({ eventBytes }) => bytesText(eventBytes), "number"],
                [t("Queue", "队列"), ({ queueBytes }) => bytesText(queueBytes), "number"],
                [t("Queued calls", "排队的调用"), ({ queuedCalls }) => count(queuedCalls)],
                admin && [t("Action", "操作"), ({ agent }) => <Free agent={agent} />, "number"],
              ]}
              empty={
                <Empty
                  title={t("Nothing is stored", "没有存储任何内容")}
                  next={t("Context, events and queued calls appear here.", "上下文、事件和排队的调用会显示在这里。")}
                />
              }
            />
          </Card>
        );
      }}
    </Loaded>
  );
}

function Free({ agent }: { agent: string }): ReactNode {
  return (
    <ActionDialog
      label={t("Free", "释放")}
      kind="danger"
      title={t(`Free the storage of ${agent}`, `释放 ${agent} 的存储`)}
      description={t(
        "Its context and the events that it published are deleted, and its queued calls are cancelled. This cannot be undone.",
        "它的上下文和已发布的事件将被删除，排队的调用将被取消。此操作无法撤销。",
      )}
      confirm={t("Delete and cancel", "删除并取消调用")}
      run={async () => {
        await send(ContextService.method.freeStorage, { agent });
        return t("The storage is freed.", "存储已释放。");
      }}
    />
  );
}
