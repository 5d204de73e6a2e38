import { fitsWildcard } from "../adapters/wildcard.js";
import { Refusal } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import { compileRule } from "../declarations/rules.js";
import type { ApprovalRule, ArgumentRule, Policy } from "../declarations/types.js";
import type { Principal } from "./principal.js";

const compiled = new WeakMap<ArgumentRule | ApprovalRule, ReturnType<typeof compileRule>>();

export function rulesFor(policy: Policy, capability: string): ArgumentRule[] {
  return policy.rules.filter((rule) => fitsWildcard(rule.capability, capability));
}

/** Throws `permission_denied` unless every rule holds for the params as they would be delivered. Admins are not exempt. */
export function checkArgumentRules(policy: Policy, principal: Principal, capability: string, params: JsonObject): void {
  if (policy.rules.length === 0) return;
  for (const rule of rulesFor(policy, capability)) {
    const holds = evaluateRule(rule, principal, params);
    if (holds) continue;
    const why =
      holds === false
        ? (rule.message ?? `The call breaks the rule: ${rule.require}`)
        : `The rule \`${rule.require}\` cannot be worked out for these params, so it denies the call.`;
    throw new Refusal("permission_denied", why, { metadata: { capability, missing: `rule ${rule.require}` } });
  }
}

/** `undefined`: it cannot be worked out. The evaluator's own message is not passed on, since it may quote a value. */
export function evaluateRule(
  rule: ArgumentRule | ApprovalRule,
  { agent, tenant, roles, scopes }: Principal,
  params: JsonObject,
): boolean | undefined {
  try {
    const holds =
      compiled.get(rule) ?? ("require" in rule ? compileRule(rule.require) : compileRule(rule.when ?? "true", true));
    compiled.set(rule, holds);
    return holds({ params, caller: { agent, tenant, roles, scopes } });
  } catch {
    return undefined;
  }
}
