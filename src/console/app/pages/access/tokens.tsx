import { timestampMs } from "@bufbuild/protobuf/wkt";
import { AdminService, type Token } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { items, warningText } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, Badge, Chips, State, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { grantKinds } from "./grants";

/** In the order of the list. */
const STATES = ["active", "rotated", "expired", "revoked"] as const;

function stateOf({ revoked, replacedBy, expiresAt }: Token): (typeof STATES)[number] {
  if (revoked) return "revoked";
  if (expiresAt && timestampMs(expiresAt) < Date.now()) return "expired";
  return replacedBy ? "rotated" : "active";
}

function inOrder(one: Token, other: Token): number {
  return STATES.indexOf(stateOf(one)) - STATES.indexOf(stateOf(other)) || one.agent.localeCompare(other.agent);
}

function TokenState({ token }: { token: Token }): ReactNode {
  const state = stateOf(token);
  return state === "rotated" ? <Badge tone="warn">{t("Rotated", "已轮换")}</Badge> : <State state={state} />;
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
              rows={tokens.filter(({ agent }) => agent.includes(get("agent"))).sort(inOrder)}
              rowKey={({ id }) => id}
              columns={[
                [t("Agent", "智能体"), ({ agent }) => <AgentLink agent={agent} />],
                [t("Status", "状态"), (token) => <TokenState token={token} />],
                [t("Rights", "权限"), rights, "text"],
                ["ID", ({ id }) => <code>{id}</code>],
                [t("Created", "创建时间"), ({ createdAt }) => <Time at={createdAt} />],
                [t("Expires", "过期时间"), ({ expiresAt }) => <Time at={expiresAt} />],
                [
                  t("Action", "操作"),
                  (token) => ["active", "rotated"].includes(stateOf(token)) && <TokenActions token={token} />,
                  "number",
                ],
              ]}
              empty={
                <Empty
                  filters={["agent"]}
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
  const { grants } = useMe();
  // An admin can give a token only the hosts that the admin is allowed.
  const kinds = grantKinds().filter(([kind]) => kind !== "hosts" || grants?.hosts.length);
  const lifetimes = [7, 30, 90, 365].map((days): Option => [`${days}`, t(`After ${days} days`, `${days} 天后`)]);
  return (
    <ActionDialog
      label={t("Create a token", "创建令牌")}
      kind="primary"
      title={t("Create a token", "创建令牌")}
      description={t(
        "The token also gets the rights that the policy gives its agent. Separate values with commas, and use * to match any text.",
        "令牌还会获得策略授予该智能体的权限。多个值用逗号分隔，可以使用通配符 *。",
      )}
      confirm={t("Create", "创建")}
      run={async (typed) => {
        const { secret, warnings } = await send(AdminService.method.createToken, {
          agent: typed("agent"),
          grants: Object.fromEntries(kinds.map(([kind]) => [kind, items(typed(kind))])),
          expiresIn: typed("days") ? { seconds: BigInt(typed("days")) * 86_400n } : undefined,
        });
        return { secret, warning: warningText(warnings) };
      }}
    >
      <Field name="agent" label={t("Agent", "智能体")} required />
      <div className="pairs">
        {kinds.map(([kind, label, example]) => (
          <Field key={kind} name={kind} label={label} placeholder={t(`such as ${example}`, `例如 ${example}`)} />
        ))}
        <Field name="days" label={t("Expires", "过期时间")} options={[["", t("Never", "永不过期")], ...lifetimes]} />
      </div>
    </ActionDialog>
  );
}

function TokenActions({ token: { id, agent, replacedBy, mayRotate, mayRevoke } }: { token: Token }): ReactNode {
  return (
    <span className="row end">
      <ActionDialog
        allowed={mayRotate && !replacedBy}
        label={t("Rotate", "轮换")}
        title={t(`Rotate the token of ${agent}`, `轮换 ${agent} 的令牌`)}
        description={t(
          `Makes a new token with the same rights. The old one, ${id}, works for at most one more hour.`,
          `将生成一个权限相同的新令牌，旧令牌 ${id} 最多还能使用一小时。`,
        )}
        run={() => send(AdminService.method.rotateToken, { id })}
      />
      <ActionDialog
        allowed={mayRevoke}
        label={t("Revoke", "吊销")}
        kind="danger"
        title={t(`Revoke the token of ${agent}?`, `吊销 ${agent} 的令牌？`)}
        description={t(
          `The token ${id} stops working within a second, and its queued calls fail. This cannot be undone.`,
          `令牌 ${id} 将在一秒内失效，其排队中的调用会失败。此操作无法撤销。`,
        )}
        run={async () => {
          const { ids } = await send(AdminService.method.revokeTokens, { tokens: { case: "id", value: id } });
          if (ids.length === 0) return { warning: t("The token had already been revoked.", "该令牌此前已被吊销。") };
          return t("The token is revoked.", "令牌已吊销。");
        }}
      />
    </span>
  );
}
