import type { Budgets } from "../access/budgets.js";
import type { Principal } from "../access/principal.js";
import { fromNanos, toNanos } from "../base/money.js";
import type { Health } from "../calls/delivery/health.js";
import { type Catalogue, maySee } from "../registry/catalogue.js";
import { visiblePending } from "../registry/review.js";
import type { Router } from "../routing/types.js";
import { type BudgetUse, nanosOf, type ReportStore, type Scope, type TrafficRow } from "../stores/ledger/ledger.js";

export interface TrafficPoint {
  start: number;
  calls: number;
  successes: number;
  failures: number;
  cancelled: number;
  unknown: number;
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
  attention: { kind: string; count: number; subjects: string[] }[];
  matcher: string;
}

export interface OverviewParts {
  ledger: ReportStore;
  catalogue: Catalogue;
  router: Router;
  health: Health;
  budgets: Budgets;
}

export function scopeOf({ tenant, agent, admin }: Principal): Scope {
  return { tenant, caller: admin ? "" : agent };
}

export async function getOverview(parts: OverviewParts, principal: Principal, hours: number): Promise<Overview> {
  const { catalogue, health, ledger } = parts;
  const scope = scopeOf(principal);
  const [{ stepMs, first, last, rows, depths }, open, budgets] = await Promise.all([
    ledger.readTraffic({ ...scope, hours }),
    ledger.countOpenMatters(scope),
    parts.budgets.list(principal),
  ]);
  const byStep = Array.from({ length: last - first + 1 }, (): TrafficRow[] => []);
  for (const row of rows) byStep[row.step - first]?.push(row);
  const depthOf = new Map(depths.map(({ step, queued }) => [step - first, queued]));

  const visible = catalogue.list(principal.tenant).filter((capability) => maySee(principal, capability));
  const online = new Set(visible.flatMap((one) => (health.usable(catalogue.targets(one)).length > 0 ? one.name : [])));
  const { matcher, available } = parts.router.status();
  const matters = {
    unknown_calls: open.unknownCalls,
    stuck_queue: open.queues.flatMap(({ capability }) => (online.has(capability) ? [] : capability)),
    open_breakers: visible.flatMap((one) =>
      catalogue.targets(one).some((target) => health.isFailing(target)) ? one.name : [],
    ),
    failed_webhooks: open.failedWebhooks,
    pending_approvals: open.pendingApprovals,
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
    capabilitiesOnline: online.size,
    attention: Object.entries(matters).flatMap(([kind, subjects]) =>
      subjects.length > 0
        ? { kind, count: Math.min(1000, subjects.length), subjects: [...new Set(subjects)].slice(0, 5) }
        : [],
    ),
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
  let [calls, nanos] = [0, 0n];
  for (const row of rows) {
    calls += row.calls;
    byStatus[row.status] += row.calls;
    byBucket[row.bucket] = (byBucket[row.bucket] ?? 0) + row.calls;
    if (row.cost !== "0 0") nanos += nanosOf(row.cost);
  }
  function percentile(percent: number): number {
    let left = Math.ceil((calls * percent) / 100);
    const bucket = byBucket.findIndex((count = 0) => {
      left -= count;
      return left <= 0;
    });
    return calls === 0 ? 0 : Math.round(100 * 2 ** (bucket / 4)) / 100;
  }
  const { success: successes, failed: failures, cancelled, unknown } = byStatus;
  const latency = { p50Ms: percentile(50), p95Ms: percentile(95), p99Ms: percentile(99) };
  return { start, calls, successes, failures, cancelled, unknown, ...latency, cost: fromNanos(nanos), queued };
}
