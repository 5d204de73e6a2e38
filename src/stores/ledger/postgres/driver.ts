import { randomUUID } from "node:crypto";
import { pause } from "../../../base/time.js";
import type { Logger } from "../../../telemetry/log.js";
import type { Driver, DriverError, Write, WriteTime, Written } from "../driver.js";
import { raw, type Sql, sql } from "../sql.js";
import { createChannel } from "./channel.js";
import { Connections, codeOf, SEARCH_TIMEOUT_MS } from "./connections.js";
import { FailoverWatch } from "./failover.js";
import { groupQuery } from "./group-query.js";
import { literal, render } from "./literals.js";
import { PROCEDURES, RAISED, SUFFIX } from "./procedures.js";

const DEADLOCK = "40P01";
const HEARTBEAT_MS = 1000;
const LEAVE_WAIT_MS = 500;
/** Release 0.1.0 takes this lock for each write, so a migration waits for the one that is under way. */
const MIGRATION_LOCK = "select pg_advisory_xact_lock(hashtext('agent-reach'), hashtext(current_schema()))";
/** A standby refuses this, so no read is answered by one, wherever an address or a pooler has come to point. */
const ON_PRIMARY = "set transaction read write";
// A pooler refuses settings at the start of a connection, and does not keep them between transactions.
const SEARCH_SETTINGS = `set local statement_timeout = ${SEARCH_TIMEOUT_MS}; set local jit = off`;

export function createPostgresDriver(url: string, log?: Logger): Driver {
  const replica = randomUUID();
  const connections = new Connections(url);
  const failover = new FailoverWatch(connections, replica, log);
  const channel = createChannel(url, replica, log);
  let heartbeatAt = 0;

  async function commit(group: Write[], time: WriteTime): Promise<(Written | undefined)[]> {
    const heartbeat = performance.now() >= heartbeatAt || failover.timeline === undefined;
    if (heartbeat) heartbeatAt = performance.now() + HEARTBEAT_MS;
    const { text, split } = groupQuery(group, time, failover.timeline, heartbeat ? replica : undefined);
    try {
      const results = await connections.send(text, "write");
      failover.noteCommit(results.at(-1)?.rows[0]);
      return split(results);
    } catch (error) {
      const code = codeOf(error);
      if (code === RAISED.newTimeline) await failover.settle();
      if (code === RAISED.newTimeline || code === DEADLOCK) return group.map(() => undefined);
      if (code !== RAISED.conditionFailed) throw error;
      // The same agent's later conditions would probably fail too, each at the cost of a round trip for the whole group.
      const place = Number((error as DriverError).message);
      const { tenant, agent } = group[place] as Write;
      const rest = group.filter(
        (write, at) => at < place || !write.condition || write.tenant !== tenant || write.agent !== agent,
      );
      const written = rest.length > 0 ? await commit(rest, time) : [];
      return group.map((write) => written[rest.indexOf(write)]);
    }
  }

  async function migrate(condition: Sql, statements: Sql[]): Promise<void> {
    const done = `raise 'done' using errcode = '${RAISED.conditionFailed}'`;
    const text = [
      "set transaction isolation level read committed; set local statement_timeout = 0; set local jit = off",
      MIGRATION_LOCK,
      `do ${literal(`begin if not (${render(condition)}) then ${done}; end if; end`)}`,
      ...statements.map(render),
    ].join(";\n");
    await connections.send(text, "migration").catch((error) => {
      if (codeOf(error) === DEADLOCK) return migrate(condition, statements);
      if (codeOf(error) !== RAISED.conditionFailed) throw error;
    });
  }

  async function read(statements: Sql[], kind: "lookup" | "search"): Promise<unknown[][]> {
    const text = [ON_PRIMARY, ...(kind === "search" ? [SEARCH_SETTINGS] : []), ...statements.map(render)].join(";\n");
    return (await connections.send(text, kind)).slice(-statements.length).map(({ rows }) => rows);
  }

  return {
    dialect: "postgres",
    commit,
    read,
    async settledSeq() {
      const [[{ seq }]] = (await read([raw(`select settled_seq_${SUFFIX}() as seq`)], "lookup")) as [[{ seq: number }]];
      return seq;
    },
    migrate,
    prepare: () => migrate(sql`to_regproc(${`begin_write_${SUFFIX}`}) is null`, [raw(PROCEDURES)]),
    isSafeFromFailover: () => failover.isSafe,
    broadcast: channel.broadcast,
    listen: channel.listen,
    async close() {
      await Promise.all([channel.close(), Promise.race([failover.leave(), pause(LEAVE_WAIT_MS)])]);
      await connections.close();
    },
  };
}
