import type { CallAnswer, CallWrite, Lane } from "../call-writes.js";
import type { Write, WriteTime, Written } from "../driver.js";
import { rowLiteral } from "./call-rows.js";
import { literal, render } from "./literals.js";
import { SUFFIX } from "./procedures.js";

/** A write that reaches the database later than this is refused there: its sender may have given up on it. */
const MAX_DELAY_MS = 8000;
const CALL_ORDER = ["move", "accept", "claim"] as const;

/** A group of writes as the text of one query, which is one transaction. */
export interface GroupQuery {
  text: string;
  /** Hands each write its part of the query's results. */
  split(results: { rows: unknown[]; rowCount: number | null }[]): Written[];
}

const laneOf = (call: CallWrite): Lane => (call.type === "accept" ? call.call : call);
const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** `heartbeat` is the name of the replica, given now and then to show that it is alive. */
export function groupQuery(
  group: Write[],
  { now, stepped, wall }: WriteTime,
  timeline: number | undefined,
  heartbeat: string | undefined,
): GroupQuery {
  const locks = [...new Set(group.flatMap((write) => write.locks ?? []))].sort().map(literal);
  const parts = [
    "set transaction isolation level read committed",
    `select begin_write_${SUFFIX}(${[stepped, wall + MAX_DELAY_MS, timeline].map(literal)}, array[${locks}]::text[])`,
  ];
  const places = group.map(({ condition, statements = [] }, index) => {
    if (condition) parts.push(`select require_${SUFFIX}(${render(condition)}, ${index})`);
    return statements.map((statement) => parts.push(render(statement)) - 1);
  });
  const batches = CALL_ORDER.flatMap((type) => {
    const calls = group.flatMap(({ call }, index) => (call?.type === type ? { call, lane: laneOf(call), index } : []));
    if (calls.length === 0) return [];
    // The calls of one capability share its rows, and tenants' quotas are locked in order.
    calls.sort((a, b) => compare(a.lane.tenant, b.lane.tenant) || compare(a.lane.capability, b.lane.capability));
    const rows = `array[${calls.map(({ call }) => rowLiteral(call))}]::${type}_row_${SUFFIX}[]`;
    return { calls, place: parts.push(`select * from ${type}_${SUFFIX}(${now}, ${rows})`) - 1 };
  });
  parts.push(`select * from end_write_${SUFFIX}(${literal(heartbeat)})`);

  return {
    text: parts.join(";\n"),
    split(results) {
      const written = places.map(
        (own): Written => ({
          at: now,
          results: own.map((place) => ({ rows: results[place]?.rows ?? [], count: results[place]?.rowCount ?? 0 })),
        }),
      );
      for (const { calls, place } of batches) {
        for (const [at, { index }] of calls.entries())
          (written[index] as Written).call = results[place]?.rows[at] as CallAnswer;
      }
      return written;
    },
  };
}
