import type { AttemptKey, AttemptResult, Inbox, InboxEntry } from "../sdk/provider/inbox.js";
import type { Store } from "./store.js";

/** How many acknowledged attempts are remembered, in case a copy of one is still on its way. */
const REMEMBERED = 20_000;

/** Also holds late results: those that an endpoint posts once Link has stopped waiting for them. */
export class DiskInbox implements Inbox {
  readonly instanceId: string;

  constructor(private readonly store: Store) {
    this.instanceId = store.instanceId;
  }

  begin({ callId, attempt }: AttemptKey): Promise<boolean> {
    const sql = "insert or ignore into attempts (call_id, attempt) values (?, ?)";
    return this.store.write(() => this.store.run(sql, callId, attempt) > 0);
  }

  async finish({ callId, attempt }: AttemptKey, result: AttemptResult): Promise<void> {
    const sql = "insert or replace into results values (?, ?, 0, ?)";
    await this.store.write(() => this.store.run(sql, callId, attempt, JSON.stringify(result)));
  }

  acknowledge({ callId, attempt }: AttemptKey): Promise<void> {
    const { store } = this;
    return store.write(() => {
      store.run("update attempts set acknowledged = 1 where call_id = ? and attempt = ?", callId, attempt);
      store.run("delete from results where call_id = ? and attempt = ? and not late", callId, attempt);
      store.run("delete from attempts where acknowledged and seq <= (select max(seq) from attempts) - ?", REMEMBERED);
    });
  }

  async unacknowledged(): Promise<InboxEntry[]> {
    return this.#entries(`
      select a.call_id, a.attempt, result from attempts a
        left join results r on r.call_id = a.call_id and r.attempt = a.attempt and not late
       where not acknowledged order by seq`);
  }

  /** False when the attempt already has a result waiting that is not `unknown`. */
  keepLate({ callId, attempt }: AttemptKey, result: AttemptResult): Promise<boolean> {
    const sql = `insert or ignore into results select ?1, ?2, 1, ?3 where not exists
      (select 1 from results where call_id = ?1 and attempt = ?2 and result ->> 'outcome' != 'unknown')`;
    return this.store.write(() => this.store.run(sql, callId, attempt, JSON.stringify(result)) > 0);
  }

  async forgetLate({ callId, attempt }: AttemptKey): Promise<void> {
    const sql = "delete from results where call_id = ? and attempt = ? and late";
    await this.store.write(() => this.store.run(sql, callId, attempt));
  }

  late(): Required<InboxEntry>[] {
    return this.#entries("select call_id, attempt, result from results where late") as Required<InboxEntry>[];
  }

  #entries(sql: string): InboxEntry[] {
    return this.store.all<{ call_id: string; attempt: number; result: string | null }>(sql).map((row) => ({
      callId: row.call_id,
      attempt: row.attempt,
      result: row.result === null ? undefined : JSON.parse(row.result),
    }));
  }
}
