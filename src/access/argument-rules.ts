import { fitsWildcard } from "../adapters/wildcard.js";
import { Refusal } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import { compileRule } from "../declarations/rules.js";
import type { ArgumentRule, Policy } from "../declarations/types.js";
import type { Principal } from "./principal.js";

const compiled = new WeakMap<ArgumentRule, ReturnType<typeof compileRule>>();

export function rulesFor(policy: Policy, capability: string): ArgumentRule[] {
  return policy.rules.filter((rule) => fitsWildcard(rule.capability, capability));
}

/** Throws `permission_denied` unless every rule holds for the params as they would be delivered. Admins are not exempt. */
export function checkArgumentRules(policy: Policy, principal: Principal, capability: string, params: JsonObject): void {
  if (policy.rules.length === 0) return;
  const { agent, tenant, roles, scopes } = principal;
  for (const rule of rulesFor(policy, capability)) {
    let why = rule.message ?? `The call breaks the rule: ${rule.require}`;
    try {
      const holds = compiled.get(rule) ?? compileRule(rule.require);
      compiled.set(rule, holds);
      if (holds({ params, caller: { agent, tenant, roles, scopes } })) continue;
    } catch {
      // The evaluator's own message may quote a param's value.
      why = `The rule \`${rule.require}\` cannot be worked out for these params, so it denies the call.`;
    }
    throw new Refusal("permission_denied", why, { metadata: { capability, missing: `rule ${rule.require}` } });
  }
}
