import { type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import { CLOCK, DAY, date } from "../../lib/format";
import { t } from "../../lib/preferences";

/** Says where a period starts, since a report counts in whole minutes, hours or UTC days. */
export function endedSince(start: Timestamp | undefined): string {
  const at = start ? date(timestampDate(start), { ...DAY, ...CLOCK }) : "";
  return t(`ended since ${at}`, `自 ${at} 起结束`);
}
