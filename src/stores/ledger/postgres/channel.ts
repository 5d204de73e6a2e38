import pg from "pg";
import { pause } from "../../../base/time.js";
import { literal } from "./literals.js";

const CHANNEL = "agent_reach";
const MAX_PAYLOAD_BYTES = 7000;
const PING_MS = 5000;
/** A busy replica sends its signals together, this long apart. */
const GAP_MS = 5;
/** While the connection hangs, signals past this many are dropped. */
const MAX_UNSENT = 10_000;

export interface Channel {
  broadcast(signal: string): void;
  listen(listener: (signals: string[]) => void): void;
  close(): Promise<void>;
}

/**
 * Carries the Ledger's signals between replicas by LISTEN and NOTIFY. They are sent after the commit, since PostgreSQL
 * lets only one transaction that notifies commit at a time. One that is lost is made up for by polling.
 */
export function createChannel(config: pg.ClientConfig, sender: string): Channel {
  const stop = new AbortController();
  const unsent = new Set<string>();
  let connected: pg.Client | undefined;
  let listening: Promise<void> | undefined;
  let sending: Promise<void> | undefined;

  async function stayConnected(listener: (signals: string[]) => void): Promise<void> {
    while (!stop.signal.aborted) {
      const client = new pg.Client(config);
      const lost = new AbortController();
      const leave = (): void => lost.abort();
      stop.signal.addEventListener("abort", leave);
      client.on("error", leave).on("notification", ({ payload = "" }) => {
        if (!payload.startsWith(sender)) listener(payload.split("\n").slice(1));
      });
      try {
        await client.connect();
        connected = client;
        // Repeating the statement finds a connection that has died silently.
        do await exclusively(() => client.query(`listen ${CHANNEL}`));
        while (await pause(PING_MS, lost.signal));
      } catch {
        // Until the connection is back, waiters find their changes by polling.
      }
      connected = undefined;
      stop.signal.removeEventListener("abort", leave);
      client.end().catch(() => {});
      await pause(250, stop.signal);
    }
  }

  let last: Promise<unknown> = Promise.resolve();
  function exclusively(query: () => Promise<unknown> | undefined): Promise<unknown> {
    const next = last.then(query);
    last = next.catch(() => {});
    return next;
  }

  async function sendAll(): Promise<void> {
    await new Promise(setImmediate);
    while (unsent.size > 0) {
      const text = notifications(sender, unsent);
      unsent.clear();
      await Promise.all([exclusively(() => connected?.query(text)).catch(() => {}), pause(GAP_MS)]);
    }
    sending = undefined;
  }

  return {
    broadcast(signal) {
      if (unsent.size < MAX_UNSENT) unsent.add(signal);
      sending ??= sendAll();
    },
    listen(listener) {
      listening = stayConnected(listener);
    },
    async close() {
      await Promise.race([sending, pause(100)]);
      stop.abort();
      await listening;
    },
  };
}

function notifications(sender: string, signals: Set<string>): string {
  const payloads: string[] = [];
  let bytes = MAX_PAYLOAD_BYTES;
  for (const signal of signals) {
    const size = Buffer.byteLength(signal) + 1;
    if (bytes + size > MAX_PAYLOAD_BYTES) {
      payloads.push(sender);
      bytes = 0;
    }
    payloads[payloads.length - 1] += `\n${signal}`;
    bytes += size;
  }
  return payloads.map((payload) => `notify ${CHANNEL}, ${literal(payload)};`).join("");
}
