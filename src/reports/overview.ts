import type { Budgets } from "../access/budgets.js";
import { isVisible } from "../access/consent.js";
import type { Principal } from "../access/principal.js";
import { fromNanos, toNanos } from "../base/money.js";
import type { Health } from "../calls/delivery/health.js";
import { type Catalogue, maySee } from "../registry/catalogue.js";
import { visiblePending } from "../registry/review.js";
import type { Router } from "../routing/types.js";
import {
  type BudgetUse,
  NO_LATENCY,
  nanosOf,
  type ReportStore,
  type Scope,
  type TrafficRow,
} from "../stores/ledger/ledger.js";
import type { FailingCapabilities } from "./failing.js";
import { successRate } from "./success-rate.js";

const MAX_COUNT = 1000;
const NAMED_SUBJECTS = 5;

export interface TrafficPoint {
  start: number;
  calls: number;
  successes: number;
  failures: number;
  cancelled: number;
  unknown: number;
  successRate?: number;
  p50Ms: number;
  p95Ms: number;
  p99Ms: number;
  cost: string;
  queued: number;
}

export interface Overview {
  stepMs: number;
  points: TrafficPoint[];
  total: TrafficPoint;
  queuedNow: number;
  capabilities: number;
  capabilitiesOnline: number;
  attention: { kind: string; count: number; subjects: string[]; moreSubjects: number }[];
  matcher: string;
}

export interface OverviewParts {
  ledger: ReportStore;
  catalogue: Catalogue;
  router: Router;
  health: Health;
  failing: FailingCapabilities;
  budgets: Budgets;
}

export function scopeOf({ tenant, agent, admin }: Principal): Scope {
  return { tenant, caller: admin ? "" : agent };
}

export async function getOverview(parts: OverviewParts, principal: Principal, hours: number): Promise<Overview> {
  const { catalogue, health, ledger } = parts;
  const scope = scopeOf(principal);
  const [{ stepMs, first, last, rows, depths }, open, budgets, isFailing] = await Promise.all([
    ledger.readTraffic({ ...scope, hours }),
    ledger.countOpenMatters(scope),
    parts.budgets.list(principal),
    parts.failing.testFor(principal.tenant),
  ]);
  const byStep = Array.from({ length: last - first + 1 }, (): TrafficRow[] => []);
  for (const row of rows) byStep[row.step - first]?.push(row);
  const depthOf = new Map(depths.map(({ step, queued }) => [step - first, queued]));

  const visible = catalogue.list(principal.tenant).filter((capability) => maySee(principal, capability));
  const online = new Set(visible.flatMap((one) => (health.usable(catalogue.targets(one)).length > 0 ? one.name : [])));
  const failing = visible.filter(isFailing).map(({ name }) => name);
  const { matcher, available } = parts.router.status();
  const matters = {
    unknown_calls: open.unknownCalls,
    stuck_queue: open.queues.flatMap(({ capability }) => (online.has(capability) ? [] : capability)),
    failing_capabilities: failing,
    open_breakers: visible.flatMap((one) =>
      catalogue.targets(one).some((target) => health.isFailing(target)) ? one.name : [],
    ),
    failed_webhooks: open.failedWebhooks,
    pending_approvals: open.pendingApprovals.flatMap((waiting) =>
      isVisible(principal, waiting) ? Array<string>(waiting.requests).fill(waiting.capability) : [],
    ),
    held_capabilities: visible.flatMap((one) =>
      visiblePending(principal, one).some(({ rejected }) => !rejected) ? one.name : [],
    ),
    budgets_low: budgets.filter(isLow).map(({ budget }) => budget.agent || principal.tenant),
    index_unavailable: available ? [] : [matcher],
  };
  return {
    stepMs,
    points: byStep.map((ofStep, index) => summarize((first + index) * stepMs, ofStep, depthOf.get(index) ?? 0)),
    total: summarize(first * stepMs, byStep.flat(), Math.max(0, ...depthOf.values())),
    queuedNow: open.queues.reduce((sum, { queued }) => sum + queued, 0),
    capabilities: visible.length,
    capabilitiesOnline: online.size - failing.filter((name) => online.has(name)).length,
    attention: Object.entries(matters).flatMap(([kind, all]) => {
      if (all.length === 0) return [];
      const subjects = [...new Set(all)];
      const moreSubjects = subjects.splice(NAMED_SUBJECTS).length;
      return { kind, count: Math.min(MAX_COUNT, all.length), subjects, moreSubjects };
    }),
    matcher,
  };
}

function isLow({ budget: { calls, cost }, usedCalls, usedCost }: BudgetUse): boolean {
  return (
    (calls !== undefined && usedCalls >= 0.9 * calls) ||
    (cost !== undefined && toNanos(usedCost) * 10n >= toNanos(cost) * 9n)
  );
}

function summarize(start: number, rows: TrafficRow[], queued: number): TrafficPoint {
  const byStatus = { success: 0, failed: 0, cancelled: 0, unknown: 0, queued: 0, running: 0 };
  const byBucket: number[] = [];
  let [calls, timed, nanos] = [0, 0, 0n];
  for (const row of rows) {
    calls += row.calls;
    byStatus[row.status] += row.calls;
    if (row.cost !== "0 0") nanos += nanosOf(row.cost);
    if (row.bucket === NO_LATENCY) continue;
    timed += row.calls;
    byBucket[row.bucket] = (byBucket[row.bucket] ?? 0) + row.calls;
  }
  function percentile(percent: number): number {
    let left = Math.ceil((timed * percent) / 100);
    const bucket = byBucket.findIndex((count = 0) => {
      left -= count;
      return left <= 0;
    });
    return timed === 0 ? 0 : Math.round(100 * 2 ** (bucket / 4)) / 100;
  }
  const { success: successes, failed: failures, cancelled, unknown } = byStatus;
  const latency = { p50Ms: percentile(50), p95Ms: percentile(95), p99Ms: percentile(99) };
  const counts = { calls, successes, failures, cancelled, unknown };
  return { start, ...counts, successRate: successRate(counts), ...latency, cost: fromNanos(nanos), queued };
}
