import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";

export interface AttemptKey {
  callId: string;
  attempt: number;
}

/** How an attempt ended; `Outcome` in callback.proto says what each outcome means. Plain JSON. */
export interface AttemptResult {
  outcome: "success" | "failed" | "cancelled" | "unknown" | "not_started" | "never_ran";
  contentJson?: string;
  responseHeaders?: Record<string, string>;
  error?: { reason: string; message: string };
  retryable?: boolean;
  cost?: string;
}

export interface InboxEntry extends AttemptKey {
  /** Absent when the attempt began and never finished. */
  result?: AttemptResult;
}

/** What an instance remembers of its attempts. A durable inbox resolves each write only once it is on disk. */
export interface Inbox {
  /**
   * Reach sends an open attempt again to the instance with this id. An id that outlived the inbox's memory would
   * therefore repeat effects, so the two are kept together.
   */
  readonly instanceId: string;
  /** Records an attempt before it starts. False, atomically, when it is already recorded. */
  begin(key: AttemptKey): Promise<boolean>;
  /** Records a result before it is sent. */
  finish(key: AttemptKey, result: AttemptResult): Promise<void>;
  /** Reach has the result, so it may go. The key must stay a while: a copy of the attempt may be on its way. */
  acknowledge(key: AttemptKey): Promise<void>;
  /** What an earlier run began and Reach has not acknowledged. Read once, at the start. */
  unacknowledged(): Promise<InboxEntry[]>;
}

export function keyText({ callId, attempt }: AttemptKey): string {
  return `${attempt}:${callId}`;
}

/** The inbox of one run of a process. It holds the open attempts, and the last 20,000 that were acknowledged. */
export function createMemoryInbox(): Inbox {
  const open = new Set<string>();
  const acknowledged = new LRUCache<string, true>({ max: 20_000 });
  return {
    instanceId: randomUUID(),
    async begin(key) {
      const text = keyText(key);
      if (open.has(text) || acknowledged.has(text)) return false;
      open.add(text);
      return true;
    },
    // The sender holds the result for as long as this inbox could.
    async finish() {},
    async acknowledge(key) {
      acknowledged.set(keyText(key), true);
      open.delete(keyText(key));
    },
    unacknowledged: async () => [],
  };
}
