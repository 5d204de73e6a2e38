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

export class Budgets {
  constructor(
    private readonly directory: Directory,
    private readonly ledger: AccessStore,
    private readonly rights: Rights,
    private readonly audit: Audit,
  ) {}

  /** A budget with neither limit is removed. */
  async set(principal: Principal, budget: OwnedBudget): Promise<void> {
    requireAdmin(principal, "set budgets");
    if (budget.agent) checkName("The agent", budget.agent);
    const key = ACCESS_KEY.budget(principal.tenant, budget.agent, budget.per);
    const removed = budget.calls === undefined && budget.cost === undefined;
    if (removed) await this.directory.catchUp();
    if (removed && !this.directory.get(key)) {
      const inPolicy = this.rights.budgets(principal.tenant, budget.agent).some(({ per }) => per === budget.per);
      const whose = budget.agent || "The tenant";
      throw new Refusal(
        "not_found",
        inPolicy
          ? `${whose}'s budget per ${budget.per} is in the policy; remove it there, and apply that.`
          : `${whose} has no budget per ${budget.per}.`,
      );
    }
    await this.directory.write(removed ? { delete: [key] } : { put: [{ key, value: JSON.stringify(budget) }] });
    await this.audit(principal, {
      action: removed ? "budget.remove" : "budget.set",
      subject: budget.agent || principal.tenant,
      basis: removed ? `per ${budget.per}` : describeBudget(budget),
    });
  }

  list({ tenant, agent, admin }: Principal): Promise<BudgetUse[]> {
    const budgets = admin ? this.rights.allBudgets(tenant) : this.rights.budgets(tenant, agent);
    return this.ledger.readBudgetUse({ tenant, budgets });
  }
}
