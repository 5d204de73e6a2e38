import { AdminService } from "@gen/admin_pb";
import { CallStatus, CancelOutcome, InvokeService } from "@gen/invoke_pb";
import { type ReactNode, useState } from "react";
import { send } from "../../lib/api";
import { t } from "../../lib/preferences";
import { ActionDialog, type Outcome } from "../../ui/actions";
import { Field } from "../../ui/forms";

export function CancelCall({ callId }: { callId: string }): ReactNode {
  async function cancel(): Promise<Outcome> {
    const { outcome } = await send(InvokeService.method.cancel, { call: { case: "callId", value: callId } });
    if (outcome === CancelOutcome.STOPPED) return t("The call has stopped.", "调用已停止。");
    if (outcome === CancelOutcome.ALREADY_FINISHED)
      return { warning: t("The call had already ended.", "调用此前已经结束。") };
    return {
      warning: t(
        "The provider has not confirmed a stop. The call will not be tried again.",
        "提供方尚未确认停止；该调用不会再被重试。",
      ),
    };
  }
  return (
    <ActionDialog
      label={t("Cancel the call", "取消调用")}
      kind="danger"
      title={t(`Cancel the call ${callId}?`, `取消调用 ${callId}？`)}
      description={t(
        "A queued call ends at once. A running one is asked to stop, and may still have its effect.",
        "排队中的调用会立即结束；运行中的调用会收到停止请求，但仍可能生效。",
      )}
      run={cancel}
    />
  );
}

export function ResolveCall({ callId }: { callId: string }): ReactNode {
  async function overtaken(): Promise<string | false> {
    const { receipt } = await send(InvokeService.method.getCall, { call: { case: "callId", value: callId } });
    const status = receipt?.status;
    if (status === CallStatus.SUCCESS) return t("The call is already settled as a success.", "该调用已被确认为成功。");
    return status === CallStatus.FAILED && t("The call is already settled as failed.", "该调用已被确认为失败。");
  }
  return (
    <ActionDialog
      label={t("Resolve", "确认结果")}
      kind="primary"
      title={t(`Resolve the call ${callId}`, `确认调用 ${callId} 的结果`)}
      description={t(
        "Say what really happened. The caller gets it as the receipt, and it cannot be changed afterwards.",
        "请填写实际发生的情况。调用方会收到相应的回执，之后无法更改。",
      )}
      overtaken={overtaken}
      run={async (typed) => {
        const status = typed("finding") === "success" ? CallStatus.SUCCESS : CallStatus.FAILED;
        await send(AdminService.method.resolveCall, {
          callId,
          status,
          note: typed("note"),
          contentJson: typed("content"),
        });
        return status === CallStatus.SUCCESS
          ? t("The call is resolved as a success.", "已确认调用成功。")
          : t("The call is resolved as failed.", "已确认调用失败。");
      }}
    >
      <Finding />
    </ActionDialog>
  );
}

function Finding(): ReactNode {
  const [finding, setFinding] = useState("");
  return (
    <>
      <Field
        name="finding"
        label={t("What happened", "实际情况")}
        required
        value={finding}
        onValueChange={setFinding}
        options={[
          ["", ""],
          ["success", t("It succeeded", "已成功")],
          ["failed", t("It failed", "已失败")],
        ]}
      />
      <Field name="note" label={t("How you found out", "核实方式")} maxLength={2048} />
      {finding === "success" && <Field name="content" label={t("Result, as JSON", "结果（JSON）")} rows={3} />}
    </>
  );
}
