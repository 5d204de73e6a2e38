import { type Principal, requireAdmin } from "../access/principal.js";
import { Wakeup } from "../base/signals.js";
import type { Change, ChangeLog } from "../stores/ledger/ledger.js";
import { SIGNAL, TOPIC } from "../stores/ledger/signals.js";

export const KEEP_ALIVE_MS = 10_000;
const POLL_MS = 2000;
/** What a change takes in memory besides its payload. */
const CHANGE_BYTES = 1024;

/** With neither a change nor a gap, it is a keep-alive. */
export interface Followed {
  cursor: number;
  change?: Change;
  gap?: boolean;
}

/** A stream's share of the server. One change wakes all of an agent's streams, which load their pages a few at a time. */
export interface PageReader {
  readonly isGone: boolean;
  pageBytes: number;
  beforeLoad(): Promise<void> | undefined;
  beforeWait(): void;
}

export interface FollowParts {
  ledger: ChangeLog;
}

export function followReceipts(
  { ledger }: FollowParts,
  principal: Principal,
  { wholeTenant, after }: { wholeTenant: boolean; after: number | undefined },
  reader: PageReader,
  signal: AbortSignal,
): AsyncGenerator<Followed> {
  if (wholeTenant) requireAdmin(principal, "watch other agents' receipts");
  const topic = wholeTenant ? TOPIC.allReceipts : TOPIC.receipts(principal.agent);
  return followTopic(ledger, { tenant: principal.tenant, topic, after }, reader, signal);
}

/** The right to the events is not checked here; see `requireSubscriber`. */
export function followEvents(
  { ledger }: FollowParts,
  { tenant }: Principal,
  { capability, after }: { capability: string; after: number | undefined },
  reader: PageReader,
  signal: AbortSignal,
): AsyncGenerator<Followed> {
  return followTopic(ledger, { tenant, topic: TOPIC.events(capability), after }, reader, signal);
}

async function readPage(
  ledger: ChangeLog,
  query: Parameters<ChangeLog["readChanges"]>[0],
  reader: PageReader,
): ReturnType<ChangeLog["readChanges"]> {
  await reader.beforeLoad();
  if (reader.isGone) return { changes: [], cursor: query.after ?? 0, more: false, gap: false };
  const page = await ledger.readChanges(query);
  reader.pageBytes = page.changes.reduce(
    (sum, { call, event }) => sum + CHANGE_BYTES + (call?.content ?? event?.dataJson ?? "").length,
    0,
  );
  if (page.changes.length === 0) reader.beforeWait();
  return page;
}

/** Follows one topic of the change log. It reads a page only when asked, so a slow reader costs one page. */
async function* followTopic(
  ledger: ChangeLog,
  { tenant, topic, after }: { tenant: string; topic: string; after: number | undefined },
  reader: PageReader,
  signal: AbortSignal,
): AsyncGenerator<Followed> {
  const wakeup = new Wakeup();
  const unlisten = ledger.signals.on(SIGNAL.topic(tenant, topic), wakeup.trigger);
  try {
    let cursor = after;
    let lastSent = Number.NEGATIVE_INFINITY;
    while (!signal.aborted) {
      const page = await readPage(ledger, { tenant, topic, after: cursor }, reader);
      const first = page.changes[0];
      // Cursor 0 asks for whatever is kept, so nothing is missing from it.
      if (page.gap && cursor !== 0) yield { cursor: first ? first.seq - 1 : page.cursor, gap: true };
      for (const change of page.changes) {
        if (signal.aborted) return;
        yield { cursor: change.seq, change };
      }
      cursor = page.cursor;
      if (first) lastSent = performance.now();
      if (performance.now() - lastSent >= KEEP_ALIVE_MS) {
        lastSent = performance.now();
        yield { cursor };
      }
      if (!page.more) await wakeup.wait(POLL_MS, signal);
    }
  } finally {
    unlisten();
  }
}
