import { ConnectError } from "@connectrpc/connect";
import { Reason } from "@gen/errors_pb";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../lib/address";
import { refusalOf } from "../lib/api";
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

/** Says what is missing, and what to do next. */
export function Empty({ title, next, command }: { title: string; next: string; command?: string }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{next}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

export function explainError(error: unknown): string {
  if (refusalOf(error)) return ConnectError.from(error).rawMessage;
  return t(
    "Reach did not answer. Check that the server is running, and try again.",
    "Reach 没有响应。请确认服务器正在运行，然后重试。",
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }): ReactNode {
  const refusal = refusalOf(error);
  return (
    <div className="notice bad" role="alert">
      <CircleAlert />
      <div>
        {refusal && <code>{spell(Reason, refusal.reason)}</code>}
        <p>{explainError(error)}</p>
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
