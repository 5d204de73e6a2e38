import { z } from "zod";
import { AGENT_NAME } from "../declarations/names.js";

const text = z.string().min(1);

const issuer = z.strictObject({
  issuer: z.url({ protocol: /^https?$/ }).describe("The `iss` of its tokens, and where discovery starts."),
  audience: text.describe("The `aud` that a token must have."),
  jwks_url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("Where its keys are, if not found by discovery."),
  token_file: text.optional().describe("A bearer token for reading the keys, as Kubernetes asks for."),
  tenant: text.regex(AGENT_NAME).default("default").describe("The tenant of its agents."),
  tenant_claim: text.optional().describe("A claim that names the tenant instead. Dots reach into nested claims."),
  agent_claim: text.default("sub").describe("The claim that names the agent."),
  agent_prefix: z
    .string()
    .default("")
    .describe("Put before that name, to keep this issuer's agents apart from others."),
  roles_claim: text.optional().describe("A claim that lists groups or roles."),
  roles: z
    .record(z.string(), z.array(text))
    .default({})
    .describe("From a value of `roles_claim` to the roles that it gives. Other values give none."),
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
  oidc: z.array(issuer).default([]).describe("Issuers whose JWTs are taken as tokens."),
});

export type AccessSettings = z.infer<typeof accessSettings>;
export type IssuerSettings = z.infer<typeof issuer>;
