import { entriesOf, groupBy, type History, isOpen } from "../history.js";
import type { Violation } from "./rules.js";

/** One item of a stream. `acknowledgedAt` is when someone first heard of its commit, other than from a stream. */
interface Item {
  id: string;
  cursor: number;
  acknowledgedAt: number | undefined;
}

/** The rules for readers that keep resuming from their cursors, each time on another replica. */
export function checkStreams(history: History): Violation[] {
  const sentAt = new Map(entriesOf(history, "send").map(({ id, at }) => [id, at]));
  const readers = new Map(entriesOf(history, "reading").map((reader) => [`${reader.by}/${reader.stream}`, reader]));
  const finals = new Map(entriesOf(history, "final").map((final) => [final.callId, final]));
  const ends = groupBy(
    entriesOf(history, "answer").filter((answer) => !isOpen(answer)),
    ({ callId }) => callId,
  );
  const watched = groupBy(entriesOf(history, "watched"), ({ by }) => by);
  const published = entriesOf(history, "published");
  const received = entriesOf(history, "received");
  const violations: Violation[] = [];

  function checkOrder(items: Item[]): void {
    let [cursor, lastSentAt] = [0, 0];
    for (const { id, acknowledgedAt = Number.POSITIVE_INFINITY, ...item } of items) {
      if (item.cursor <= cursor || acknowledgedAt < lastSentAt) violations.push({ rule: "order", id });
      [cursor, lastSentAt] = [item.cursor, Math.max(lastSentAt, sentAt.get(id) ?? 0)];
    }
  }

  function checkReceipts(by: string, caller: string | undefined): void {
    const stream = watched.get(by) ?? [];
    const byCall = groupBy(stream, ({ callId }) => callId);
    for (const last of finals.values()) {
      const given = (byCall.get(last.callId) ?? []).map(({ status }) => status);
      const owed = isOpen(last) || (caller && caller !== last.caller) ? [] : [last, ...(ends.get(last.callId) ?? [])];
      const whole = owed.every(({ status }) => given.includes(status));
      if (!whole || new Set(given).size < given.length) violations.push({ rule: "watched", id: last.id });
    }
    checkOrder(
      stream.map(({ callId, status, cursor }) => ({
        id: finals.get(callId)?.id ?? callId,
        cursor,
        acknowledgedAt: ends.get(callId)?.find((end) => end.status === status)?.at,
      })),
    );
  }

  function checkEvents(by: string): void {
    const stream = received.filter((event) => event.by === by);
    const given = groupBy(stream, ({ id }) => id);
    // An event whose publisher never heard an answer is owed to every subscriber once one of them has it.
    for (const [id, mentions] of groupBy([...published, ...received], ({ id }) => id)) {
      const agreed = new Set(mentions.map(({ cursor }) => cursor)).size === 1;
      if (!agreed || given.get(id)?.length !== 1) violations.push({ rule: "events", id });
    }
    const acknowledgedAt = new Map(published.toReversed().map(({ id, at }) => [id, at]));
    checkOrder(stream.map(({ id, cursor }) => ({ id, cursor, acknowledgedAt: acknowledgedAt.get(id) })));
  }

  for (const { by, stream, caller } of readers.values()) {
    if (stream === "receipts") checkReceipts(by, caller);
    else checkEvents(by);
  }
  return violations;
}
