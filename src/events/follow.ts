import { Bell } from "../base/signals.js";
import type { Change } from "../stores/ledger/change-log.js";
import type { Ledger } from "../stores/ledger/ledger.js";
import { SIGNAL } from "../stores/ledger/signals.js";

export const KEEP_ALIVE_MS = 10_000;
const POLL_MS = 2000;

/** With neither a change nor a gap, it is a keep-alive. */
export interface Followed {
  cursor: number;
  change?: Change;
  gap?: boolean;
}

/** Follows one topic of the change log. It reads a page only when asked, so a slow reader costs one page. */
export async function* followTopic(
  ledger: Pick<Ledger, "signals" | "readChanges">,
  { tenant, topic, after }: { tenant: string; topic: string; after: number | undefined },
  signal: AbortSignal,
): AsyncGenerator<Followed> {
  const bell = new Bell();
  const unlisten = ledger.signals.on(SIGNAL.topic(tenant, topic), bell.ring);
  try {
    let cursor = after;
    let lastSent = Number.NEGATIVE_INFINITY;
    while (!signal.aborted) {
      const page = await ledger.readChanges({ tenant, topic, after: cursor });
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
      if (!page.more) await bell.wait(POLL_MS, signal);
    }
  } finally {
    unlisten();
  }
}
