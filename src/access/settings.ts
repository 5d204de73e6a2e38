import { z } from "zod";
import { secretSource } from "../adapters/credential-settings.js";
import { isHostPattern } from "../adapters/host-patterns.js";
import { AGENT_NAME } from "../declarations/names.js";
import { agentPrefixOf, LONGEST_PREFIX } from "./sign-in-names.js";

const text = z.string().min(1);

const issuer = z.strictObject({
  issuer: z.url({ protocol: /^https?$/ }).describe("The `iss` of its tokens, and where discovery starts."),
  audience: text.optional().describe("With it, a JWT of this issuer that has this `aud` is taken as a token."),
  client_id: text.optional().describe("Reach's client at the issuer. With it, people sign in there in a browser."),
  client_secret: secretSource.optional().describe("That client's secret, unless it is a public client."),
  scopes: z
    .array(text)
    .optional()
    .describe(
      "What to ask it for. When unset: those that it offers of `profile`, `email`, `offline_access` and `groups`.",
    ),
  authorization_params: z
    .record(text, text)
    .default({})
    .describe(
      "Further params of the request that signs a person in. Some issuers give a refresh token only with `prompt: consent`; do not set that for Entra ID, where it stops people who may not give consent.",
    ),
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
    .describe(
      "Put before that claim. When unset: `oidc:`, the issuer's address and `:`, which no token can have. With a prefix of your own, issuers and tokens that give the same name are the same agent.",
    ),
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
    if (one.audience === undefined && one.client_id === undefined)
      context.addIssue({ code: "custom", path: [index, "audience"], message: "is needed unless client_id is set" });
    if (one.client_id && all.slice(0, index).some((other) => other.client_id && other.issuer === one.issuer))
      context.addIssue({ code: "custom", path: [index, "client_id"], message: "is set twice for this issuer" });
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

const signIn = z.strictObject({
  days: z
    .number()
    .positive()
    .max(366)
    .default(30)
    .describe("The longest that an MCP client or `reach login` stays signed in."),
  access_token_seconds: z
    .int()
    .min(1)
    .max(86_400)
    .default(3600)
    .describe("How long its access token lasts. The issuer is asked about the person before each new one."),
  refresh_repeat_seconds: z
    .int()
    .min(0)
    .max(300)
    .default(10)
    .describe("For how long a refresh that is sent again gets the same tokens. After that it ends the sign-in."),
  registration: z.boolean().default(true).describe("Whether any client may register itself."),
  client_hosts: z
    .array(text.refine(isHostPattern, "must be a host pattern, such as claude.ai"))
    .default([])
    .describe(
      "The hosts from which client ID metadata documents are read. Once one is listed, clients that have such a document no longer register, so list the host of each.",
    ),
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
  oidc: issuers.default([]).describe("Issuers at which people sign in, or whose JWTs are taken as tokens."),
  sign_in: signIn.prefault({}),
});

export type AccessSettings = z.infer<typeof accessSettings>;
export type SignInSettings = z.infer<typeof signIn>;
export type IssuerSettings = z.infer<typeof issuer>;
