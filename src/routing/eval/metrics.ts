import type { Effect } from "../../declarations/types.js";
import type { Decision, Routing } from "../types.js";

export interface QueryOutcome {
  intent: string;
  expect: string[];
  routing: Pick<Routing, "decision" | "candidates">;
  elapsedMs: number;
}

/** Shares run from 0 to 1, and are null where there is nothing to count. */
export interface EvalMetrics {
  queries: number;
  out_of_scope: number;
  top_1: number | null;
  top_5: number | null;
  /** Of the queries that would run, out-of-scope ones included, those that go to a right capability. */
  precision: number | null;
  /** Of the in-scope queries, those that would run. */
  coverage: number | null;
  /** Of the out-of-scope queries, those that would not run. */
  refused: number | null;
  /** The mean gap between the best candidate's confidence and how often it is right. */
  calibration_error: number;
  calibration: { from: number; to: number; queries: number; confidence: number; right: number }[];
  latency_ms: { median: number; p95: number };
  confused: { expected: string | null; chosen: string; queries: number; ran: number; example: string }[];
  /** Each query that would run a wrong capability, then each in-scope one that would not run. */
  misses: { intent: string; expect: string[]; decision: Decision; best: string | null; confidence: number }[];
}

/** Queries count by the effect of the first capability that they expect, and runs by that of the one that would run. */
export interface EffectMetrics extends Pick<EvalMetrics, "queries" | "top_1" | "precision" | "coverage"> {
  runs: number;
  wrong_runs: number;
}

export interface ByEffect {
  reads: EffectMetrics;
  /** Destructive capabilities are among them. */
  writes: EffectMetrics;
  wrong_writes: number;
}

const BINS = 10;

const confidenceOf = ({ routing }: QueryOutcome): number => routing.candidates[0]?.confidence ?? 0;
const runs = ({ routing }: QueryOutcome): boolean => routing.decision === "matched";
const rightWithin =
  (count: number) =>
  ({ routing, expect }: QueryOutcome): boolean =>
    routing.candidates.slice(0, count).some(({ capability }) => expect.includes(capability));
const isRight = rightWithin(1);

function share(outcomes: QueryOutcome[], test: (outcome: QueryOutcome) => boolean): number | null {
  return outcomes.length === 0 ? null : outcomes.filter(test).length / outcomes.length;
}

export function measure(outcomes: QueryOutcome[]): EvalMetrics {
  const inScope = outcomes.filter(({ expect }) => expect.length > 0);
  const outOfScope = outcomes.filter(({ expect }) => expect.length === 0);
  const calibration = Array.from({ length: BINS }, (_, bin) => {
    const members = outcomes.filter((outcome) => Math.floor(confidenceOf(outcome) * BINS) === bin);
    const confidence = members.reduce((sum, outcome) => sum + confidenceOf(outcome), 0) / members.length;
    const right = share(members, isRight) ?? 0;
    return { from: bin / BINS, to: (bin + 1) / BINS, queries: members.length, confidence, right };
  }).filter(({ queries }) => queries > 0);
  const gaps = calibration.reduce((sum, bin) => sum + bin.queries * Math.abs(bin.confidence - bin.right), 0);
  const times = outcomes.map(({ elapsedMs }) => elapsedMs).sort((a, b) => a - b);
  const quantile = (point: number): number => times[Math.floor(point * times.length)] ?? 0;
  return {
    queries: outcomes.length,
    out_of_scope: outOfScope.length,
    top_1: share(inScope, isRight),
    top_5: share(inScope, rightWithin(5)),
    precision: share(outcomes.filter(runs), isRight),
    coverage: share(inScope, runs),
    refused: share(outOfScope, (outcome) => !runs(outcome)),
    calibration_error: gaps / outcomes.length,
    calibration,
    latency_ms: { median: quantile(0.5), p95: quantile(0.95) },
    confused: confusions(outcomes),
    misses: [
      ...outcomes.filter((outcome) => runs(outcome) && !isRight(outcome)),
      ...inScope.filter((outcome) => !runs(outcome)),
    ].map((outcome) => ({
      intent: outcome.intent,
      expect: outcome.expect,
      decision: outcome.routing.decision,
      best: outcome.routing.candidates[0]?.capability ?? null,
      confidence: confidenceOf(outcome),
    })),
  };
}

export function measureByEffect(outcomes: QueryOutcome[], effects: ReadonlyMap<string, Effect>): ByEffect {
  const part = (ofReads: boolean): EffectMetrics => {
    const belongs = (name: string | undefined): boolean =>
      name !== undefined && (effects.get(name) === "read") === ofReads;
    const meant = outcomes.filter(({ expect }) => belongs(expect[0]));
    const ran = outcomes.filter((outcome) => runs(outcome) && belongs(outcome.routing.candidates[0]?.capability));
    return {
      queries: meant.length,
      top_1: share(meant, isRight),
      precision: share(ran, isRight),
      coverage: share(meant, runs),
      runs: ran.length,
      wrong_runs: ran.filter((outcome) => !isRight(outcome)).length,
    };
  };
  const writes = part(false);
  return { reads: part(true), writes, wrong_writes: writes.wrong_runs };
}

function confusions(outcomes: QueryOutcome[]): EvalMetrics["confused"] {
  const pairs = new Map<string, EvalMetrics["confused"][number]>();
  for (const outcome of outcomes) {
    const expected = outcome.expect[0] ?? null;
    const chosen = outcome.routing.candidates[0]?.capability;
    if (chosen === undefined || isRight(outcome) || (expected === null && !runs(outcome))) continue;
    const key = JSON.stringify([expected, chosen]);
    const pair = pairs.get(key) ?? { expected, chosen, queries: 0, ran: 0, example: outcome.intent };
    pairs.set(key, { ...pair, queries: pair.queries + 1, ran: pair.ran + Number(runs(outcome)) });
  }
  return [...pairs.values()].sort((a, b) => b.ran - a.ran || b.queries - a.queries).slice(0, 10);
}

/** The highest `no_match_threshold` that turns away at most 2% of the queries whose capability is a candidate. */
export function fitNoMatchThreshold(outcomes: QueryOutcome[]): number {
  const chances = outcomes
    .filter(rightWithin(5))
    .map(({ routing }) => routing.candidates.reduce((sum, { confidence }) => sum + confidence, 0))
    .sort((a, b) => a - b);
  return Math.floor(100 * Math.min(0.5, chances[Math.floor(0.02 * chances.length)] ?? 0)) / 100;
}
