import { type Connection, ConnectionService, type PersonalCredential } from "@gen/connection_pb";
import type { ReactNode } from "react";
import { send } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { signOut } from "../../lib/sign-in";
import { ActionButton, ActionDialog } from "../../ui/actions";
import { Field } from "../../ui/forms";
import { Card, Facts } from "../../ui/layout";
import { Badge, Chips, State, Time } from "../../ui/marks";
import { leaveForAuthorization } from "./authorization";

interface Props {
  credential: PersonalCredential;
  connection: Connection | undefined;
  owner: string;
  mayConnect: boolean;
}

export function CredentialCard(props: Props): ReactNode {
  const { credential, connection } = props;
  const { agent, displayName } = useMe();
  const actions = (
    <span className="row end">
      <Connect {...props} />
      {connection && <Disconnect connection={connection} />}
    </span>
  );
  return (
    <Card title={credential.name} hint={credential.description} actions={actions}>
      <Facts
        facts={[
          [t("Status", "状态"), <ConnectionState key="state" connection={connection} />],
          [t("For the calls of", "用于谁的调用"), displayName || agent],
          [t("Sent only to", "只发送到"), <Chips key="prefixes" values={credential.urlPrefixes} />],
          [t("Since", "起始时间"), connection && <Time key="since" at={connection.connectedAt} />],
        ]}
      />
    </Card>
  );
}

export function ConnectionState({ connection }: { connection: Connection | undefined }): ReactNode {
  if (connection) return <State state={connection.usable ? "connected" : "expired"} />;
  return <Badge tone="plain">{t("Not connected", "未连接")}</Badge>;
}

function Connect({ credential: { name, type, binding }, connection, owner, mayConnect }: Props): ReactNode {
  const target = { credential: name, binding, owner };
  const kind = connection?.usable ? undefined : "primary";
  if (!mayConnect) {
    return (
      <button type="button" className={kind} onClick={() => signOut()}>
        {t("Sign in again to connect", "重新登录后连接")}
      </button>
    );
  }
  if (type === "personal_key") {
    return (
      <ActionDialog
        label={connection?.usable ? t("Replace the key", "更换密钥") : t("Enter a key", "输入密钥")}
        kind={kind}
        title={t(`Your key for ${name}`, `你在 ${name} 的密钥`)}
        description={t("Reach stores it encrypted, and never shows it again.", "Reach 会加密保存它，且不会再显示。")}
        confirm={t("Save", "保存")}
        run={async (typed) => {
          await send(ConnectionService.method.setConnectionKey, { target, key: typed("key") });
          return t("The key is saved.", "密钥已保存。");
        }}
      >
        <Field name="key" type="password" label={t("Key", "密钥")} required />
      </ActionDialog>
    );
  }
  return (
    <ActionButton
      label={connection ? t("Connect again", "重新连接") : t("Connect", "连接")}
      kind={kind}
      run={async () => {
        const host = await leaveForAuthorization(target);
        return t(`Going to ${host}…`, `正在前往 ${host}…`);
      }}
    />
  );
}

export function Disconnect({ connection }: { connection: Connection }): ReactNode {
  const { id, credential, agent, displayName } = connection;
  const who = displayName || agent;
  return (
    <ActionDialog
      label={t("Disconnect", "断开连接")}
      kind="danger"
      title={t(`Disconnect ${who} from ${credential}?`, `断开 ${who} 与 ${credential} 的连接？`)}
      description={t(
        "Reach deletes the key or the tokens. Calls that need them are refused, and queued ones fail.",
        "Reach 将删除密钥或令牌。需要它们的调用会被拒绝，排队中的调用会失败。",
      )}
      run={async () => {
        await send(ConnectionService.method.deleteConnection, { id });
        return t("The connection is deleted.", "连接已删除。");
      }}
    />
  );
}
