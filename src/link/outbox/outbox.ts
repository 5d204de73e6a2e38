import { statfsSync } from "node:fs";
import { Refusal } from "../../base/errors.js";
import { Signals } from "../../base/signals.js";
import type { TraceContext } from "../../base/trace-context.js";
import { LinkClock } from "../clock.js";
import type { OutboxSettings } from "../link-file.js";
import type { Store } from "../store.js";
import { type InvokeFate, Invokes } from "./invokes.js";

const DAY_MS = 86_400_000;
/** Left free for the inbox's results. */
const DISK_RESERVE_BYTES = 64 * 1024 * 1024;

export const STATES = ["waiting", "forwarded", "refused", "unknown", "cancelled"] as const;
export type State = (typeof STATES)[number];

/** A row of `dispatches`. Times are on the outbox's clock. */
export interface Entry {
  seq: number;
  request_id: string;
  hash: string;
  /** For one that has both an intent and a capability: the hash of the request that it may confirm. */
  unnamed_hash: string | null;
  capability: string | null;
  state: State;
  accepted_at: number;
  expires_at: number | null;
  /** When it was first sent without Link learning whether it arrived. */
  sent_at: number | null;
  ended_at: number | null;
  cancelling: number;
  /** Link has told someone that it may have run, and never takes that back. */
  may_have_run: number;
  call_id: string | null;
  /** JSON: why it ended or, while it waits, why the last try failed. */
  error: string | null;
}

export interface Claimed extends Entry {
  body: string;
  traceparent: string | null;
  tracestate: string | null;
}

export interface NewDispatch {
  requestId: string;
  hash: string;
  unnamedHash?: string;
  capability?: string;
  expiresInMs?: number;
  trace?: TraceContext;
  body: string;
}

export interface Ending {
  state: Exclude<State, "waiting">;
  error?: object;
  callId?: string;
  capability?: string;
}

export function mayHaveRun({ state, sent_at, may_have_run }: Entry): boolean {
  return may_have_run === 1 || (state === "waiting" ? sent_at !== null : state === "unknown" || state === "forwarded");
}

/**
 * Dispatches on their way to Reach. When one leaves the outbox, its request is erased, and its id and outcome are kept.
 */
export class Outbox {
  /** Emits `added`, and `ended/SEQ`. */
  readonly signals = new Signals();
  readonly clock: LinkClock;
  readonly #invokes: Invokes;

  constructor(
    private readonly store: Store,
    private readonly folder: string,
    public settings: OutboxSettings,
  ) {
    this.clock = new LinkClock(store);
    this.#invokes = new Invokes(store);
  }

  /** For how long Reach recognises a resend. */
  get windowMs(): number {
    return this.settings.receipts_days * DAY_MS;
  }

  find(requestId: string): Entry | undefined {
    return this.store.get("select * from dispatches where request_id = ?", requestId);
  }

  list(states: readonly State[], afterSeq: number, limit: number): Entry[] {
    const sql = "select * from dispatches where state = ? and seq > ? order by seq limit ?";
    const rows = states.flatMap((state) => this.store.all<Entry>(sql, state, afterSeq, limit));
    return rows.sort((a, b) => a.seq - b.seq).slice(0, limit);
  }

  waiting(): { dispatches: number; bytes: number } {
    return this.store.get("select dispatches, bytes from waiting") as { dispatches: number; bytes: number };
  }

  /** Resolves once the dispatch is on disk; for a resend, with the first entry. A refused id is free again. */
  async add({ requestId, hash, unnamedHash, capability, expiresInMs, trace, body }: NewDispatch): Promise<Entry> {
    const { store } = this;
    const added = await store.write((): Entry | Refusal => {
      const first = this.find(requestId);
      if (first && first.state !== "refused") return first;
      const bytes = Buffer.byteLength(body);
      const full = this.#whyFull(bytes);
      if (full) return new Refusal("overloaded", `Link's outbox is full: ${full}.`, { retryAfterMs: 5000 });
      const now = this.clock.now();
      store.run(
        `replace into dispatches (request_id, hash, unnamed_hash, capability, state, accepted_at, expires_at, sent_at,
                                  may_have_run)
         values (?, ?, ?, ?, 'waiting', ?, ?, ?, ?)`,
        ...[requestId, hash, unnamedHash ?? null, capability ?? null, now],
        ...[
          expiresInMs === undefined ? null : now + expiresInMs,
          this.#invokes.sentAt(requestId),
          first?.may_have_run ?? 0,
        ],
      );
      store.run(
        "insert into requests (seq, bytes, traceparent, tracestate, body) values (last_insert_rowid(), ?, ?, ?, ?)",
        ...[bytes, trace?.traceparent ?? null, trace?.tracestate ?? null, body],
      );
      return this.find(requestId) as Entry;
    });
    if (added instanceof Refusal) throw added;
    this.signals.emitAll(["added"]);
    return added;
  }

  /** Gives the oldest waiting dispatch as it was, having recorded that it may now be sent. */
  claim(): Promise<Claimed | undefined> {
    return this.store.write(() => {
      const head = this.store.get<Claimed>("select * from requests join dispatches using (seq) order by seq limit 1");
      if (head?.sent_at === null)
        this.store.run("update dispatches set sent_at = ? where seq = ?", this.clock.now(), head.seq);
      return head;
    });
  }

  /**
   * Puts a claimed dispatch back to wait. Unless this try may have arrived, whether it may have run stays as it was
   * before.
   */
  release({ seq, sent_at }: Claimed, mayHaveArrived: boolean, error?: object): Promise<unknown> {
    const sql = "update dispatches set sent_at = iif(?, sent_at, ?), error = ? where seq = ?";
    return this.store.write(() => this.store.run(sql, Number(mayHaveArrived), sent_at, toText(error), seq));
  }

  /** A dispatch that was cancelled while it was being forwarded keeps waiting, so that the cancel is forwarded next. */
  async end(claimed: Claimed, ending: Ending): Promise<void> {
    await this.store.write(() => {
      const owesCancel =
        ending.state === "forwarded" && !claimed.cancelling && this.find(claimed.request_id)?.cancelling;
      if (!owesCancel) this.#end(claimed, ending);
    });
    this.signals.emitAll([`ended/${claimed.seq}`]);
  }

  /** Ends a waiting dispatch that was never sent. If it may have been sent, the cancel is forwarded in its place. */
  async cancel(requestId: string): Promise<Entry> {
    const entry = await this.store.write(() => {
      const found = this.find(requestId) as Entry;
      if (found.state !== "waiting") return found;
      if (found.sent_at === null) this.#end(found, { state: "cancelled" });
      else this.store.run("update dispatches set cancelling = 1 where seq = ?", found.seq);
      return this.find(requestId) as Entry;
    });
    this.signals.emitAll([`ended/${entry.seq}`]);
    return entry;
  }

  /** Gives the entries for showing to a caller. Each one that may have run is first marked as such, permanently. */
  async markBeforeShowing(entries: Entry[]): Promise<Entry[]> {
    if (entries.every((entry) => entry.may_have_run === 1 || !mayHaveRun(entry))) return entries;
    const mark = (seen: Entry): Entry => {
      const entry = this.find(seen.request_id) ?? seen;
      if (mayHaveRun(entry)) this.store.run("update dispatches set may_have_run = 1 where seq = ?", entry.seq);
      return entry;
    };
    // The entries are shown even if the disk is full and the mark cannot be stored.
    return this.store.write(() => entries.map(mark)).catch(() => entries);
  }

  /**
   * Records that an invoke may now be sent, unless the entry that this gives holds its id. A forwarded entry does not,
   * since Reach answers for it, and neither does a refused one, which is forgotten.
   */
  beginInvoke(requestId: string): Promise<Entry | undefined> {
    return this.store.write(() => {
      const entry = this.find(requestId);
      if (entry && entry.state !== "forwarded" && entry.state !== "refused") return entry;
      this.store.run("delete from dispatches where request_id = ? and state = 'refused'", requestId);
      this.#invokes.begin(requestId, this.clock.now());
      return undefined;
    });
  }

  endInvoke(requestId: string, fate: InvokeFate): Promise<void> {
    return this.store.write(() => this.#invokes.end(requestId, fate));
  }

  /**
   * Keeps the newest `max_dispatches` entries of each state. Old entries are also deleted, but only if they need
   * nobody's attention.
   */
  prune(): Promise<void> {
    return this.store.write(() => {
      const aged = "delete from dispatches where state in ('forwarded', 'cancelled') and ended_at < ?";
      const before = this.clock.certainlyBefore(this.windowMs);
      this.store.run(aged, before);
      this.#invokes.prune(before, this.settings.max_dispatches);
      for (const state of STATES.slice(1)) {
        this.store.run(
          `delete from dispatches where state = ? and seq <=
             (select seq from dispatches where state = ? order by seq desc limit 1 offset ?)`,
          ...[state, state, this.settings.max_dispatches],
        );
      }
    });
  }

  #end({ seq }: Entry, { state, error, callId, capability }: Ending): void {
    this.store.run(
      `update dispatches set state = ?, ended_at = ?, error = ?, call_id = ?, capability = coalesce(?, capability)
        where seq = ?`,
      ...[state, this.clock.now(), toText(error), callId ?? null, capability ?? null, seq],
    );
    this.store.run("delete from requests where seq = ?", seq);
  }

  #whyFull(moreBytes: number): string | undefined {
    const { max_dispatches, max_bytes } = this.settings;
    const { dispatches, bytes } = this.waiting();
    if (dispatches >= max_dispatches) return `${dispatches} dispatches wait, which is outbox.max_dispatches`;
    if (bytes + moreBytes > max_bytes) return `this dispatch would take it past outbox.max_bytes (${max_bytes})`;
    const { bavail, bsize } = statfsSync(this.folder);
    return bavail * bsize < DISK_RESERVE_BYTES + moreBytes ? "its disk has less than 64 MiB free" : undefined;
  }
}

function toText(error: object | undefined): string | null {
  return error ? JSON.stringify(error) : null;
}
