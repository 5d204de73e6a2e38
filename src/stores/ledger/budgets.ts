import { fromNanos, toNanos } from "../../base/money.js";
import type { Budget } from "../../declarations/types.js";
import { rowsStatement, type Tx } from "./sql.js";

/** A budget of one agent or, when `agent` is empty, of the tenant. */
export interface OwnedBudget extends Budget {
  agent: string;
}

export interface BudgetUse {
  budget: OwnedBudget;
  usedCalls: number;
  usedCost: string;
  resetsAt: number;
}

interface Account {
  account: string;
  calls: number;
  cost: string;
  resetsAt: number;
}

const READ = rowsStatement<{ account: string }>(
  { account: "text" },
  `select account, calls, cost, resets_at as "resetsAt" from budget_use {and rows} where account = :account`,
);
const WRITE = rowsStatement<Account>(
  { account: "text", calls: "bigint", cost: "text", resetsAt: "bigint" },
  `insert into budget_use (account, calls, cost, resets_at) select :account, :calls, :cost, :resetsAt {from rows}
   where true on conflict (account) do update set calls = excluded.calls, cost = excluded.cost`,
);

/** The budget accounts that one transaction reads and changes. An account is one budget in one UTC period. */
export class Accounts {
  readonly #read = new Map<string, Account | undefined>();
  readonly #changed = new Set<Account>();

  constructor(private readonly tx: Tx) {}

  async use(tenant: string, budget: OwnedBudget): Promise<BudgetUse> {
    const { calls, cost, resetsAt } = await this.#current(tenant, budget);
    return { budget, usedCalls: calls, usedCost: cost, resetsAt };
  }

  /** The first budget that has no room for one more call at `cost`. */
  async exceeded(tenant: string, budgets: OwnedBudget[], cost: string): Promise<BudgetUse | undefined> {
    for (const budget of budgets) {
      const use = await this.use(tenant, budget);
      if (budget.calls !== undefined && use.usedCalls >= budget.calls) return use;
      const added = toNanos(cost);
      if (budget.cost !== undefined && added > 0n && toNanos(use.usedCost) + added > toNanos(budget.cost)) return use;
    }
    return undefined;
  }

  /** Reserves one call and its cost, and names the accounts for `adjust`. */
  async reserve(tenant: string, budgets: OwnedBudget[], cost: string): Promise<string[]> {
    const names = new Set<string>();
    for (const budget of budgets) names.add((await this.#current(tenant, budget)).account);
    await this.adjust([...names], 1, toNanos(cost));
    return [...names];
  }

  async adjust(names: string[], calls: number, nanos: bigint): Promise<void> {
    for (const name of names) {
      const account = await this.#find(name);
      if (!account) continue;
      account.calls += calls;
      account.cost = fromNanos(toNanos(account.cost) + nanos);
      this.#changed.add(account);
    }
  }

  async save(): Promise<void> {
    await this.tx.forRows(WRITE, [...this.#changed]);
  }

  async #current(tenant: string, { agent, per }: OwnedBudget): Promise<Account> {
    const now = new Date(this.tx.now);
    const name = `${tenant}/${agent}/${now.toISOString().slice(0, per === "day" ? 10 : 7)}`;
    const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()];
    const resetsAt = per === "day" ? Date.UTC(year, month, day + 1) : Date.UTC(year, month + 1);
    const account = (await this.#find(name)) ?? { account: name, calls: 0, cost: "0", resetsAt };
    this.#read.set(name, account);
    return account;
  }

  async #find(account: string): Promise<Account | undefined> {
    if (!this.#read.has(account)) {
      this.#read.set(account, (await this.tx.forRows<{ account: string }, Account>(READ, [{ account }]))[0]);
    }
    return this.#read.get(account);
  }
}

export async function readBudgetUse(tx: Tx, input: { tenant: string; budgets: OwnedBudget[] }): Promise<BudgetUse[]> {
  const accounts = new Accounts(tx);
  const uses: BudgetUse[] = [];
  for (const budget of input.budgets) uses.push(await accounts.use(input.tenant, budget));
  return uses;
}
