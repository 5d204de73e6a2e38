import { z } from "zod";
import { secretSource } from "../adapters/credential-settings.js";
import { AGENT_NAME } from "../declarations/names.js";
import { agentPrefixOf, LONGEST_PREFIX } from "./sign-in-names.js";

const text = z.string().min(1);

const issuer = z.strictObject({
  issuer: z.url({ protocol: /^https?$/ }).describe("The `iss` of its tokens, and where discovery starts."),
  audience: text.describe("The `aud` that a token must have."),
  client_id: text.optional().describe("Reach's client at the issuer. With it, people sign in there in a browser."),
  client_secret: secretSource.optional().describe("That client's secret, unless it is a public client."),
  jwks_url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("Where its keys are, if not found by discovery."),
  token_file: text.optional().describe("A bearer token for reading the keys, as Kubernetes asks for."),
  tenant: text.regex(AGENT_NAME).default("default").describe("The tenant of its agents."),
  tenant_claim: text.optional().describe("A claim that names the tenant instead. Dots reach into nested claims."),
  agent_claim: text.default("sub").describe("The claim that identifies the agent. Choose none that users can change."),
  agent_prefix: z
    .string()
    .max(LONGEST_PREFIX)
    .refine((prefix) => AGENT_NAME.test(`${prefix}a`), "must be the start of a name: letters, digits and _ . : @ + -")
    .optional()
    .describe("Put before that claim. When unset: `oidc:`, the issuer's address and `:`, which no token can have."),
  name_claim: text
    .optional()
    .describe(
      "The claim that is shown beside the agent. When unset: a verified `email`, `preferred_username` or `name`.",
    ),
  roles_claim: text.optional().describe("A claim that lists groups or roles."),
  roles: z
    .record(z.string(), z.array(text))
    .default({})
    .describe("From a value of `roles_claim` to the roles that it gives. Other values give none."),
});

const issuers = z.array(issuer).superRefine((all, context) => {
  for (const [index, one] of all.entries()) {
    const clashes = all.slice(0, index).some((other) => {
      const apart = !one.tenant_claim && !other.tenant_claim && one.tenant !== other.tenant;
      const derived = one.agent_prefix === undefined || other.agent_prefix === undefined;
      return derived && !apart && agentPrefixOf(one) === agentPrefixOf(other) && one.agent_claim !== other.agent_claim;
    });
    const message = "differs from that of an earlier entry of this issuer, so two people could get one name";
    if (clashes)
      context.addIssue({ code: "custom", path: [index, "agent_claim"], message: `${message}; set agent_prefix` });
  }
});

/** The `access:` section of the server's configuration. */
export const accessSettings = z.strictObject({
  rate_limit: z
    .number()
    .min(0)
    .default(80)
    .describe("Requests a second for each agent on each replica; 0 is no limit."),
  burst: z.number().min(1).optional().describe("How many may come at once. When unset: 1.5 times `rate_limit`."),
  max_staleness_seconds: z
    .number()
    .positive()
    .default(15)
    .describe("A replica whose mirror of the Directory is older refuses new calls, and is not ready."),
  tenant_token_bytes: z
    .int()
    .min(4096)
    .default(16 * 1024 ** 2)
    .describe("What one tenant's tokens may take of the Directory; a token with a few rights takes about 300."),
  oidc: issuers.default([]).describe("Issuers whose JWTs are taken as tokens."),
});

export type AccessSettings = z.infer<typeof accessSettings>;
export type IssuerSettings = z.infer<typeof issuer>;
