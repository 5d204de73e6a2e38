import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import type { Report } from "../path.js";
import { compileRule } from "../rules.js";
import { type AgentPolicy, EFFECTS, type Exclusion, type Policy } from "../types.js";
import {
  aliases,
  choice,
  compact,
  count,
  form,
  list,
  map,
  money,
  name,
  number,
  read,
  text,
  within,
  word,
} from "./fields.js";
import { maskForm } from "./mask-form.js";

const LONGEST_RULE = 4096;

const words = list(word).default(() => []);
const texts = list(text).default(() => []);
const grants = { scopes: words, provide: words, hosts: words, approve: words };

const budgets = list(
  form({ calls: count(0).optional(), cost: money.optional(), per: choice(["day", "month"]) }).refine(
    (budget) => budget.calls !== undefined || budget.cost !== undefined,
    "needs `calls`, `cost` or both",
  ),
).default(() => []);

const rateLimit = form({ rate: number(0, 1_000_000), burst: count(0, 10_000_000).optional() })
  .transform(({ rate, burst }) => ({ rate, burst: burst ?? Math.ceil(rate * 1.5) }))
  .refine(({ rate, burst }) => rate === 0 || burst > 0, "needs a burst of at least 1");

const agent = form({ roles: words, ...grants, rate_limit: rateLimit.optional(), budget: budgets, budgets }).transform(
  ({ rate_limit, budget, ...rest }): AgentPolicy =>
    compact({ ...rest, rateLimit: rate_limit, budgets: [...budget, ...rest.budgets] }),
);

const exclusion = form({ when_intent_has: texts, drop_tags: texts, drop_capabilities: list(name).default(() => []) })
  .refine((rule) => rule.when_intent_has.length > 0, "needs `when_intent_has`")
  .refine(
    (rule) => rule.drop_tags.length + rule.drop_capabilities.length > 0,
    "needs `drop_tags` or `drop_capabilities`",
  )
  .transform(
    (rule): Exclusion => ({
      whenIntentHas: rule.when_intent_has,
      dropTags: rule.drop_tags,
      dropCapabilities: rule.drop_capabilities,
    }),
  );

const expression = text
  .pipe(z.string().max(LONGEST_RULE, { error: `is longer than ${LONGEST_RULE} characters`, abort: true }))
  .superRefine((source, context) => {
    try {
      compileRule(source);
    } catch (error) {
      context.addIssue({
        code: "custom",
        message: `does not compile as CEL: ${messageOf(error).replace("<input>:", "at ")}`,
      });
    }
  });

const approval = form({
  capability: word.optional(),
  effect: choice(EFFECTS).optional(),
  when: expression.optional(),
}).refine(
  (rule) => (rule.capability ?? rule.effect ?? rule.when) !== undefined,
  "needs `capability`, `effect` or `when`",
);

export const policyForm = form({
  roles: map(form(grants), word).default(() => ({})),
  agents: map(agent, name).default(() => ({})),
  budget: budgets,
  budgets,
  aliases: aliases.default(() => ({})),
  masks: list(maskForm).optional(),
  exclusions: list(exclusion).default(() => []),
  rules: list(form({ capability: word, require: expression, message: text.optional() })).default(() => []),
  approvals: list(approval).optional(),
});

/** Adds one policy document to those read before it. */
export function readPolicy(value: Json, before: Policy | undefined, report: Report): Policy | undefined {
  const written = read(policyForm, value, report);
  if (!written) return before;
  const { budget, masks: addedMasks = [], approvals: addedApprovals = [], ...added } = written;
  const masks = [...(before?.masks ?? []), ...addedMasks];
  const approvals = [...(before?.approvals ?? []), ...addedApprovals];
  const optional = { ...(masks.length > 0 && { masks }), ...(approvals.length > 0 && { approvals }) };
  added.budgets.unshift(...budget);
  if (!before) return { ...added, ...optional };
  for (const section of ["roles", "agents", "aliases"] as const) {
    for (const key of Object.keys(added[section])) {
      if (Object.hasOwn(before[section], key))
        report([section, key], "is also in an earlier policy document; keep one");
    }
  }
  const merged = {
    roles: { ...before.roles, ...added.roles },
    agents: { ...before.agents, ...added.agents },
    budgets: [...before.budgets, ...added.budgets],
    aliases: { ...before.aliases, ...added.aliases },
    exclusions: [...before.exclusions, ...added.exclusions],
    rules: [...before.rules, ...added.rules],
  };
  read(aliases, merged.aliases, within(["aliases"], report));
  return { ...merged, ...optional };
}
