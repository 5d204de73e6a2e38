import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import type { CallDetail } from "@gen/invoke_pb";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { duration } from "../../lib/format";
import { t } from "../../lib/preferences";
import { Card } from "../../ui/layout";
import { callAddress, describeState, Status, Time } from "../../ui/marks";

export function Timeline({ detail: { timeline, children } }: { detail: CallDetail }): ReactNode {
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
  return (
    <Card title={t("Timeline", "时间线")}>
      <ol className="timeline">
        {entries.map(({ at, event, detail }, index) => {
          const { tone, label } = describeState(event);
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: an entry has no identity but its place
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
    </Card>
  );
}
