import { AdminService } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { ActionDialog } from "../../ui/actions";
import { Field, type Option } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { State, Time } from "../../ui/marks";
import { OverlapField, typedOverlap } from "../../ui/overlap";
import { Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

const purposes = (): Option[] => [
  ["signing", t("Signing", "签名")],
  ["callback", t("Callback", "回调")],
  ["hashing", t("Hashing", "哈希")],
  ["webhook", "Webhook"],
];

export function Keys(): ReactNode {
  const answer = useAnswer(AdminService.method.listKeys, {});
  return (
    <Loaded answer={answer}>
      {({ keys, secretKeyId: id }) => (
        <Card
          title={t("The network's keys", "网络密钥")}
          hint={
            id
              ? t(`Sealed with the secret key ${id}.`, `已用主密钥 ${id} 加密保存。`)
              : t("Not sealed. Set REACH_SECRET_KEY on every replica.", "未加密。请在每个副本上设置 REACH_SECRET_KEY。")
          }
          actions={<RotateKeys />}
        >
          <Table
            label={t("Keys", "密钥")}
            rows={keys}
            rowKey={({ purpose, version }) => `${purpose}/${version}`}
            columns={[
              [t("Purpose", "用途"), ({ purpose }) => purposes().find(([name]) => name === purpose)?.[1]],
              [t("Version", "版本"), ({ version }) => version, "number"],
              [t("Status", "状态"), ({ state }) => <State state={state} />],
              [t("From", "启用时间"), ({ startsAt }) => <Time at={startsAt} />],
              [t("Until", "截止时间"), ({ endsAt }) => <Time at={endsAt} />],
            ]}
            empty={null}
          />
        </Card>
      )}
    </Loaded>
  );
}

function RotateKeys(): ReactNode {
  const groups: Option[] = [
    ["signing callback hashing", t("Signing, callback and hashing", "签名、回调和哈希")],
    ...purposes(),
    ["signing callback hashing webhook", t("All", "全部")],
  ];
  return (
    <ActionDialog
      label={t("Rotate keys", "轮换密钥")}
      kind="primary"
      title={t("Rotate the network's keys", "轮换网络密钥")}
      description={t(
        "During an overlap the old keys still work, so calls are not disturbed. Without one, endpoints cannot report on the calls that they are running, and receipts that the old signing keys signed no longer verify. A new webhook key changes every agent's webhook secret.",
        "有重叠期时，调用不受影响；没有重叠期时，端点将无法回报正在执行的调用，旧签名密钥签过的回执也将无法再通过验证。轮换 Webhook 密钥会改变每个智能体的 Webhook 签名密钥。",
      )}
      confirm={t("Rotate", "轮换")}
      run={async (typed) => {
        const request = { purposes: typed("purposes").split(" "), overlap: typedOverlap(typed) };
        await send(AdminService.method.rotateKeys, request);
        return t("The keys are rotated.", "密钥已轮换。");
      }}
    >
      <Field name="purposes" label={t("Keys", "密钥")} options={groups} />
      <OverlapField />
    </ActionDialog>
  );
}
