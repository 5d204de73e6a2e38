import { FederationService, PeerState } from "@gen/federation_pb";
import type { ReactNode } from "react";
import { useAnswer } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { AgentLink, Badge, Chips, State, spell, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

export function Peers(): ReactNode {
  const imports = useAnswer(FederationService.method.listPeers, {});
  const exports = useAnswer(FederationService.method.listExports, {});
  const [from, to] = [
    t("Networks that we import from", "我们从中导入的网络"),
    t("Networks that we export to", "我们向其导出的网络"),
  ];
  return (
    <>
      <Card title={from}>
        <Loaded answer={imports}>
          {({ peers }) => (
            <Table
              label={from}
              rows={peers}
              columns={[
                [t("Peer", "对等网络"), ({ name }) => <strong>{name}</strong>],
                [t("Status", "状态"), ({ state }) => <State state={spell(PeerState, state)} />],
                [t("Since", "起始时间"), ({ since }) => <Time at={since} />],
                [
                  t("Address", "地址"),
                  ({ url, error, skipped }) => (
                    <>
                      <code>{url}</code>
                      <p className="hint">{[error, ...skipped].join(" ")}</p>
                    </>
                  ),
                  "text",
                ],
                [t("Capabilities", "能力"), (peer) => count(peer.imports.length), "number"],
              ]}
              empty={
                <Empty
                  title={t("No imports", "没有导入")}
                  next={t(
                    "Add a peer, with the token that its admin gave you.",
                    "用对方管理员提供的令牌添加对等网络。",
                  )}
                  command="reach peers add --help"
                />
              }
            />
          )}
        </Loaded>
      </Card>
      <Card title={to}>
        <Loaded answer={exports}>
          {({ exports }) => (
            <Table
              label={to}
              rows={exports}
              columns={[
                [t("Peer", "对等网络"), ({ peer }) => <strong>{peer}</strong>],
                [
                  t("Token", "令牌"),
                  ({ hasToken }) =>
                    hasToken ? (
                      <State state="active" />
                    ) : (
                      <Badge tone="warn">{t("None that works", "没有有效令牌")}</Badge>
                    ),
                ],
                [t("Calls as", "调用身份"), ({ agent }) => <AgentLink agent={agent} />],
                [
                  t("May call", "可调用"),
                  (one) => <Chips values={[...one.patterns, ...one.reexportPatterns]} />,
                  "text",
                ],
                [t("Capabilities", "能力"), ({ capabilities }) => count(capabilities.length), "number"],
              ]}
              empty={
                <Empty
                  title={t("No exports", "没有导出")}
                  next={t(
                    "A peer sees only the capabilities that you export to it.",
                    "导出之前，对等网络看不到任何能力。",
                  )}
                  command="reach peers export --help"
                />
              }
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
