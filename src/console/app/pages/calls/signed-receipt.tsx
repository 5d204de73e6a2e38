import { CallStatus, InvokeService, type Receipt } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { send } from "../../lib/api";
import { t } from "../../lib/preferences";
import { ActionButton } from "../../ui/actions";

/** Shows nothing until the call has ended. */
export function DownloadSignedReceipt({ receipt: { callId, status } }: { receipt: Receipt }): ReactNode {
  if (status === CallStatus.QUEUED || status === CallStatus.RUNNING) return null;
  async function download(): Promise<string> {
    const call = { case: "callId", value: callId } as const;
    const { signedReceipt } = await send(InvokeService.method.getSignedReceipt, { call });
    const link = document.createElement("a");
    link.href = `data:application/jwt,${signedReceipt}`;
    link.download = `${callId}.jws`;
    link.click();
    return t("The receipt is signed. Check the file with reach verify.", "回执已签名，可用 reach verify 验证该文件。");
  }
  return <ActionButton label={t("Download the signed receipt", "下载签名回执")} run={download} />;
}
