import pg from "pg";
import { pause } from "../../base/time.js";

const CHANNEL = "agent_reach";
const MAX_PAYLOAD_BYTES = 7000;
const PING_MS = 5000;

export interface Channel {
  /** Statements that send the signals to the other replicas when their transaction commits. */
  notifications(signals: Set<string>): string;
  listen(listener: (signals: string[]) => void): void;
  close(): Promise<void>;
}

/** Carries the Ledger's signals between replicas by LISTEN and NOTIFY. */
export function createChannel(config: pg.ClientConfig, sender: string): Channel {
  const stop = new AbortController();
  let listening: Promise<void> | undefined;

  async function stayConnected(listener: (signals: string[]) => void): Promise<void> {
    while (!stop.signal.aborted) {
      const client = new pg.Client(config);
      const lost = new AbortController();
      const leave = (): void => lost.abort();
      stop.signal.addEventListener("abort", leave);
      client.on("error", leave).on("notification", ({ payload = "" }) => {
        const [from, ...signals] = payload.split("\n");
        if (from !== sender) listener(signals);
      });
      try {
        await client.connect();
        // Repeating the statement finds a connection that has died silently.
        do await client.query(`listen ${CHANNEL}`);
        while (await pause(PING_MS, lost.signal));
      } catch {
        // Until the connection is back, waiters find their changes by polling.
      }
      stop.signal.removeEventListener("abort", leave);
      client.end().catch(() => {});
      await pause(250, stop.signal);
    }
  }

  return {
    notifications(signals) {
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
      return payloads.map((payload) => `notify ${CHANNEL}, ${pg.escapeLiteral(payload)};`).join("");
    },
    listen(listener) {
      listening = stayConnected(listener);
    },
    async close() {
      stop.abort();
      await listening;
    },
  };
}
