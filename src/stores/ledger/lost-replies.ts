import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { sql } from "./sql.js";

/** How long after a connection closed unanswered the same request counts as its resend. */
export const LOST_REPLY_MS = 60_000;

export interface LostRequest {
  /** `tenant/agent`. */
  owner: string;
  payloadHash: string;
}

/** The requests whose connections closed before Reach had replied. */
export class LostReplies {
  readonly #noting = new Set<Promise<unknown>>();
  /** On SQLite only this process writes, so a read holds until the next write. */
  #known: Promise<Set<string>> | undefined;
  /** On PostgreSQL each request needs a read that began after it came, and those that come during one share the next. */
  #next: Promise<Set<string>> | undefined;
  #reading: Promise<unknown> = Promise.resolve();

  constructor(private readonly db: Database) {}

  async note({ owner, payloadHash, requestId }: LostRequest & { requestId: string }): Promise<void> {
    const writing = this.db.write((now) => ({
      statements: [
        sql`insert into lost_replies (owner, payload_hash, request_id, at)
            values (${owner}, ${payloadHash}, ${requestId}, ${now})
            on conflict (owner, payload_hash, request_id) do update set at = excluded.at`,
      ],
    }));
    this.#noting.add(writing);
    await writing.finally(() => {
      this.#known = undefined;
      this.#noting.delete(writing);
    });
  }

  async has(owner: string): Promise<boolean> {
    if (this.#noting.size > 0) await Promise.allSettled(this.#noting);
    if (this.db.dialect === "sqlite") {
      this.#known ??= this.#readOwners();
      return (await this.#known).has(owner);
    }
    if (!this.#next) {
      this.#next = this.#reading.then(() => {
        this.#next = undefined;
        return this.#readOwners();
      });
      this.#reading = this.#next.catch(() => {});
    }
    return (await this.#next).has(owner);
  }

  async take({ owner, payloadHash }: LostRequest): Promise<string | undefined> {
    const { db } = this;
    const same = sql`owner = ${owner} and payload_hash = ${payloadHash}`;
    const oldest = sql`select request_id from lost_replies where ${same} and at > ${db.now() - LOST_REPLY_MS}
                        order by at limit 1`;
    this.#known = undefined;
    if ((await db.lookUp(oldest)).length === 0) return undefined;
    const { results } = await db.write(() => ({
      locks: [LOCK.lostReplies(owner)],
      statements: [sql`delete from lost_replies where ${same} and request_id = (${oldest}) returning request_id as id`],
    }));
    return (results[0]?.rows[0] as { id: string } | undefined)?.id;
  }

  async #readOwners(): Promise<Set<string>> {
    const { db } = this;
    try {
      const rows = await db.lookUp<{ owner: string }>(
        sql`select distinct owner from lost_replies where at > ${db.now() - LOST_REPLY_MS}`,
      );
      return new Set(rows.map(({ owner }) => owner));
    } catch (error) {
      this.#known = undefined;
      throw error;
    }
  }
}
