import type { Principal } from "../access/principal.js";
import { fromNanos } from "../base/money.js";
import { type Catalogue, maySee } from "../registry/catalogue.js";
import {
  DETAILED_CAPABILITIES,
  mostFailing,
  nanosOf,
  type ReportStore,
  type UsageRow,
} from "../stores/ledger/ledger.js";
import { scopeOf } from "./overview.js";

/** Its cost is a decimal. */
export type Usage = UsageRow;

export interface UsageReport {
  since: number;
  total: Usage;
  agents: Usage[];
  capabilities: Usage[];
  pairs: Usage[];
  failing: { usage: Usage; callers: Usage[] }[];
  unused: string[];
}

const toUsage = (row: UsageRow): Usage => ({ ...row, cost: fromNanos(nanosOf(row.cost)) });

export interface UsageParts {
  ledger: ReportStore;
  catalogue: Catalogue;
}

export async function getUsage(
  { catalogue, ledger }: UsageParts,
  principal: Principal,
  days: number,
): Promise<UsageReport> {
  const { since, agents, capabilities, pairs } = await ledger.readUsage({ ...scopeOf(principal), days });
  const sum = (field: "calls" | "failures" | "timeouts"): number =>
    agents.reduce((total, row) => total + row[field], 0);
  const cost = fromNanos(agents.reduce((total, row) => total + nanosOf(row.cost), 0n));
  const used = new Set(capabilities.map(({ capability }) => capability));
  const busiest = new Set([...used].slice(0, DETAILED_CAPABILITIES));
  return {
    since,
    total: {
      agent: "",
      capability: "",
      calls: sum("calls"),
      failures: sum("failures"),
      timeouts: sum("timeouts"),
      cost,
    },
    agents: agents.map(toUsage),
    capabilities: capabilities.slice(0, 500).map(toUsage),
    pairs: pairs.filter(({ capability }) => busiest.has(capability)).map(toUsage),
    failing: mostFailing(capabilities)
      .slice(0, DETAILED_CAPABILITIES)
      .map((row) => ({
        usage: toUsage(row),
        callers: mostFailing(pairs.filter(({ capability }) => capability === row.capability)).map(toUsage),
      })),
    unused: catalogue
      .list(principal.tenant)
      .flatMap((capability) => (!used.has(capability.name) && maySee(principal, capability) ? capability.name : []))
      .sort()
      .slice(0, 5000),
  };
}
