import * as openid from "openid-client";
import type { TokenExchangeSetting } from "../credential-settings.js";
import { type OauthClient, type OauthContext, OauthFailure } from "./client.js";
import { createOauthFetch } from "./guarded-fetch.js";

export interface Tokens {
  accessToken: string;
  refreshToken?: string;
  /** Absent if the server named no end. */
  lifetimeMs?: number;
}

/** What must be the same when the browser comes back. */
export interface Authorization {
  state: string;
  verifier: string;
}

const TOKEN = /^[!-[\]-~]{1,16384}$/;
const ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token";
const ERROR_CODE =
  /^(invalid_(request|client|grant|scope|target|token)|unauthorized_client|unsupported_(grant|response)_type|access_denied|server_error|temporarily_unavailable)$/;

export function startAuthorization(
  context: OauthContext,
  client: OauthClient,
): Promise<Authorization & { url: string }> {
  return explained(async () => {
    const [state, verifier] = [openid.randomState(), openid.randomPKCECodeVerifier()];
    const url = openid.buildAuthorizationUrl(configure(context, client), {
      redirect_uri: client.redirectUri,
      state,
      code_challenge: await openid.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      ...present({ resource: client.resource, scope: client.scopes.join(" ") }),
      // OpenID Connect gives a refresh token for this scope only after asking the person.
      ...(client.scopes.includes("offline_access") && { prompt: "consent" }),
    });
    return { state, verifier, url: url.href };
  });
}

/** `query` is the one with which the browser came back. */
export function redeemCode(
  context: OauthContext,
  client: OauthClient,
  { state, verifier }: Authorization,
  query: string,
): Promise<Tokens> {
  const returned = new URL(client.redirectUri);
  returned.search = query;
  const checks = { expectedState: state, pkceCodeVerifier: verifier };
  return grant(() =>
    openid.authorizationCodeGrant(configure(context, client), returned, checks, present({ resource: client.resource })),
  );
}

export function refresh(context: OauthContext, client: OauthClient, refreshToken: string): Promise<Tokens> {
  return grant(() =>
    openid.refreshTokenGrant(configure(context, client), refreshToken, present({ resource: client.resource })),
  );
}

/** RFC 8693. */
export function exchange(context: OauthContext, client: OauthClient, subjectToken: string): Promise<Tokens> {
  const { token_url, audience, resource, scopes } = context.setting as TokenExchangeSetting;
  const server = { ...client.server, token_endpoint: token_url ?? client.server.token_endpoint };
  return grant(() =>
    openid.genericGrantRequest(
      configure(context, { ...client, server }),
      "urn:ietf:params:oauth:grant-type:token-exchange",
      {
        subject_token: subjectToken,
        subject_token_type: ACCESS_TOKEN,
        requested_token_type: ACCESS_TOKEN,
        ...present({ audience, resource, scope: scopes?.join(" ") }),
      },
    ),
  );
}

export async function revoke(context: OauthContext, client: OauthClient, token: string): Promise<void> {
  if (client.server.revocation_endpoint)
    await explained(() => openid.tokenRevocation(configure(context, client), token));
}

function configure(context: OauthContext, client: OauthClient): openid.Configuration {
  const secret = client.registration ? client.registration.secret : context.clientSecret;
  const withSecret = client.secretInBody ? openid.ClientSecretPost : openid.ClientSecretBasic;
  const authentication = secret === undefined ? openid.None() : withSecret(secret);
  const config = new openid.Configuration(client.server, client.id, undefined, authentication);
  config[openid.customFetch] = createOauthFetch(context);
  // Plain HTTP is allowed only if the operator configured it, never because a server names it.
  const { issuer, url_prefixes } = context.setting;
  if ((issuer ?? url_prefixes[0])?.startsWith("http:")) openid.allowInsecureRequests(config);
  return config;
}

function present(values: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).filter((entry): entry is [string, string] => Boolean(entry[1])));
}

async function grant(request: () => Promise<openid.TokenEndpointResponse>): Promise<Tokens> {
  const { access_token: accessToken, refresh_token: refreshToken, expires_in } = await explained(request);
  if (!TOKEN.test(accessToken) || !TOKEN.test(refreshToken ?? accessToken))
    throw new OauthFailure(
      "the authorization server gave a token that is too long, or holds a character that no token may",
    );
  return { accessToken, refreshToken, lifetimeMs: expires_in ? expires_in * 1000 : undefined };
}

/** The library's errors hold the server's whole answer, so they must not reach a log. */
async function explained<Result>(request: () => Promise<Result>): Promise<Result> {
  try {
    return await request();
  } catch (thrown) {
    const error = thrown as Error & { error?: string };
    if (error.cause instanceof OauthFailure) throw error.cause;
    const code = error instanceof openid.WWWAuthenticateChallengeError ? "invalid_client" : error.error;
    if (code !== undefined && ERROR_CODE.test(code))
      throw new OauthFailure(`the authorization server answered ${code}`, code);
    const why = error instanceof openid.ClientError ? `: ${error.message}` : "";
    throw new OauthFailure(`the authorization server's answer cannot be used${why}`);
  }
}
