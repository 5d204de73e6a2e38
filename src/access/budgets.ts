import { Refusal } from "../base/errors.js";
import type { Directory } from "../stores/directory.js";
import type { AccessStore, BudgetUse, OwnedBudget } from "../stores/ledger/ledger.js";
import type { Audit } from "./audit.js";
import { type Principal, requireAdmin } from "./principal.js";
import { ACCESS_KEY, type Rights } from "./rights.js";
import { checkName } from "./tokens.js";

export function describeBudget({ agent, calls, cost, per }: OwnedBudget): string {
  const limits = [calls !== undefined && `${calls} calls`, cost !== undefined && `a cost of ${cost}`].filter(Boolean);
  return `${agent || "the tenant"}'s budget of ${limits.join(" and ")} a ${per}`;
}

export function budgetExceeded({ budget, resetsAt }: BudgetUse): Refusal {
  const metadata = { budget: describeBudget(budget), resets_at: new Date(resetsAt).toISOString() };
  return new Refusal(
    "budget_exceeded",
    `The call would exceed ${metadata.budget}, which resets at ${metadata.resets_at}.`,
    {
      metadata,
    },
  );
}

interface BudgetChange {
  /** Drops the limit that is left out, which otherwise stays. */
  replace?: boolean;
  /** The change is refused unless these are still the limits. */
  shown?: Pick<OwnedBudget, "calls" | "cost">;
}

function changedSince({ per }: OwnedBudget, present: OwnedBudget | undefined): Refusal {
  const now = present ? `It is now ${describeBudget(present)}.` : `There is now no budget per ${per}.`;
  return new Refusal("invalid_request", `Nothing was saved, because the budget has changed since you saw it. ${now}`);
}

function nothingToRemove({ agent, per }: OwnedBudget, inPolicy: OwnedBudget | undefined): Refusal {
  const whose = agent || "The tenant";
  return new Refusal(
    "not_found",
    inPolicy
      ? `${whose}'s budget per ${per} is in the policy; remove it there, and apply that.`
      : `${whose} has no budget per ${per}.`,
  );
}

export class Budgets {
  constructor(
    private readonly directory: Directory,
    private readonly ledger: AccessStore,
    private readonly rights: Rights,
    private readonly audit: Audit,
  ) {}

  /** Gives the budget that now holds. Given neither limit, it removes the one that was set this way. */
  async set(
    principal: Principal,
    given: OwnedBudget,
    { replace, shown }: BudgetChange = {},
  ): Promise<OwnedBudget | undefined> {
    requireAdmin(principal, "set budgets");
    const { agent, per } = given;
    if (agent) checkName("The agent", agent);
    const key = ACCESS_KEY.budget(principal.tenant, agent, per);
    const removed = given.calls === undefined && given.cost === undefined;
    await this.directory.catchUp();
    for (;;) {
      const entry = this.directory.get(key);
      const present = this.rights.budgets(principal.tenant, agent).find((budget) => budget.per === per);
      if (shown && (shown.calls !== present?.calls || shown.cost !== present?.cost)) throw changedSince(given, present);
      if (removed && !entry) throw nothingToRemove(given, present);
      const kept = replace ? undefined : present;
      const budget = { agent, per, calls: given.calls ?? kept?.calls, cost: given.cost ?? kept?.cost };
      const change = removed ? { delete: [key] } : { put: [{ key, value: JSON.stringify(budget) }] };
      if (!(await this.directory.write({ expect: [{ key, revision: entry?.revision ?? 0 }], ...change }))) continue;
      await this.audit(principal, {
        action: removed ? "budget.remove" : "budget.set",
        subject: agent || principal.tenant,
        basis: removed ? `per ${per}` : describeBudget(budget),
      });
      return removed ? undefined : budget;
    }
  }

  list({ tenant, agent, admin }: Principal): Promise<BudgetUse[]> {
    const budgets = admin ? this.rights.allBudgets(tenant) : this.rights.budgets(tenant, agent);
    return this.ledger.readBudgetUse({ tenant, budgets });
  }
}
