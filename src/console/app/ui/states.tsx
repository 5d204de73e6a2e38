import { ConnectError } from "@connectrpc/connect";
import { Reason } from "@gen/errors_pb";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address, useAddress } from "../lib/address";
import { NotDone, refusalOf } from "../lib/api";
import { t } from "../lib/preferences";
import { spell } from "./marks";

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label={t("Loading", "加载中")}>
      <span />
      <span />
      <span />
    </div>
  );
}

interface EmptyProps {
  title: string;
  next: string;
  command?: string;
  /** The names, in the address, of the filters that narrow this list. */
  filters?: string[];
  /** Advice for when those filters match nothing. */
  noMatch?: string;
}

/** Says what is missing, and what to do next. Under a filter it claims only that nothing matches. */
export function Empty({ title, next, command, filters, noMatch }: EmptyProps): ReactNode {
  const [get, set] = useAddress();
  const used = filters ? [...filters, "page"].filter(get) : [];
  if (used.length > 0) {
    return (
      <div className="empty">
        <strong>{t("Nothing matches", "没有符合条件的结果")}</strong>
        <p>{noMatch ?? t("There may be more without the filters.", "清除筛选条件后可能有更多结果。")}</p>
        <button type="button" onClick={() => set(Object.fromEntries(used.map((name) => [name, undefined])))}>
          {t("Clear the filters", "清除筛选条件")}
        </button>
      </div>
    );
  }
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{next}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

export function explainError(error: unknown): string {
  if (error instanceof NotDone) return error.message;
  if (refusalOf(error)) return ConnectError.from(error).rawMessage;
  return t(
    "Reach did not answer. Check that the server is running, and try again.",
    "Reach 没有响应。请确认服务器正在运行，然后重试。",
  );
}

/** A change whose answer was lost, or whose store failed half way, may have been made all the same. */
export function isOutcomeUnknown(error: unknown): boolean {
  if (error instanceof NotDone) return false;
  const reason = refusalOf(error)?.reason;
  return reason === undefined || reason === Reason.INTERNAL || reason === Reason.STORE_UNAVAILABLE;
}

export function explainActionError(error: unknown): string {
  if (!isOutcomeUnknown(error)) return explainError(error);
  const cause = refusalOf(error) ? explainError(error) : t("Reach did not answer.", "Reach 没有响应。");
  return t(
    `${cause} It is not known whether this was done, so check before you try again.`,
    `${cause} 无法确定操作是否已执行，请先核实再重试。`,
  );
}

interface FailureProps {
  error: unknown;
  /** The request was to change something. */
  ofAction?: boolean;
  retry?(): void;
}

export function Failure({ error, ofAction, retry }: FailureProps): ReactNode {
  const refusal = refusalOf(error);
  return (
    <div className="notice bad" role="alert">
      <CircleAlert />
      <div>
        {refusal && <code>{spell(Reason, refusal.reason)}</code>}
        <p>{ofAction ? explainActionError(error) : explainError(error)}</p>
        {refusal?.reason === Reason.CONNECTION_REQUIRED && (
          <Link to={address("/connections", { connect: refusal.metadata.credential })}>
            {t("Connect your account", "连接你的账号")}
          </Link>
        )}
      </div>
      {retry && (
        <button type="button" onClick={retry}>
          {t("Try again", "重试")}
        </button>
      )}
    </div>
  );
}

interface LoadedProps<Data> {
  answer: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}

/** When a later read fails, the last answer stays under the error. */
export function Loaded<Data>({ answer, children }: LoadedProps<Data>): ReactNode {
  return (
    <div className="loaded" aria-busy={answer.isPending || answer.isPlaceholderData}>
      {answer.isError && <Failure error={answer.error} retry={() => answer.refetch()} />}
      {answer.isPending && <Loading />}
      {answer.data !== undefined && children(answer.data)}
    </div>
  );
}
