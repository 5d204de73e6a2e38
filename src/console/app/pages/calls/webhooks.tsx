import { CallbackService, type Webhook } from "@gen/callback_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { count } from "../../lib/format";
import { t } from "../../lib/preferences";
import { ActionButton, ActionDialog } from "../../ui/actions";
import { useFilters } from "../../ui/filters";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { callAddress, describeState, State, Time } from "../../ui/marks";
import { OverlapField, typedOverlap } from "../../ui/overlap";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";

const STATUSES = ["pending", "delivered", "failed"];

export function Webhooks(): ReactNode {
  const [get] = useAddress();
  const [{ status }, notice] = useFilters({ status: STATUSES });
  const request = { status, pageSize: PAGE_SIZE, pageToken: get("page") };
  const answer = useAnswer(CallbackService.method.listWebhooks, request, { everyMs: 3_000 });
  const replay = ({ id, url, tokenRevoked }: Webhook): ReactNode =>
    tokenRevoked ? (
      <span className="hint">{t("Its token was revoked", "其令牌已吊销")}</span>
    ) : (
      <ActionButton
        label={t("Replay", "重新投递")}
        run={async () => {
          await send(CallbackService.method.replayWebhook, { id });
          return t(`It is being sent again, to ${url}.`, `正在重新投递到 ${url}。`);
        }}
      />
    );
  return (
    <>
      <Filters>
        <Field
          name="status"
          label={t("Status", "状态")}
          options={[["", t("Any", "全部")], ...STATUSES.map((one): Option => [one, describeState(one).label])]}
        />
      </Filters>
      {notice}
      <Card title={t("Webhooks", "Webhook")} actions={<RotateSecret />}>
        <Loaded answer={answer}>
          {({ webhooks, nextPageToken }) => (
            <>
              <Table
                label={t("Webhooks", "Webhook")}
                rows={webhooks}
                rowKey={({ id }) => id}
                columns={[
                  [t("Created", "创建时间"), ({ createdAt }) => <Time at={createdAt} />],
                  [t("Status", "状态"), ({ status }) => <State state={status} />],
                  [
                    t("Address", "地址"),
                    ({ url, lastError }) => (
                      <>
                        <code>{url}</code>
                        <p className="hint">{lastError}</p>
                      </>
                    ),
                    "text",
                  ],
                  [t("Agent", "智能体"), ({ agent }) => agent],
                  [
                    t("About", "来源"),
                    ({ callId }) =>
                      callId ? <Link to={callAddress(callId)}>{t("A call", "调用")}</Link> : t("An event", "事件"),
                  ],
                  [t("Tries", "尝试次数"), ({ attempts }) => count(attempts), "number"],
                  [t("Action", "操作"), replay, "number"],
                ]}
                empty={
                  <Empty
                    filters={["status"]}
                    title={t("No webhooks", "没有 Webhook")}
                    next={t(
                      "Give a call a callback_url, and its receipt is sent there when it ends.",
                      "为调用指定 callback_url，调用结束时回执就会发送到该地址。",
                    )}
                  />
                }
              />
              <Pager next={nextPageToken} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}

function RotateSecret(): ReactNode {
  return (
    <ActionDialog
      label={t("Rotate my secret", "轮换我的签名密钥")}
      title={t("Rotate your webhook secret", "轮换你的 Webhook 签名密钥")}
      description={t(
        "During the overlap, a day by default, your webhooks are signed with both the old and the new secret.",
        "在重叠期内（默认一天），你的 Webhook 会同时带有新旧两个密钥的签名。",
      )}
      confirm={t("Rotate", "轮换")}
      secretAdvice={t("Give this secret to your receivers.", "请将此密钥配置到你的接收端。")}
      run={(typed) => send(CallbackService.method.rotateWebhookSecret, { overlap: typedOverlap(typed) })}
    >
      <OverlapField />
    </ActionDialog>
  );
}
