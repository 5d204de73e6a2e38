import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import type { CallDetail, Receipt } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { address } from "../../lib/address";
import { count, duration } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { callAddress, describeState, Status, Time } from "../../ui/marks";

export function Timeline({
  receipt,
  detail: { timeline, children, totalChildren },
}: {
  receipt: Receipt;
  detail: CallDetail;
}): ReactNode {
  const msOf = (at?: Timestamp): number => (at ? timestampMs(at) : 0);
  const entries = [
    ...timeline,
    ...children.map(({ acceptedAt, callId, toolId, status, elapsedMs }) => ({
      at: acceptedAt,
      event: "child",
      detail: (
        <span className="row">
          <Link className="name" to={callAddress(callId)}>
            {toolId}
          </Link>
          <Status status={status} />
          {elapsedMs > 0 && duration(elapsedMs)}
        </span>
      ),
    })),
  ].sort((a, b) => msOf(a.at) - msOf(b.at));
  const starts = timeline.filter(({ event }) => event === "started").length;
  const [attempts, shown, total] = [receipt.attempts, children.length, totalChildren].map(count);
  const hint = t(`Some of its ${attempts} attempts are not shown.`, `共尝试 ${attempts} 次，部分未显示。`);
  return (
    <Card title={t("Timeline", "时间线")} hint={starts < receipt.attempts ? hint : undefined}>
      <ol className="timeline">
        {entries.map(({ at, event, detail }, index) => {
          const { tone, label } = describeState(event);
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: the entries have no ids
            <li key={index} className={tone}>
              <strong>{label}</strong>
              <span className="hint">
                {index === 0 ? <Time at={at} /> : `+${duration(msOf(at) - msOf(entries[0]?.at))}`}
              </span>
              {detail && <div className="hint">{detail}</div>}
            </li>
          );
        })}
      </ol>
      {totalChildren > children.length && (
        <footer>
          <span className="hint">
            {t(`${shown} of ${total} child calls`, `已显示 ${shown} 个子调用，共 ${total} 个`)}
          </span>
          <Link to={address("/calls", { parent: receipt.callId })}>{t("List them all", "查看全部")}</Link>
        </footer>
      )}
    </Card>
  );
}
