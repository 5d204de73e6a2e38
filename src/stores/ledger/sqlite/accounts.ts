import { fromNanos, toNanos } from "../../../base/money.js";
import type { Account, Move } from "../call-writes.js";
import type { Connection } from "./connection.js";

function useOf(db: Connection, account: string): [calls: number, cost: string] | undefined {
  return db.row("select calls, cost from budget_use where account = ?", [account]);
}

/** Which account is the first that has no room for one more call at `cost`, or -1. */
export function findExceeded(db: Connection, accounts: Account[], cost: string): number {
  const added = toNanos(cost);
  return accounts.findIndex((limit) => {
    const [calls, spent] = useOf(db, limit.account) ?? [0, "0"];
    if (limit.calls !== undefined && calls >= limit.calls) return true;
    return limit.cost !== undefined && added > 0n && toNanos(spent) + added > toNanos(limit.cost);
  });
}

export function reserve(db: Connection, accounts: Account[], cost: string): void {
  for (const [account, resets] of new Map(accounts.map((one) => [one.account, one.resets]))) {
    const [calls, spent] = useOf(db, account) ?? [0, "0"];
    const row = [account, calls + 1, fromNanos(toNanos(spent) + toNanos(cost)), resets];
    db.run("replace into budget_use (account, calls, cost, resets_at) values (?, ?, ?, ?)", row);
  }
}

export function adjust(db: Connection, { accounts, calls, cost }: NonNullable<Move["charge"]>): void {
  const nanos = cost.startsWith("-") ? -toNanos(cost.slice(1)) : toNanos(cost);
  for (const account of JSON.parse(accounts) as string[]) {
    const use = useOf(db, account);
    if (!use) continue;
    const row = [use[0] + calls, fromNanos(toNanos(use[1]) + nanos), account];
    db.run("update budget_use set calls = ?, cost = ? where account = ?", row);
  }
}
