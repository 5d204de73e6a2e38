import { type CallDetail, CallStatus, type Receipt } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../../lib/address";
import { t } from "../../lib/preferences";

export function approvalAddress(id: string): string {
  return address("/access/approvals", { id });
}

export function hasHappened(detail: CallDetail | undefined, event: string): boolean {
  return detail?.timeline.some((entry) => entry.event === event) ?? false;
}

export function AwaitedApproval({ receipt, detail }: { receipt: Receipt; detail: CallDetail }): ReactNode {
  if (receipt.status !== CallStatus.QUEUED || !receipt.approvalId || hasHappened(detail, "approved")) return null;
  return (
    <div className="notice warn">
      <div>
        <p>
          {t(
            "This call waits for an approval. No provider gets it until a person grants that.",
            "这次调用正在等待审批。批准之前，不会发给任何提供方。",
          )}
        </p>
        <Link to={approvalAddress(receipt.approvalId)}>{t("Open the request for approval", "查看审批请求")}</Link>
      </div>
    </div>
  );
}

export function Trouble({ receipt: { status, error, mayHaveRun } }: { receipt: Receipt }): ReactNode {
  if (!error) return null;
  const unknown = status === CallStatus.UNKNOWN;
  const advice = unknown
    ? t(
        "It may have had its effect. Ask the provider what happened; an admin can then resolve it.",
        "它可能已经生效。请向提供方核实，再由管理员确认结果。",
      )
    : mayHaveRun
      ? t("A provider may have received it.", "提供方可能已收到这次调用。")
      : t(
          "No provider received it, so it is safe to make the call again.",
          "没有提供方收到这次调用，可以放心重新发起。",
        );
  return (
    <div className={`notice ${unknown ? "warn" : status === CallStatus.FAILED ? "bad" : "plain"}`}>
      <div>
        <code>{error.reason}</code>
        <p>{error.message}</p>
        <p>{advice}</p>
      </div>
    </div>
  );
}
