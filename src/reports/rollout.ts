import { type Principal, requireAdmin } from "../access/principal.js";
import type { Health } from "../calls/delivery/health.js";
import { type Capability, type Catalogue, managesCapability } from "../registry/catalogue.js";
import { visibleCapability } from "../registry/manage.js";
import { compareVersions } from "../registry/plan.js";
import type { Rollout } from "../registry/records.js";
import { mayRollOut, revisionOf } from "../registry/rollout.js";
import { isWithdrawn } from "../registry/weights.js";
import type { ReportStore, VersionOutcomes } from "../stores/ledger/ledger.js";

const DEFAULT_WINDOW_MS = 3_600_000;

/** `registry.proto` says what each field means. */
export interface VersionReport {
  version: string;
  agents: string[];
  percent?: number;
  online: boolean;
  calls: number;
  successes: number;
  p50Ms: number;
  p95Ms: number;
}

export interface RolloutReport {
  versions: VersionReport[];
  weighted: boolean;
  mayChange: boolean;
  revision: string;
  since: number;
  rollout?: Rollout;
}

export interface RolloutReportParts {
  ledger: ReportStore;
  catalogue: Catalogue;
  health: Health;
}

export async function reportRollout(
  { ledger, catalogue, health }: RolloutReportParts,
  principal: Principal,
  name: string,
  windowMs = DEFAULT_WINDOW_MS,
): Promise<RolloutReport> {
  const capability = visibleCapability(catalogue, principal, name);
  if (!managesCapability(principal, capability.record)) requireAdmin(principal, `see every caller's calls of ${name}`);
  const { since, rows } = await ledger.readVersionOutcomes({ tenant: principal.tenant, capability: name, windowMs });
  const { weights, record } = capability;
  const specs = [...capability.offers.values()].map(({ spec }) => spec);
  const up = health.usable(catalogue.targets(capability));
  const names = new Set([...specs, ...rows, ...(record.rollout ? [record.rollout] : [])].map(({ version }) => version));
  for (const [version, percent] of weights?.versions ?? []) if (percent > 0) names.add(version);
  const percents = percentsOf(capability);
  const versions = [...names].sort(compareVersions).map((version) => ({
    version,
    agents: specs.flatMap((spec) => (spec.version === version ? spec.agent : [])),
    percent: percents.get(version),
    online: up.some(({ offer }) => offer.spec.version === version),
    ...figuresOf(rows.filter((row) => row.version === version && row.status !== "cancelled")),
  }));
  const mayChange = mayRollOut(principal, capability);
  return {
    versions,
    weighted: weights !== undefined,
    mayChange,
    revision: revisionOf(capability),
    since,
    rollout: record.rollout,
  };
}

/** When every weight is 0, the versions without one serve the calls, so a lone one of them has them all. */
function percentsOf({ weights, offers }: Capability): ReadonlyMap<string, number> {
  if (!weights) return new Map();
  if ([...weights.versions.values()].some((percent) => percent > 0)) return weights.versions;
  const serving = [...offers.values()].filter((offer) => !offer.disabled && !isWithdrawn(weights, offer));
  const [version, ...others] = new Set(serving.map(({ spec }) => spec.version));
  return version === undefined || others.length > 0 ? weights.versions : new Map([...weights.versions, [version, 100]]);
}

function figuresOf(rows: VersionOutcomes["rows"]): Pick<VersionReport, "calls" | "successes" | "p50Ms" | "p95Ms"> {
  const count = (some: typeof rows): number => some.reduce((sum, { calls }) => sum + calls, 0);
  const calls = count(rows);
  const sorted = rows.toSorted((a, b) => a.elapsedMs - b.elapsedMs);
  function percentile(fraction: number): number {
    let left = Math.ceil(fraction * calls);
    for (const row of sorted) {
      left -= row.calls;
      if (left <= 0) return Math.min(row.elapsedMs, 2 ** 32 - 1);
    }
    return 0;
  }
  const successes = count(rows.filter(({ status }) => status === "success"));
  return { calls, successes, p50Ms: percentile(0.5), p95Ms: percentile(0.95) };
}
