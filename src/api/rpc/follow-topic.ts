import { type Followed, followTopic } from "../../events/follow.js";
import type { Ledger } from "../../stores/ledger/ledger.js";
import type { Exchange } from "./service.js";

/** What a change takes in memory besides its payload. */
const CHANGE_BYTES = 1024;

/** Follows a topic for a stream. One change wakes all of an agent's streams, which load their pages a few at a time. */
export function followFor(
  { place, signal }: Exchange,
  ledger: Ledger,
  from: Parameters<typeof followTopic>[1],
): AsyncGenerator<Followed> {
  const readChanges: Ledger["readChanges"] = async (query) => {
    await place.beforeLoad();
    if (place.isGone) return { changes: [], cursor: query.after ?? 0, more: false, gap: false };
    const page = await ledger.readChanges(query);
    place.pageBytes = page.changes.reduce(
      (sum, { call, event }) => sum + CHANGE_BYTES + (call?.content ?? event?.dataJson ?? "").length,
      0,
    );
    if (page.changes.length === 0) place.beforeWait();
    return page;
  };
  return followTopic({ signals: ledger.signals, readChanges }, from, signal);
}
