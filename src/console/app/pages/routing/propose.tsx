import { RegistryService } from "@gen/registry_pb";
import { RouterService } from "@gen/router_pb";
import { type ReactNode, useDeferredValue, useId, useState } from "react";
import { NotDone, send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { ActionButton, ActionDialog } from "../../ui/actions";
import { Field } from "../../ui/forms";

const SUGGESTED_NAMES = 20;

async function propose(intent: string, capability: string): Promise<string> {
  const { status } = await send(RouterService.method.feedback, { intent, capability });
  if (status === "accepted") return t(`It is already an example of ${capability}.`, `它已经是 ${capability} 的示例。`);
  if (status === "rejected") {
    throw new NotDone(
      t(
        `This example was rejected before. Only the owner of ${capability} or an admin can propose it again.`,
        `该示例此前已被驳回。只有 ${capability} 的所有者或管理员可以再次提议。`,
      ),
    );
  }
  return t(
    `Proposed for ${capability}. It takes effect once the owner or an admin accepts it.`,
    `已提议给 ${capability}。所有者或管理员采纳后才会生效。`,
  );
}

export function Propose({ intent, capability }: { intent: string; capability: string }): ReactNode {
  return <ActionButton label={t("Propose as example", "提议为示例")} run={() => propose(intent, capability)} />;
}

/** For a capability that is not among the candidates. */
export function ProposeAnother({ intent }: { intent: string }): ReactNode {
  return (
    <ActionDialog
      label={t("Propose another capability", "提议其他能力")}
      confirm={t("Propose", "提议")}
      title={t("Which capability should it reach?", "它应路由到哪个能力？")}
      description={t(`"${intent}" is proposed as an example of it.`, `“${intent}”将被提议为该能力的示例。`)}
      run={(typed) => propose(intent, typed("capability"))}
    >
      <CapabilityField />
    </ActionDialog>
  );
}

function CapabilityField(): ReactNode {
  const id = useId();
  const [text, setText] = useState("");
  const nameContains = useDeferredValue(text.trim());
  const { data } = useAnswer(
    RegistryService.method.list,
    { nameContains, pageSize: SUGGESTED_NAMES },
    { everyMs: false },
  );
  return (
    <>
      <Field
        name="capability"
        label={t("Capability", "能力")}
        hint={t("Type a part of its name for suggestions.", "输入名称的一部分即可看到建议。")}
        list={id}
        maxLength={256}
        required
        value={text}
        onValueChange={setText}
      />
      <datalist id={id}>
        {data?.capabilities.map(({ name, mayCall }) => mayCall && <option key={name} value={name} />)}
      </datalist>
    </>
  );
}
