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

const credential = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("bearer").describe("Sent as Authorization: Bearer"),
    token: secret.describe("The token"),
    ...binding,
  }),
  z.strictObject({
    type: z.literal("header").describe("Sent in a header of its own"),
    name: z
      .string()
      .regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be a header's name, such as X-Api-Key")
      .describe("The header's name"),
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
]);

/** The `credentials:` section of the server's and of Link's configuration. */
export const credentialSettings = z
  .record(z.string().min(1), credential)
  .describe("Upstream credentials, by the name that an endpoint's `credential` gives");

export type CredentialSettings = z.output<typeof credentialSettings>;
export type CredentialSetting = z.output<typeof credential>;
export type OauthSetting = Extract<CredentialSetting, { type: "oauth" }>;
export type SecretSource = z.output<typeof secret>;
