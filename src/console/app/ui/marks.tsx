import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { CallStatus, type Receipt } from "@gen/invoke_pb";
import type { Capability } from "@gen/registry_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../lib/address";
import { moment, NONE } from "../lib/format";
import { t } from "../lib/preferences";

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** The states of calls, their timelines, webhooks, approvals, tokens, keys and peers. */
const STATES: Record<string, [Tone, string, string]> = {
  queued: ["plain", "Queued", "排队中"],
  running: ["info", "Running", "运行中"],
  success: ["good", "Success", "成功"],
  failed: ["bad", "Failed", "失败"],
  cancelled: ["plain", "Cancelled", "已取消"],
  unknown: ["warn", "Unknown", "结果未知"],
  accepted: ["plain", "Accepted", "已受理"],
  started: ["info", "Started", "已开始"],
  awaiting_approval: ["warn", "Waiting for approval", "等待审批"],
  approved: ["good", "Approved", "已批准"],
  resolved: ["info", "Resolved", "已确认结果"],
  asked: ["warn", "Asked its caller", "已向调用方提问"],
  answered: ["info", "Answered", "已回答"],
  checking: ["warn", "Asking the provider", "正在向提供方核查"],
  requeued: ["warn", "Queued again", "重新排队"],
  cancel_requested: ["warn", "Cancel requested", "已请求取消"],
  webhook: ["plain", "Webhook", "Webhook"],
  child: ["info", "Child call", "子调用"],
  pending: ["warn", "Pending", "待处理"],
  delivered: ["good", "Delivered", "已送达"],
  granted: ["good", "Granted", "已批准"],
  denied: ["bad", "Denied", "已拒绝"],
  used: ["plain", "Used", "已使用"],
  active: ["good", "Active", "有效"],
  revoked: ["plain", "Revoked", "已吊销"],
  expired: ["plain", "Expired", "已过期"],
  next: ["info", "Next", "待启用"],
  current: ["good", "Current", "使用中"],
  previous: ["plain", "Previous", "已替换"],
  retired: ["plain", "Retired", "已退役"],
  online: ["good", "Online", "在线"],
  failing: ["bad", "Failing", "调用失败"],
  offline: ["bad", "Offline", "离线"],
  disabled: ["plain", "Disabled", "已停用"],
  held: ["warn", "Held", "待审核"],
  indexing: ["info", "Indexing", "建立索引中"],
  unhealthy: ["bad", "Unhealthy", "不健康"],
  breaker_open: ["bad", "Breaker open", "已熔断"],
  connected: ["good", "Connected", "已连接"],
  unreachable: ["bad", "Unreachable", "无法连接"],
  refused: ["bad", "Refused", "被拒绝"],
  allowed: ["good", "Allowed", "允许"],
  done: ["good", "Done", "已完成"],
  read: ["plain", "Read", "只读"],
  write: ["warn", "Write", "写入"],
  destructive: ["bad", "Destructive", "破坏性"],
  matched: ["good", "Matched", "已匹配"],
  ambiguous: ["warn", "Ambiguous", "有歧义"],
  no_match: ["bad", "No match", "无匹配"],
};

export function describeState(state: string): { tone: Tone; label: string } {
  const [tone, english, chinese] = STATES[state] ?? ["bad", state, state];
  return { tone, label: t(english, chinese) };
}

export function isOpen(receipt?: Receipt): boolean {
  return receipt?.status === CallStatus.QUEUED || receipt?.status === CallStatus.RUNNING;
}

export function State({ state }: { state: string }): ReactNode {
  const { tone, label } = describeState(state);
  return <Badge tone={tone}>{label}</Badge>;
}

/** An enum's value as REST and the CLI spell it. */
export function spell(names: Record<number, string>, value: number): string {
  return names[value]?.toLowerCase() ?? String(value);
}

export function Status({ status }: { status: CallStatus }): ReactNode {
  return <State state={spell(CallStatus, status)} />;
}

export function healthOf({ disabled, indexing, failing, held, online }: Capability): string {
  if (disabled) return "disabled";
  if (indexing) return "indexing";
  if (failing) return "failing";
  if (held) return "held";
  return online ? "online" : "offline";
}

export function Health({ capability }: { capability: Capability }): ReactNode {
  return <State state={healthOf(capability)} />;
}

export function Chips({ values }: { values: string[] }): ReactNode {
  if (values.length === 0) return NONE;
  return (
    <span className="chips">
      {[...new Set(values)].map((value) => (
        <code key={value}>{value}</code>
      ))}
    </span>
  );
}

/** A share from 0 to 1, drawn beside its figure. */
export function Bar({
  share,
  tone = "info",
  children,
}: {
  share: number;
  tone?: Tone;
  children: ReactNode;
}): ReactNode {
  return (
    <span className={`bar ${tone}`}>
      <span className="track">
        <span style={{ width: `${Math.min(1, share || 0) * 100}%` }} />
      </span>
      <span>{children}</span>
    </span>
  );
}

export function Time({ at }: { at?: Timestamp }): ReactNode {
  if (!at) return NONE;
  const iso = timestampDate(at).toISOString();
  return (
    <time dateTime={iso} title={iso}>
      {moment(at)}
    </time>
  );
}

export function CapabilityLink({ name }: { name: string }): ReactNode {
  return (
    <Link className="name" to={address("/catalogue/capability", { name })}>
      {name}
    </Link>
  );
}

export function AgentLink({ agent }: { agent: string }): ReactNode {
  return (
    <Link className="quiet" to={address("/calls", { agent })}>
      {agent}
    </Link>
  );
}

export function callAddress(callId: string): string {
  return `/calls/${encodeURIComponent(callId)}`;
}

export function IntentLink({ intent }: { intent: string }): ReactNode {
  return (
    <Link className="quiet" to={address("/routing", { intent })} title={t("Open in the playground", "在演练场中打开")}>
      {intent}
    </Link>
  );
}
