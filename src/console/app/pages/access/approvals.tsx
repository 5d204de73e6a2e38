import { AdminService, type Approval } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address, useAddress } from "../../lib/address";
import { send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Json } from "../../ui/code";
import { useFilters } from "../../ui/filters";
import { Field, Filters, type Option } from "../../ui/forms";
import { Card, Facts } from "../../ui/layout";
import { callAddress, describeState, State, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Pager } from "../../ui/table";

const PATH = "/access/approvals";
const CLOSED = ["granted", "denied", "used", "expired", "cancelled"];

export function Approvals(): ReactNode {
  const id = useAddress()[0]("id");
  // With a key, the request that was shown before is not kept on screen while the next one loads.
  return id ? <OneRequest key={id} id={id} /> : <RequestList />;
}

function RequestList(): ReactNode {
  const [get] = useAddress();
  const [{ status }, notice] = useFilters({ status: ["pending", ...CLOSED] });
  const request = { status: status || "pending", pageSize: 20, pageToken: get("page") };
  const answer = useAnswer(AdminService.method.listApprovals, request);
  const closed = CLOSED.map((one): Option => [one, describeState(one).label]);
  return (
    <>
      <Filters>
        <Field name="status" label={t("Status", "状态")} options={[["", describeState("pending").label], ...closed]} />
      </Filters>
      {notice}
      <Loaded answer={answer}>
        {({ approvals, nextPageToken }) => (
          <>
            {/* Oldest first, so that a new request does not move the ones that are being read. */}
            {approvals.toReversed().map((approval) => (
              <Request key={approval.id} approval={approval} />
            ))}
            {approvals.length === 0 && (
              <Card>
                <Empty
                  title={t("No request is waiting", "没有待处理的申请")}
                  next={t(
                    "A call that needs an approval shows here, to its caller and to those who may approve it.",
                    "需要审批的调用会显示在这里，调用方和有权审批的人可见。",
                  )}
                  filters={["status"]}
                />
              </Card>
            )}
            <Pager next={nextPageToken}>
              {nextPageToken && t("Older requests are on the next page.", "更早的申请在下一页。")}
            </Pager>
          </>
        )}
      </Loaded>
    </>
  );
}

function OneRequest({ id }: { id: string }): ReactNode {
  const answer = useAnswer(AdminService.method.listApprovals, { id });
  return (
    <>
      <p>
        <Link to={PATH}>{t("All pending requests", "全部待处理的申请")}</Link>
      </p>
      <Loaded answer={answer}>
        {({ approvals: [approval] }) =>
          approval ? (
            <Request approval={approval} />
          ) : (
            <Card>
              <Empty
                title={t("No such request", "没有这条申请")}
                next={t(
                  "It may be in another tenant, no longer be kept, or be for a capability that you may not approve.",
                  "它可能属于其他租户、已不再保留，或者你无权审批该能力。",
                )}
              />
            </Card>
          )
        }
      </Loaded>
    </>
  );
}

function Request({ approval }: { approval: Approval }): ReactNode {
  const { id, caller, capability, status, callId, mayDecide } = approval;
  const { agent, admin } = useMe();
  const own = caller === agent;
  const isTicket = status === "granted" && !callId;
  const actions = mayDecide ? (
    <span className="row">
      <Decide approval={approval} grant />
      <Decide approval={approval} grant={false} />
    </span>
  ) : (
    <State state={status} />
  );
  const forOthers = t("Someone else must decide your request.", "你的申请须由他人审批。");
  const call = admin || own ? <Link to={callAddress(callId)}>{callId}</Link> : <code>{callId}</code>;
  const expiry = <Time at={approval.expiresAt} />;
  return (
    <Card
      title={t(`${caller} asks to call ${capability}`, `${caller} 申请调用 ${capability}`)}
      hint={status === "pending" && !mayDecide ? forOthers : undefined}
      actions={actions}
    >
      <Asked approval={approval} />
      <Facts
        facts={[
          [
            t("Request", "申请"),
            <Link key="id" to={address(PATH, { id })}>
              {id}
            </Link>,
          ],
          [t("Call", "调用"), callId && call],
          [t("Session", "会话"), approval.sessionId],
          [t("Asked", "申请时间"), <Time key="asked" at={approval.createdAt} />],
          [t("Expires", "过期时间"), (status === "pending" || isTicket) && expiry],
          [t("Expired", "已于此时过期"), status === "expired" && expiry],
          [t("Decided by", "审批人"), approval.decidedBy],
          [t("Note", "备注"), approval.note],
          [t("Ticket", "票据"), own && isTicket && <code key="ticket">{id}</code>],
        ]}
      />
    </Card>
  );
}

function Asked({ approval: { paramsJson, intent, version, contextJson } }: { approval: Approval }): ReactNode {
  return (
    <>
      <Json text={paramsJson || "{}"} />
      {(intent || version || contextJson) && (
        <Facts
          facts={[
            [t("Intent", "意图"), intent],
            [t("Version", "版本"), version],
            [t("Context", "上下文"), contextJson && <Json key="context" text={contextJson} />],
          ]}
        />
      )}
    </>
  );
}

async function whatBecameOf(id: string): Promise<string | false> {
  const [approval] = (await send(AdminService.method.listApprovals, { id })).approvals;
  if (!approval || approval.status === "pending") return false;
  const { status, decidedBy: by } = approval;
  if (by && status === "denied") return t(`${by} has already denied this request.`, `${by} 已拒绝这条申请。`);
  if (by && (status === "granted" || status === "used"))
    return t(`${by} has already granted this request.`, `${by} 已批准这条申请。`);
  const { label } = describeState(status);
  return t(`This request is no longer open: ${label}.`, `这条申请已不再等待审批：${label}。`);
}

/** The dialog repeats what is asked, since the list may have moved just before the click. */
function Decide({ approval, grant }: { approval: Approval; grant: boolean }): ReactNode {
  const { id, caller, capability, callId } = approval;
  const call = t(`${caller}'s call to ${capability}`, `${caller} 对 ${capability} 的调用`);
  const granting = callId
    ? t("It then runs once, with these params.", "批准后，该调用将以这些参数执行一次。")
    : t(
        `For 15 minutes, ${caller} may then send it once, with these params.`,
        `批准后 15 分钟内，${caller} 可以用这些参数发起一次调用。`,
      );
  const granted = callId
    ? t(`Granted. ${call} is queued to run.`, `已批准，${call}已排队等待执行。`)
    : t(`Granted. ${caller} may make this one call.`, `已批准，${caller} 可以发起这一次调用。`);
  return (
    <ActionDialog
      label={grant ? t("Grant", "批准") : t("Deny", "拒绝")}
      kind={grant ? "primary" : undefined}
      title={grant ? t(`Grant ${call}?`, `批准 ${call}？`) : t(`Deny ${call}?`, `拒绝 ${call}？`)}
      description={
        grant
          ? granting
          : t("It will not run, and its caller gets your note.", "该调用不会执行，调用方会收到你的备注。")
      }
      overtaken={() => whatBecameOf(id)}
      run={async (typed) => {
        await send(AdminService.method.decideApproval, { id, grant, note: typed("note") });
        return grant ? granted : t(`${call} is denied.`, `已拒绝 ${call}。`);
      }}
    >
      <Asked approval={approval} />
      <Field name="note" label={t("Note", "备注")} maxLength={2000} />
    </ActionDialog>
  );
}
