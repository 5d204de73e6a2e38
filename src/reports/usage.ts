import type { Principal } from "../access/principal.js";
import { fromNanos } from "../base/money.js";
import { type Catalogue, maySee } from "../registry/catalogue.js";
import {
  DETAILED,
  mostFailing,
  nanosOf,
  type RankBy,
  type ReportStore,
  type UsageRow,
} from "../stores/ledger/ledger.js";
import { scopeOf } from "./overview.js";
import { successRate } from "./success-rate.js";

const MAX_CAPABILITIES = 500;
const MAX_UNUSED = 5000;

/** Its cost is a decimal. */
export type Usage = UsageRow & { successRate?: number };

export interface UsageReport {
  since: number;
  total: Usage;
  agents: Usage[];
  capabilities: Usage[];
  pairs: Usage[];
  failing: { usage: Usage; callers: Usage[] }[];
  unused: string[];
  totalCapabilities: number;
  totalFailing: number;
  totalUnused: number;
}

function toUsage(row: UsageRow): Usage {
  const successes = row.calls - row.failures - row.cancelled;
  return { ...row, cost: fromNanos(nanosOf(row.cost)), successRate: successRate({ ...row, successes }) };
}

export interface UsageParts {
  ledger: ReportStore;
  catalogue: Catalogue;
}

export async function getUsage(
  { catalogue, ledger }: UsageParts,
  principal: Principal,
  asked: { days: number; rankBy: RankBy },
): Promise<UsageReport> {
  const { since, agents, capabilities, pairs } = await ledger.readUsage({ ...scopeOf(principal), ...asked });
  const sum = (field: "calls" | "failures" | "timeouts" | "cancelled"): number =>
    agents.reduce((total, row) => total + row[field], 0);
  const used = new Set(capabilities.map(({ capability }) => capability));
  const first = new Set([...used].slice(0, DETAILED.first));
  const failing = mostFailing(capabilities);
  const unused = catalogue
    .list(principal.tenant)
    .flatMap((capability) => (!used.has(capability.name) && maySee(principal, capability) ? capability.name : []));
  return {
    since,
    total: toUsage({
      agent: "",
      capability: "",
      calls: sum("calls"),
      failures: sum("failures"),
      timeouts: sum("timeouts"),
      cancelled: sum("cancelled"),
      cost: `0 ${agents.reduce((total, row) => total + nanosOf(row.cost), 0n)}`,
    }),
    agents: agents.map(toUsage),
    capabilities: capabilities.slice(0, MAX_CAPABILITIES).map(toUsage),
    pairs: pairs.filter(({ capability }) => first.has(capability)).map(toUsage),
    failing: failing.slice(0, DETAILED.failing).map((row) => ({
      usage: toUsage(row),
      callers: mostFailing(pairs.filter(({ capability }) => capability === row.capability)).map(toUsage),
    })),
    unused: unused.sort().slice(0, MAX_UNUSED),
    totalCapabilities: capabilities.length,
    totalFailing: failing.length,
    totalUnused: unused.length,
  };
}
