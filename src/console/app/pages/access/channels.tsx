import { type Channel, ChannelService } from "@gen/channel_pb";
import type { ReactNode } from "react";
import { NotDone, send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { ActionButton, ActionDialog } from "../../ui/actions";
import { Field, type Option, type Typed } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { Chips, State, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

const KINDS: Option[] = [
  ["slack", "Slack"],
  ["feishu", "飞书 / Lark"],
  ["webhook", "Webhook"],
];

export function Channels(): ReactNode {
  const answer = useAnswer(ChannelService.method.listChannels, {}, { everyMs: 3_000 });
  const title = t("Where approvers are told of requests", "审批申请的通知渠道");
  return (
    <Card title={title} actions={<AddChannel taken={answer.data?.channels.map(({ name }) => name) ?? []} />}>
      <Loaded answer={answer}>
        {({ channels }) => (
          <Table
            label={title}
            rows={channels}
            rowKey={({ name }) => name}
            columns={[
              [t("Channel", "渠道"), (channel) => <Summary channel={channel} />, "text"],
              [
                t("Last message", "最近一条消息"),
                ({ failures, lastSentAt }) =>
                  failures || lastSentAt ? <State state={failures ? "failed" : "delivered"} /> : t("None yet", "暂无"),
              ],
              [t("Last delivered", "最近送达"), ({ lastSentAt }) => <Time at={lastSentAt} />],
              [
                t("Capabilities", "能力"),
                ({ capabilities }) => (capabilities.length > 0 ? <Chips values={capabilities} /> : t("All", "全部")),
              ],
              [t("Actions", "操作"), ({ name }) => <Actions name={name} />, "number"],
            ]}
            empty={
              <Empty
                title={t("No channels", "没有通知渠道")}
                next={t(
                  "Nobody is told of a new approval request until you add a channel.",
                  "添加渠道之前，新的审批申请不会通知任何人。",
                )}
                command="reach channels set --help"
              />
            }
          />
        )}
      </Loaded>
    </Card>
  );
}

function Summary({ channel: { name, kind, host, lastError } }: { channel: Channel }): ReactNode {
  return (
    <>
      <strong>{name}</strong>
      <p className="hint">{`${KINDS.find(([one]) => one === kind)?.[1]} · ${host}`}</p>
      {lastError && <p className="hint">{lastError}</p>}
    </>
  );
}

function Actions({ name }: { name: string }): ReactNode {
  async function test(): Promise<string> {
    const { error } = await send(ChannelService.method.testChannel, { name });
    if (error)
      throw new NotDone(t(`The test message to ${name} failed. ${error}`, `发往 ${name} 的测试消息失败。${error}`));
    return t(`The test message reached ${name}.`, `测试消息已送达 ${name}。`);
  }
  async function remove(): Promise<string> {
    await send(ChannelService.method.removeChannel, { name });
    return t(`${name} is removed.`, `已移除 ${name}。`);
  }
  return (
    <span className="row end">
      <ActionButton label={t("Send a test", "发送测试")} run={test} />
      <ActionDialog
        label={t("Remove", "移除")}
        kind="danger"
        title={t(`Remove the channel ${name}`, `移除渠道 ${name}`)}
        description={t(
          "It gets no more messages, and Reach forgets its URL.",
          "该渠道不再收到消息，其 URL 也会被删除。",
        )}
        run={remove}
      />
    </span>
  );
}

function AddChannel({ taken }: { taken: string[] }): ReactNode {
  async function add(typed: Typed): Promise<string | { secret: string }> {
    const name = typed("name");
    if (taken.includes(name))
      throw new NotDone(t(`There is a channel named ${name} already.`, `已有名为 ${name} 的渠道。`));
    const { secret, warnings } = await send(ChannelService.method.setChannel, {
      name,
      kind: typed("kind"),
      url: typed("url"),
      secret: typed("secret"),
      capabilities: typed("capabilities").match(/[^\s,，]+/g) ?? [],
      language: t("en", "zh"),
      omitParams: typed("params") === "omit",
    });
    return secret
      ? { secret }
      : [t(`${name} is added. Send a test to check it.`, `已添加 ${name}，请发送测试消息验证。`), ...warnings].join(
          " ",
        );
  }
  return (
    <ActionDialog
      label={t("Add a channel", "添加渠道")}
      kind="primary"
      title={t("Add a channel", "添加渠道")}
      description={t(
        "It is told of every pending request, and of each new one.",
        "现有和新增的待审批申请都会发送到该渠道。",
      )}
      confirm={t("Add", "添加")}
      secretAdvice={t(
        "Give this signing secret to the receiver now: it is shown only once.",
        "请立即将此签名密钥配置到接收端：它只显示这一次。",
      )}
      run={add}
    >
      <Field name="name" label={t("Name", "名称")} required />
      <Field name="kind" label={t("Kind", "类型")} options={KINDS} />
      <Field
        name="url"
        type="password"
        label="URL"
        hint={t("It is a secret, and is never shown again.", "URL 属于机密，保存后不再显示。")}
        required
      />
      <Field
        name="secret"
        type="password"
        label={t("Signing secret", "签名密钥")}
        hint={t("For a 飞书 bot that checks signatures.", "飞书机器人开启签名校验时填写。")}
      />
      <Field
        name="capabilities"
        label={t("Capabilities", "能力")}
        hint={t("Patterns such as refund.*; leave it empty for all.", "如 refund.*，留空表示全部。")}
      />
      <Field
        name="params"
        label={t("Intent and params", "意图和参数")}
        options={[
          ["show", t("Show them, masked", "脱敏后显示")],
          ["omit", t("Leave them out", "不显示")],
        ]}
      />
    </ActionDialog>
  );
}
