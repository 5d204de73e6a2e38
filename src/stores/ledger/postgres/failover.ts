import type { Logger } from "../../../telemetry/log.js";
import { doubtStatements } from "../after-restore.js";
import { DriverError } from "../driver.js";
import { LOCK } from "../locks.js";
import { markOf, raw, type Sql, setMark, sql } from "../sql.js";
import { type Connections, codeOf } from "./connections.js";
import { literal, render } from "./literals.js";
import { RAISED, SUFFIX } from "./procedures.js";

/** A transaction that was acknowledged, and where the log stood just before its commit. */
export interface CommitMark {
  xid: string | null;
  lsn: string | null;
  synchronous: boolean;
}

/** More than can be in flight, so the one that committed last is among them. */
const COMMITS_KEPT = 16;
/**
 * A running replica writes at least every five seconds, so by this time it has reported whether its commits survived.
 */
const WAIT_FOR_OTHERS_MS = 8000;

const TIMELINE = raw(`timeline_${SUFFIX}()`);

interface Facts {
  timeline: number;
  stored: number;
  /** Whether commits waited for a standby when the old primary was last asked. */
  wasSynchronous: boolean;
  /** This server ran beside the old primary, and has not restarted since, so it knows where their logs part. */
  wasStandby: boolean;
  /** How many of this replica's last commits are missing. */
  missing: number;
  /** How many other replicas have not yet found theirs. */
  silent: number;
}

/**
 * A promoted standby, or a database that was recovered to a point in time, starts a new timeline. No write is accepted
 * on it until a replica has decided whether commits were lost. None were lost if commits waited for a standby, or if
 * every replica finds its own last ones. Otherwise all open calls are treated as if they may have run, as after a
 * restore.
 */
export class FailoverWatch {
  /** The timeline of this replica's commits. Before the first, it is whichever the Ledger has. */
  timeline: number | undefined;
  isSafe = false;
  readonly #commits: CommitMark[] = [];
  #waitingSince: number | undefined;
  #settling: Promise<void> | undefined;

  constructor(
    private readonly connections: Connections,
    private readonly replica: string,
    private readonly log?: Logger,
  ) {}

  noteCommit(mark: CommitMark & { timeline: number }): void {
    this.timeline ??= mark.timeline;
    this.isSafe = mark.synchronous;
    if (mark.xid === null || mark.timeline !== this.timeline) return;
    if (this.#commits.push(mark) > COMMITS_KEPT) this.#commits.shift();
  }

  /** Resolves once this replica may write on the present timeline. */
  settle(): Promise<void> {
    this.#settling ??= this.#settle().finally(() => {
      this.#settling = undefined;
    });
    return this.#settling;
  }

  async #settle(): Promise<void> {
    const { timeline, stored, wasSynchronous, wasStandby, missing, silent } = await this.#readFacts();
    const witness = this.#commits.length > 0 && this.timeline !== timeline;
    let lost = witness && missing > 0;
    // A lower number is no failover: pg_upgrade and logical replication start counting again.
    if (!lost && stored < timeline && !(wasSynchronous && (wasStandby || witness))) {
      this.#waitingSince ??= performance.now();
      if (witness && wasStandby) {
        await this.#run(sql`update replicas set timeline = ${timeline} where id = ${this.replica}`);
      }
      if (wasStandby && silent > 0 && performance.now() - this.#waitingSince < WAIT_FOR_OTHERS_MS)
        throw new DriverError(
          "unavailable",
          "PostgreSQL has failed over, and other replicas have yet to find their commits",
        );
      lost = !witness || !wasStandby || silent > 0;
    }
    if (lost || stored !== timeline) await this.#adopt(timeline, lost, witness && missing > 0);
    this.timeline = timeline;
    this.#commits.length = 0;
    this.#waitingSince = undefined;
  }

  async #readFacts(): Promise<Facts> {
    // Only a transaction that had begun before the logs parted can be asked about: a later number may be another's.
    const [facts] = await this.#run(sql`
      select timeline, ${markOf("timeline")} as stored, ${markOf("synchronous")} = 1 as "wasSynchronous",
             pg_last_wal_replay_lsn() is not null
               and pg_postmaster_start_time() < (select max(seen_at) from replicas) as "wasStandby",
             (select count(*) from jsonb_to_recordset(${JSON.stringify(this.#commits)}) as own (xid xid8, lsn pg_lsn)
               where case when own.lsn > pg_last_wal_replay_lsn() or own.xid >= pg_snapshot_xmax(pg_current_snapshot())
                          then true else pg_xact_status(own.xid) <> 'committed' end) as missing,
             (select count(*) from replicas as r
               where r.timeline <> now.timeline and not r.closed and r.id <> ${this.replica}) as silent
        from (select ${TIMELINE} as timeline) as now`);
    return facts as Facts;
  }

  /**
   * With `certain`, open calls are treated as if they may have run even if another replica has decided that no commit
   * was lost.
   */
  async #adopt(timeline: number, lost: boolean, certain: boolean): Promise<void> {
    const undecided = sql`${markOf(certain ? "doubted timeline" : "timeline")} <> ${timeline}`;
    const statements = lost ? [...doubtStatements("postgres"), setMark("doubted timeline", timeline)] : [];
    const text = [
      "set transaction isolation level read committed; set local synchronous_commit = on",
      `select pg_advisory_xact_lock(hashtext(current_schema()), hashtext(${literal(LOCK.everything)}))`,
      `select require_${SUFFIX}(${render(undecided)}, 0)`,
      ...[...statements, setMark("timeline", timeline)].map(render),
    ];
    try {
      await this.connections.send(text.join(";\n"), "migration");
    } catch (error) {
      if (codeOf(error) === RAISED.conditionFailed) return;
      throw error;
    }
    if (!lost) return this.log?.info({ timeline }, "PostgreSQL has failed over, and no commit was lost");
    this.log?.warn(
      { timeline },
      "PostgreSQL has failed over and may have lost commits, so queued calls end as unknown",
    );
  }

  /** Says that this replica will commit nothing more, so that no failover waits for it. */
  async leave(): Promise<void> {
    if (this.timeline === undefined) return;
    const leave = sql`update replicas set closed = true where id = ${this.replica} and timeline = ${TIMELINE}`;
    await this.#run(leave).catch(() => {});
  }

  async #run(statement: Sql): Promise<unknown[]> {
    return (await this.connections.send(`set transaction read write; ${render(statement)}`, "lookup"))[1]?.rows ?? [];
  }
}
