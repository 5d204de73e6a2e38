import type { Store } from "../store.js";

/** What became of an invoke that Link passed on. */
export type InvokeFate = "accepted" | "not_accepted";

/**
 * The ids that were invoked through Link and that Reach may have accepted. A later dispatch with one of these ids
 * counts from the start as one that may have run. Every method is for use inside the store's `write`.
 */
export class Invokes {
  constructor(private readonly store: Store) {}

  /** When the id was first sent, if Reach may have it. */
  sentAt(requestId: string): number | null {
    return (
      this.store.get<{ sent_at: number }>("select sent_at from invokes where request_id = ?", requestId)?.sent_at ??
      null
    );
  }

  begin(requestId: string, now: number): void {
    const sql = `insert into invokes (request_id, sent_at, unanswered) values (?, ?, 1)
                 on conflict (request_id) do update set unanswered = unanswered + 1`;
    this.store.run(sql, requestId, now);
  }

  /** An invoke whose answer was lost never ends. */
  end(requestId: string, fate: InvokeFate): void {
    const sql = "update invokes set unanswered = unanswered - 1, accepted = max(accepted, ?) where request_id = ?";
    this.store.run(sql, Number(fate === "accepted"), requestId);
    this.store.run("delete from invokes where request_id = ? and unanswered <= 0 and accepted = 0", requestId);
  }

  /**
   * Answered and unanswered invokes have separate limits, so that ordinary traffic never pushes out one whose outcome
   * is unknown.
   */
  prune(sentBefore: number, most: number): void {
    this.store.run("delete from invokes where sent_at < ?", sentBefore);
    for (const kind of ["unanswered > 0", "unanswered <= 0"]) {
      const oldest = `select seq from invokes where ${kind} order by seq desc limit 1 offset ?`;
      this.store.run(`delete from invokes where ${kind} and seq <= (${oldest})`, most);
    }
  }
}
