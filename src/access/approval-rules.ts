import { fitsWildcard } from "../adapters/wildcard.js";
import type { JsonObject } from "../base/json.js";
import { isBrowsing } from "../declarations/mcp-features.js";
import type { ApprovalRule, CapabilitySpec, Policy } from "../declarations/types.js";
import { evaluateRule } from "./argument-rules.js";
import type { Principal } from "./principal.js";

type Subject = Pick<CapabilitySpec, "name" | "effect" | "tags">;

export function approvalRulesFor({ approvals = [] }: Policy, { name, effect }: Subject): ApprovalRule[] {
  return approvals.filter(
    (rule) =>
      fitsWildcard(rule.capability ?? "*", name) &&
      // Whoever guards writes does not mean to leave the worst of them out.
      (rule.effect === undefined || rule.effect === effect || (rule.effect === "write" && effect === "destructive")),
  );
}

/** Whether the policy asks for an approval, by the params as any offer would get them. Admins are not exempt. */
export function policyAsksApproval(
  policy: Policy,
  principal: Principal,
  capability: Subject,
  fits: { params: JsonObject }[],
): boolean {
  if (!policy.approvals) return false;
  return approvalRulesFor(policy, capability).some((rule) =>
    fits.some(({ params }) => !isBrowsing(capability, params) && applies(rule, principal, params)),
  );
}

/** Only a condition that is plainly false spares a call its approval. */
function applies(rule: ApprovalRule, principal: Principal, params: JsonObject): boolean {
  return rule.when === undefined || evaluateRule(rule, principal, params) !== false;
}
