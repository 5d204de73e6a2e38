import { approvalRulesFor } from "../../access/approval-rules.js";
import { rulesFor } from "../../access/argument-rules.js";
import { describeBudget } from "../../access/budgets.js";
import { denial, judgeCall, type Principal, requireAdmin } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import type { Catalogue } from "../../registry/catalogue.js";
import { visibleCapability } from "../../registry/manage.js";

export interface AccessVerdict {
  agent: string;
  allowed: boolean;
  explanation: string;
  conditions: string[];
}

/** Explains an agent's right to a capability; `*` asks about every agent of the tenant. */
export function checkAccess(
  { catalogue, rights }: { catalogue: Catalogue; rights: Rights },
  asker: Principal,
  name: string,
  agent: string,
): AccessVerdict[] {
  const { tenant } = asker;
  const self = !agent || agent === asker.agent;
  if (!self) requireAdmin(asker, "ask about another agent's rights");
  const { record, offers } = catalogue.get(tenant, name) ?? visibleCapability(catalogue, asker, name);

  function explain(principals: Principal[]): AccessVerdict {
    const judged = principals.map((principal) => ({
      principal,
      verdict: judgeCall(principal, name, record.spec.access),
    }));
    const { principal, verdict } = judged.find((one) => one.verdict.allowed) ?? (judged[0] as (typeof judged)[0]);
    const { agent } = principal;
    if (!verdict.allowed)
      return {
        agent,
        allowed: false,
        explanation: denial(principal, `call ${name}`, verdict.missing).message,
        conditions: [],
      };
    if (record.disabled)
      return {
        agent,
        allowed: false,
        explanation: `${name} is disabled; \`reach enable ${name}\` undoes that.`,
        conditions: [],
      };
    const conditions = [
      ...rulesFor(rights.policy(tenant), name).map((rule) => `rule: ${rule.require}`),
      ...([...offers.values()].some(({ spec }) => spec.requiresTicket) ? ["a consent ticket"] : []),
      ...approvalRulesFor(rights.policy(tenant), record.spec).map(({ when }) =>
        when ? `an approval when: ${when}` : "an approval",
      ),
      ...[...rights.budgets(tenant, agent), ...rights.budgets(tenant, "")].map(describeBudget),
    ];
    return { agent, allowed: true, explanation: `${agent} may call ${name}, by ${verdict.basis}.`, conditions };
  }

  if (self) return [explain([asker])];
  return (agent === "*" ? rights.agents(tenant) : [agent]).map((one) => explain(rights.principalsOf(tenant, one)));
}
