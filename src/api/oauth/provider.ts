import { generateKeyPairSync } from "node:crypto";
import { errors, type KoaContextWithOIDC, Provider } from "oidc-provider";
import { CLI_CLIENT } from "../../access/sign-ins/cli-client.js";
import { type ClientRequest, signRequest } from "../../access/sign-ins/client-consent.js";
import { newTokens, type TokenPair } from "../../access/sign-ins/client-tokens.js";
import type { AddressGuard } from "../../adapters/address-guard.js";
import type { HttpClient } from "../../adapters/http/client.js";
import { Refusal } from "../../base/errors.js";
import type { Logger } from "../../telemetry/log.js";
import { fetchClientDocument } from "./client-documents.js";
import { CLI_METADATA } from "./clients.js";
import { CLIENT_AUTH_METHODS, GRANT_TYPES, isMcpPath, OAUTH_PATH, SCOPE } from "./metadata.js";
import { createStorage, type StorageParts, spentToken } from "./storage.js";

export interface ProviderParts extends StorageParts {
  guard: AddressGuard;
  /** Fetches clients' metadata documents. */
  documentHttp: HttpClient;
  log: Logger;
}

const CONSENT_SECONDS = 15 * 60;
const LONGEST_DOCUMENT_URL = 1000;

/** The OAuth authorization server, for one public address. */
export function createProvider(parts: ProviderParts, publicUrl: string): Provider {
  const { keys, clientTokens, signInSettings: settings, log } = parts;
  const base = new URL(publicUrl).href.replace(/\/$/, "");

  function checkResource(resource: string): void {
    const { href } = new URL(resource);
    const path = href.startsWith(base) ? href.slice(base.length) : undefined;
    if (path === "" || path === "/" || isMcpPath(path)) return;
    throw new errors.InvalidTarget(`this server gives tokens only for ${publicUrl}/mcp`);
  }

  async function allowDocument(_: unknown, url: string): Promise<boolean> {
    await parts.guard.check(url, settings.client_hosts).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      throw new errors.InvalidClient(`access.sign_in.client_hosts does not allow the host ${new URL(url).host}`);
    });
    return url.length <= LONGEST_DOCUMENT_URL;
  }

  function consentPage({ oidc: { client } }: KoaContextWithOIDC, id: string, params: object): string {
    const request: ClientRequest = {
      id,
      expiresAt: Date.now() + CONSENT_SECONDS * 1000,
      clientName: client?.clientName ?? "an unnamed client",
      mcpOnly: client?.clientId !== CLI_CLIENT.id,
      params: params as ClientRequest["params"],
    };
    if (typeof request.params.resource !== "string") throw new errors.InvalidTarget("name one resource");
    return `${publicUrl}/#/authorize?request=${signRequest(keys, request)}`;
  }

  function nextTokens(): TokenPair {
    const spent = spentToken();
    const tokens = spent === undefined ? newTokens() : clientTokens.successorsOf(spent);
    if (tokens) return tokens;
    throw new errors.InvalidGrant("its sign-in has ended, or already has newer tokens");
  }

  const secondsLeft = (_: unknown, { grantId }: { grantId?: string }): number =>
    Math.max(1, Math.floor(((clientTokens.byId(grantId ?? "")?.expiresAt ?? 0) - Date.now()) / 1000));

  const provider = new Provider(publicUrl, {
    adapter: createStorage(parts),
    routes: { authorization: OAUTH_PATH.authorize, token: OAUTH_PATH.token, revocation: OAUTH_PATH.revoke },
    clients: [CLI_METADATA],
    // A native client may be sent back to an https address, to a scheme of its own, or to any port of loopback.
    clientDefaults: {
      application_type: "native",
      grant_types: GRANT_TYPES,
      token_endpoint_auth_method: "none",
      id_token_signed_response_alg: "ES256",
    },
    clientAuthMethods: [...CLIENT_AUTH_METHODS],
    clientBasedCORS: () => true,
    responseTypes: ["code"],
    pkce: { required: () => true },
    // The library wants a key for ID tokens, which no client can ask for.
    jwks: { keys: [generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" })] },
    cookies: { names: { session: "reach_unused", interaction: "reach_consent", resume: "reach_request" } },
    features: {
      devInteractions: { enabled: false },
      dPoP: { enabled: false },
      pushedAuthorizationRequests: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      userinfo: { enabled: false },
      revocation: { enabled: true, allowedPolicy: (_, client, token) => token.clientId === client.clientId },
      clientIdMetadataDocument: { enabled: true, ack: "draft-03", allowFetch: allowDocument },
      resourceIndicators: {
        enabled: true,
        defaultResource: () => `${publicUrl}/mcp`,
        useGrantedResource: () => true,
        getResourceServerInfo(_, resource) {
          checkResource(resource);
          return { scope: SCOPE, accessTokenFormat: "opaque" };
        },
      },
    },
    fetch: (url, init) =>
      fetchClientDocument(parts.documentHttp, settings.client_hosts, String(url), init?.signal as AbortSignal),
    interactions: { url: (context, { uid, params }) => consentPage(context, uid, params) },
    findAccount: (_, accountId) => clientTokens.byId(accountId) && { accountId, claims: () => ({ sub: accountId }) },
    expiresWithSession: () => false,
    issueRefreshToken: () => true,
    rotateRefreshToken: true,
    revokeGrantPolicy: () => true,
    ttl: {
      AccessToken: (context, token) => Math.min(settings.access_token_seconds, secondsLeft(context, token)),
      RefreshToken: secondsLeft,
      Interaction: CONSENT_SECONDS,
      Session: 1,
    },
    renderError(context, { error, error_description }) {
      const why =
        error_description === "authorization request has expired"
          ? "The request has expired, has been used, or was begun in another browser."
          : `${error}: ${error_description}`;
      context.type = "text/plain";
      context.body = `Reach cannot sign this application in.\n\n${why}\n\nStart again from the application.\n`;
    },
  });
  provider.proxy = true;
  // The library has no setting for how its opaque tokens are spelt.
  Object.assign(provider.AccessToken.prototype, { generateTokenId: () => nextTokens().access, format: "opaque" });
  Object.assign(provider.RefreshToken.prototype, { generateTokenId: () => nextTokens().refresh });
  // Anyone can register any redirect address, so a browser is sent to one only after the person has seen where it
  // leads.
  provider.on("authorization.error", (context, error) => {
    if (context.oidc.route === "authorization") Object.assign(error, { allow_redirect: false });
  });
  provider.on("server_error", (_, err) => log.error({ err }, "a sign-in failed"));
  provider.silent = true;
  return provider;
}
