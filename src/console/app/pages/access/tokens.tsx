import { timestampMs } from "@bufbuild/protobuf/wkt";
import { AdminService, type Token } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { items } from "../../lib/format";
import { t } from "../../lib/preferences";
import { ActionDialog } from "../../ui/actions";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, Chips, State, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { grantKinds } from "./grants";

function stateOf({ revoked, expiresAt }: Token): string {
  return revoked ? "revoked" : expiresAt && timestampMs(expiresAt) < Date.now() ? "expired" : "active";
}

export function Tokens(): ReactNode {
  const [get] = useAddress();
  const answer = useAnswer(AdminService.method.listTokens, {});
  const rights = ({ grants }: Token): ReactNode => {
    const held = grantKinds().flatMap(
      ([kind]) => grants?.[kind].map((one) => `${kind.replace(/s$/, "")}: ${one}`) ?? [],
    );
    return held.length > 0 ? (
      <Chips values={held} />
    ) : (
      <span className="hint">{t("From policy only", "仅来自策略")}</span>
    );
  };
  return (
    <>
      <Filters>
        <Field name="agent" label={t("Agent", "智能体")} />
      </Filters>
      <Card title={t("Tokens", "令牌")} actions={<CreateToken />}>
        <Loaded answer={answer}>
          {({ tokens }) => (
            <Table
              label={t("Tokens", "令牌")}
              rows={tokens
                .filter(({ agent }) => agent.includes(get("agent")))
                .sort((a, b) => stateOf(a).localeCompare(stateOf(b)) || a.agent.localeCompare(b.agent))}
              rowKey={({ id }) => id}
              columns={[
                [t("Agent", "智能体"), ({ agent }) => <AgentLink agent={agent} />],
                [t("Status", "状态"), (token) => <State state={stateOf(token)} />],
                [t("Rights", "权限"), rights, "text minor"],
                ["ID", ({ id }) => <code>{id}</code>, "text"],
                [t("Created", "创建时间"), ({ createdAt }) => <Time at={createdAt} />, "minor"],
                [t("Expires", "过期时间"), ({ expiresAt }) => <Time at={expiresAt} />, "minor"],
                [
                  t("Action", "操作"),
                  (token) => stateOf(token) === "active" && <TokenActions token={token} />,
                  "number",
                ],
              ]}
              empty={
                <Empty
                  title={t("No tokens", "没有令牌")}
                  next={t("Create one for each agent that calls or provides.", "请为每个调用方或提供方创建令牌。")}
                />
              }
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}

function CreateToken(): ReactNode {
  const lifetimes = [7, 30, 90, 365].map((days): Option => [`${days}`, t(`After ${days} days`, `${days} 天后`)]);
  return (
    <ActionDialog
      label={t("Create a token", "创建令牌")}
      kind="primary"
      title={t("Create a token", "创建令牌")}
      description={t(
        "It also gets the rights that policy gives its agent. Separate values with commas; patterns take *.",
        "令牌还会获得策略授予该智能体的权限。多个值用逗号分隔，可以使用通配符 *。",
      )}
      confirm={t("Create", "创建")}
      run={(typed) =>
        send(AdminService.method.createToken, {
          agent: typed("agent"),
          grants: Object.fromEntries(grantKinds().map(([kind]) => [kind, items(typed(kind))])),
          expiresIn: typed("days") ? { seconds: BigInt(typed("days")) * 86_400n } : undefined,
        })
      }
    >
      <Field name="agent" label={t("Agent", "智能体")} required />
      <div className="pairs">
        {grantKinds().map(([kind, label, example]) => (
          <Field key={kind} name={kind} label={label} placeholder={t(`such as ${example}`, `例如 ${example}`)} />
        ))}
        <Field name="days" label={t("Expires", "过期时间")} options={[["", t("Never", "永不过期")], ...lifetimes]} />
      </div>
    </ActionDialog>
  );
}

function TokenActions({ token: { id, agent } }: { token: Token }): ReactNode {
  return (
    <span className="row end">
      <ActionDialog
        label={t("Rotate", "轮换")}
        title={t(`Rotate the token of ${agent}`, `轮换 ${agent} 的令牌`)}
        description={t(
          "Makes a new token with the same rights. The old one works for one more hour.",
          "将生成一个权限相同的新令牌，旧令牌在一小时内仍然有效。",
        )}
        run={() => send(AdminService.method.rotateToken, { id })}
      />
      <ActionDialog
        label={t("Revoke", "吊销")}
        kind="danger"
        title={t(`Revoke the token of ${agent}?`, `吊销 ${agent} 的令牌？`)}
        description={t(
          "It stops working within a second, and its queued calls fail. This cannot be undone.",
          "令牌将在一秒内失效，其排队中的调用会失败。此操作无法撤销。",
        )}
        run={async () => {
          await send(AdminService.method.revokeTokens, { tokens: { case: "id", value: id } });
          return t("The token is revoked.", "令牌已吊销。");
        }}
      />
    </span>
  );
}
