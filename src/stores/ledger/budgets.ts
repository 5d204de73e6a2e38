import type { Account, OwnedBudget } from "./call-writes.js";
import type { Database } from "./database.js";
import { listOf, sql } from "./sql.js";

export interface BudgetUse {
  budget: OwnedBudget;
  usedCalls: number;
  usedCost: string;
  resetsAt: number;
}

export function accountOf(tenant: string, { agent, per, calls, cost }: OwnedBudget, at: number): Account {
  const now = new Date(at);
  const account = `${tenant}/${agent}/${now.toISOString().slice(0, per === "day" ? 10 : 7)}`;
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()];
  return { account, calls, cost, resets: per === "day" ? Date.UTC(year, month, day + 1) : Date.UTC(year, month + 1) };
}

export async function readBudgetUse(
  db: Database,
  { tenant, budgets }: { tenant: string; budgets: OwnedBudget[] },
): Promise<BudgetUse[]> {
  const accounts = budgets.map((budget) => ({ budget, ...accountOf(tenant, budget, db.now()) }));
  const names = accounts.map(({ account }) => account);
  const rows = await db.lookUp<{ account: string; calls: number; cost: string }>(
    sql`select account, calls, cost from budget_use where account in ${listOf(db.dialect, names)}`,
  );
  const used = new Map(rows.map((row) => [row.account, row]));
  return accounts.map(({ budget, account, resets }) => {
    const { calls = 0, cost = "0" } = used.get(account) ?? {};
    return { budget, usedCalls: calls, usedCost: cost, resetsAt: resets };
  });
}
