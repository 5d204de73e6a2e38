import { z } from "zod";

const secret = z.union(
  [
    z.string().min(1),
    z.strictObject({ env: z.string().min(1).describe("The environment variable that holds the secret") }),
    z.strictObject({
      file: z.string().min(1).describe("The file that holds the secret; it is read again as it changes"),
    }),
  ],
  { error: "must be a text in quotes, {env: NAME} or {file: PATH}" },
);

export { secret as secretSource };

const binding = {
  tenant: z.string().min(1).default("default").describe("The tenant whose offers may use it"),
  agents: z.array(z.string().min(1)).min(1).describe("The agents whose offers may use it; a name may hold *"),
  url_prefixes: z
    .array(z.url({ protocol: /^(http|ws|grpc)s?$/, error: "must be a URL such as https://api.example.com/v1" }))
    .min(1)
    .describe("Where it may be sent: an origin, and optionally whole path segments"),
};

const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be a header's name, such as X-Api-Key");
const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });
const scopes = z.array(z.string().min(1));
const clientAuth = z
  .enum(["basic", "body"])
  .optional()
  .describe("Where a token request carries id and secret. When unset: as the server's metadata says");
const personal = {
  description: z.string().max(1000).optional().describe("What people are told when they connect"),
  ...binding,
};

const personalOauth = z
  .strictObject({
    type: z.literal("personal_oauth").describe("Each caller authorizes Reach at the upstream, by OAuth with a code"),
    issuer: httpUrl
      .optional()
      .describe("The authorization server. When unset: the one that the first URL prefix names"),
    client_id: z.string().min(1).optional().describe("Reach's client there. When unset, Reach registers itself"),
    client_secret: secret.optional().describe("That client's secret"),
    client_auth: clientAuth,
    authorization_url: httpUrl.optional().describe("For an issuer without metadata: its authorization endpoint"),
    token_url: httpUrl.optional().describe("For an issuer without metadata: its token endpoint"),
    scopes: scopes.optional().describe("The scopes to ask for. When unset: those that the upstream names"),
    resource: z.url().optional().describe("The resource to ask for. When unset: the one that the upstream names"),
    ...personal,
  })
  // If the upstream could choose the authorization server for a configured client, it could have that client's secret
  // sent anywhere.
  .refine((it) => !it.client_id || it.issuer, { error: "is needed with client_id", path: ["issuer"] })
  .refine((it) => it.client_id || !(it.client_secret || it.token_url), {
    error: "is needed with client_secret or token_url",
    path: ["client_id"],
  })
  .refine((it) => !it.authorization_url === !it.token_url, {
    error: "authorization_url and token_url go together",
  });

const credential = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("bearer").describe("Sent as Authorization: Bearer"),
    token: secret.describe("The token"),
    ...binding,
  }),
  z.strictObject({
    type: z.literal("header").describe("Sent in a header of its own"),
    name: headerName.describe("The header's name"),
    value: secret.describe("The header's value"),
    ...binding,
  }),
  z.strictObject({
    type: z.literal("query").describe("Sent in the URL's query"),
    name: z.string().min(1).describe("The query parameter's name"),
    value: secret.describe("The query parameter's value"),
    ...binding,
  }),
  z.strictObject({
    type: z.literal("basic").describe("Sent as Authorization: Basic"),
    username: z.string().describe("The user's name"),
    password: secret.describe("The user's password"),
    ...binding,
  }),
  z.strictObject({
    type: z.literal("oauth").describe("OAuth 2 client credentials, exchanged for a bearer token"),
    token_url: z.url({ protocol: /^https?$/ }).describe("The authorisation server's token endpoint"),
    client_id: z.string().min(1).describe("The client's id"),
    client_secret: secret.describe("The client's secret"),
    client_auth: z.enum(["basic", "body"]).default("basic").describe("Where the token request carries id and secret"),
    scopes: z.array(z.string().min(1)).default([]).describe("The scopes to ask for"),
    audience: z.string().min(1).optional().describe("The API that the token is for, where the server asks"),
    ...binding,
  }),
  personalOauth,
  z.strictObject({
    type: z.literal("token_exchange").describe("Each caller's token from the company's issuer is exchanged (RFC 8693)"),
    issuer: httpUrl.describe("The issuer whose tokens are exchanged, as in access.oidc"),
    client_id: z.string().min(1).describe("The client that may exchange them"),
    client_secret: secret.optional().describe("That client's secret"),
    client_auth: clientAuth,
    token_url: httpUrl.optional().describe("Where they are exchanged. When unset: at the issuer"),
    audience: z.string().min(1).optional().describe("The API that the new token is for"),
    resource: z.url().optional().describe("The same, for a server that takes a URL"),
    scopes: scopes.optional().describe("The scopes of the new token"),
    subject_scopes: scopes.default(["openid"]).describe("The scopes to ask the issuer for when a person connects"),
    ...personal,
  }),
  z.strictObject({
    type: z.literal("personal_key").describe("Each caller enters a key of their own"),
    header: headerName.optional().describe("The header that carries it. When unset: Authorization"),
    prefix: z
      .string()
      .regex(/^[ -~]{0,100}$/, "must be at most 100 characters of ASCII")
      .optional()
      .describe("What stands before the key. When unset: `Bearer` and a space in Authorization, and nothing elsewhere"),
    ...personal,
  }),
]);

/** The `credentials:` section of the server's and of Link's configuration. */
export const credentialSettings = z
  .record(z.string().min(1), credential)
  .describe("Upstream credentials, by the name that an endpoint's `credential` gives");

export type CredentialSettings = z.output<typeof credentialSettings>;
export type CredentialSetting = z.output<typeof credential>;
export type OauthSetting = Extract<CredentialSetting, { type: "oauth" }>;
export type TokenExchangeSetting = Extract<CredentialSetting, { type: "token_exchange" }>;
export type CodeFlowSetting = z.output<typeof personalOauth> | TokenExchangeSetting;
export type PersonalSetting = CodeFlowSetting | Extract<CredentialSetting, { type: "personal_key" }>;
export type SecretSource = z.output<typeof secret>;
