import { LRUCache } from "lru-cache";
import type pg from "pg";
import { messageOf } from "../../../base/errors.js";
import { Wakeup } from "../../../base/signals.js";
import { pause } from "../../../base/time.js";
import type { Logger } from "../../../telemetry/log.js";
import { literal } from "./literals.js";
import { connectToPrimary } from "./primary.js";

const CHANNEL = "agent_reach";
const MAX_PAYLOAD_BYTES = 7000;
const PING_MS = 5000;
/** A busy replica sends its signals together, this long apart. */
const GAP_MS = 5;
const POLL_MS = 25;
/** While the connection is away, signals past this many are dropped. */
const MAX_UNSENT = 10_000;

type Listener = (signals: string[]) => void;

export interface Channel {
  broadcast(signal: string): void;
  listen(listener: Listener): void;
  close(): Promise<void>;
}

/** A way to exchange signals over one connection. `exchange` is called when there are some to send, and every `idleMs`. */
interface Carrier {
  idleMs: number;
  exchange(signals: string[]): Promise<unknown>;
}

/**
 * Carries the Ledger's signals between replicas. They are sent after the commit, because PostgreSQL commits
 * transactions that notify only one at a time. A lost signal does no harm, because everything that waits for one also
 * polls.
 */
export function createChannel(url: string, sender: string, log?: Logger): Channel {
  const stop = new AbortController();
  const unsent = new Set<string>();
  const wakeup = new Wakeup();
  let running: Promise<void> | undefined;

  async function carry(client: pg.Client, listener: Listener): Promise<void> {
    // A pooler makes up the process id that it gives its clients.
    const { rows } = await client.query("select pg_backend_pid() as pid");
    const direct = rows[0].pid === (client as unknown as { processID: number }).processID;
    const carrier = (direct ? byNotifications : byTable)(client, sender, listener);
    client.on("error", wakeup.trigger);
    do {
      const signals = [...unsent];
      unsent.clear();
      await Promise.all([carrier.exchange(signals), signals.length > 0 && pause(GAP_MS)]);
      await wakeup.wait(carrier.idleMs, stop.signal);
      await new Promise(setImmediate);
    } while (!stop.signal.aborted || unsent.size > 0);
  }

  async function stayConnected(listener: Listener): Promise<void> {
    for (let logged = ""; !stop.signal.aborted; await pause(250, stop.signal)) {
      let client: pg.Client | undefined;
      try {
        client = (await connectToPrimary(url)).client;
        await carry(client, listener);
      } catch (error) {
        if (logged !== messageOf(error))
          log?.warn(`other replicas cannot be heard through PostgreSQL: ${messageOf(error)}`);
        logged = messageOf(error);
      }
      client?.end().catch(() => {});
    }
  }

  return {
    broadcast(signal) {
      if (unsent.size < MAX_UNSENT) unsent.add(signal);
      wakeup.trigger();
    },
    listen(listener) {
      running = stayConnected(listener);
    },
    async close() {
      stop.abort();
      await running;
    },
  };
}

function byNotifications(client: pg.Client, sender: string, listener: Listener): Carrier {
  client.on("notification", ({ payload = "" }) => {
    if (!payload.startsWith(sender)) listener(payload.split("\n").slice(1));
  });
  let listens = false;
  return {
    idleMs: PING_MS,
    exchange(signals) {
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
      // Repeating the statement finds a connection that has died silently.
      const listen = listens && signals.length > 0 ? "" : `listen ${CHANNEL};`;
      listens = true;
      return client.query(listen + payloads.map((payload) => `notify ${CHANNEL}, ${literal(payload)};`).join(""));
    },
  };
}

/** A pooler in transaction mode passes on no notifications, so behind a pooler signals go through a table. */
function byTable(client: pg.Client, sender: string, listener: Listener): Carrier {
  /** The number of each sender's last row. A sender writes one row at a time, so none comes late. */
  const heard = new LRUCache<string, number>({ max: 1000, ttl: PING_MS });
  let clearAt = 0;
  return {
    idleMs: POLL_MS,
    async exchange(signals) {
      const statements = ["set transaction read write; set local synchronous_commit = off"];
      if (signals.length > 0)
        statements.push(
          `insert into signals (sender, body) values (${literal(sender)}, ${literal(signals.join("\n"))})`,
        );
      if (performance.now() >= clearAt) {
        clearAt = performance.now() + PING_MS;
        statements.push(`delete from signals where ctid = any(array(
          select ctid from signals where at < now() - interval '2 seconds' for update skip locked))`);
      }
      // The commit comes before the read, whose answer a frozen replica would not take.
      const text = `begin; ${statements.join(";")}; commit;
        select sender, seq, body from signals where at > now() - interval '1 second' and sender <> ${literal(sender)}
           and seq > coalesce((${literal(JSON.stringify(Object.fromEntries(heard)))}::jsonb ->> sender)::bigint, 0) order by seq`;
      for (const row of [await client.query(text)].flat().at(-1)?.rows ?? []) {
        heard.set(row.sender, row.seq);
        listener(row.body.split("\n"));
      }
    },
  };
}
