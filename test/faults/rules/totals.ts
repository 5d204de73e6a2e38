import { isDeepStrictEqual } from "node:util";
import { entriesOf, groupBy, type History, millionths, type Of } from "../history.js";
import type { Violation } from "./rules.js";

export const DAY_MS = 86_400_000;

type Final = Of<"final">;

const costOf = (calls: Final[]): number => calls.reduce((sum, { cost }) => sum + millionths(cost), 0);
const count = (calls: Final[], ...statuses: string[]): number =>
  calls.filter(({ status }) => statuses.includes(status)).length;

/** The rules for what Reach adds up: budgets, reports and the audit. */
export function checkTotals(history: History): Violation[] {
  const finals = entriesOf(history, "final");
  return [...checkBudgets(history, finals), ...checkReports(history, finals), ...checkAudit(history, finals)];
}

/** The budgets are daily, and a run may pass midnight. Every offer has a cost, so a call with none was given back. */
function checkBudgets(history: History, finals: Final[]): Violation[] {
  const charged = finals.filter(({ cost }) => millionths(cost) > 0);
  const byAgent = groupBy(charged, ({ caller }) => caller).set("", charged);
  const violations: Violation[] = [];
  for (const { agent, calls = Number.POSITIVE_INFINITY, cost, usedCalls, usedCost, day } of entriesOf(
    history,
    "budget",
  )) {
    const id = agent || "the tenant";
    const days = groupBy(byAgent.get(agent) ?? [], ({ acceptedAt }) => String(Math.floor(acceptedAt / DAY_MS)));
    const today = days.get(String(day)) ?? [];
    if (usedCalls !== today.length || millionths(usedCost) !== costOf(today))
      violations.push({ rule: "budgetUse", id });
    if ([...days.values()].some((spent) => spent.length > calls || (cost !== "" && costOf(spent) > millionths(cost))))
      violations.push({ rule: "budgetLimit", id });
  }
  return violations;
}

function checkReports(history: History, finals: Final[]): Violation[] {
  const violations: Violation[] = [];
  const nameOf = (agent: string, capability: string): string => `${agent || "*"} calling ${capability || "*"}`;
  const owed = new Map([
    ...groupBy(finals, () => nameOf("", "")),
    ...groupBy(finals, ({ caller }) => nameOf(caller, "")),
    ...groupBy(finals, ({ capability }) => nameOf("", capability)),
    ...groupBy(finals, ({ caller, capability }) => nameOf(caller, capability)),
  ]);
  const rows = groupBy(entriesOf(history, "usage"), ({ agent, capability }) => nameOf(agent, capability));
  for (const id of new Set([...owed.keys(), ...rows.keys()])) {
    const calls = owed.get(id) ?? [];
    const timeouts = calls.filter(({ reason }) => reason === "timeout").length;
    const right = [{ calls: calls.length, failures: count(calls, "failed", "unknown"), timeouts }, costOf(calls)];
    const given = rows.get(id)?.map(({ counts, cost }) => [counts, millionths(cost)]);
    if (!isDeepStrictEqual(given, [right])) violations.push({ rule: "reports", id });
  }
  const right = {
    calls: finals.length,
    successes: count(finals, "success"),
    failures: count(finals, "failed"),
    cancelled: count(finals, "cancelled"),
    unknown: count(finals, "unknown"),
    queued: count(finals, "queued"),
  };
  for (const { hours, counts, cost } of entriesOf(history, "overview")) {
    if (!isDeepStrictEqual([counts, millionths(cost)], [right, costOf(finals)]))
      violations.push({ rule: "reports", id: `the overview of ${hours} h` });
  }
  return violations;
}

function checkAudit(history: History, finals: Final[]): Violation[] {
  const surplus = new Map<string, number>();
  for (const { kind, id, caller, capability } of [...finals, ...entriesOf(history, "audited")]) {
    const key = `${id} ${caller} ${capability}`;
    surplus.set(key, (surplus.get(key) ?? 0) + (kind === "audited" ? 1 : -1));
  }
  return [...surplus].flatMap(([key, rows]) => (rows === 0 ? [] : { rule: "audit", id: key.split(" ")[0] as string }));
}
