import { AdminService, type Approval } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionButton } from "../../ui/actions";
import { Json } from "../../ui/code";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card, Facts } from "../../ui/layout";
import { describeState, State, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Pager } from "../../ui/table";

export function Approvals(): ReactNode {
  const [get] = useAddress();
  const request = { status: get("status") || "pending", pageSize: 20, pageToken: get("page") };
  const answer = useAnswer(AdminService.method.listApprovals, request);
  const decided = ["granted", "denied", "used"].map((one): Option => [one, describeState(one).label]);
  return (
    <>
      <Filters>
        <Field name="status" label={t("Status", "状态")} options={[["", describeState("pending").label], ...decided]} />
      </Filters>
      <Loaded answer={answer}>
        {({ approvals, nextPageToken }) => (
          <>
            {/* Oldest first, so that a new request never slides under a pointer that is about to grant. */}
            {approvals.toReversed().map((approval) => (
              <Request key={approval.id} approval={approval} />
            ))}
            {approvals.length === 0 && (
              <Card>
                <Empty
                  title={t("No such requests", "没有此类申请")}
                  next={t(
                    "A call to an offer with requires_ticket, made without a ticket, asks for approval here.",
                    "不带票据调用设置了 requires_ticket 的供给时，会在这里生成审批申请。",
                  )}
                />
              </Card>
            )}
            <Pager next={nextPageToken} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Request({ approval }: { approval: Approval }): ReactNode {
  const { id, caller, capability, status } = approval;
  const own = caller === useMe().agent;
  const decide = (grant: boolean) => async (): Promise<string> => {
    await send(AdminService.method.decideApproval, { id, grant });
    return grant
      ? t(`Granted. ${caller} may make this one call.`, `已批准，${caller} 可以发起这一次调用。`)
      : t("The request is denied.", "已拒绝该申请。");
  };
  const actions =
    status === "pending" && !own ? (
      <span className="row">
        <ActionButton label={t("Grant", "批准")} kind="primary" run={decide(true)} />
        <ActionButton label={t("Deny", "拒绝")} run={decide(false)} />
      </span>
    ) : (
      <State state={status} />
    );
  return (
    <Card
      title={t(`${caller} asks to call ${capability}`, `${caller} 申请调用 ${capability}`)}
      hint={
        own && status === "pending" ? t("Someone else must decide your request.", "你的申请须由他人审批。") : undefined
      }
      actions={actions}
    >
      <Json text={approval.paramsJson || "{}"} />
      <Facts
        facts={[
          [t("Intent", "意图"), approval.intent],
          [t("Session", "会话"), approval.sessionId],
          [t("Asked", "申请时间"), <Time key="asked" at={approval.createdAt} />],
          [t("Expires", "过期时间"), <Time key="expires" at={approval.expiresAt} />],
          [t("Decided by", "审批人"), approval.decidedBy],
          [t("Ticket", "票据"), own && status === "granted" && <code key="ticket">{id}</code>],
        ]}
      />
    </Card>
  );
}
