import type { SignInSettings } from "../../access/settings.js";
import { AUTHORIZE_PATH } from "../../access/sign-ins/client-consent.js";

export const OAUTH_PATH = {
  authorize: AUTHORIZE_PATH,
  token: "/oauth/token",
  revoke: "/oauth/revoke",
  register: "/oauth/register",
  resourceMetadata: "/.well-known/oauth-protected-resource",
  serverMetadata: "/.well-known/oauth-authorization-server",
} as const;

/** The only one. What a client may do follows from its person's rights. */
export const SCOPE = "reach";
export const CLIENT_AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"] as const;
export const GRANT_TYPES = ["authorization_code", "refresh_token"];

/** Whether a path, with or without a query, is that of the MCP endpoint. */
export function isMcpPath(path = ""): boolean {
  return /^\/mcp\/?(\?|$)/.test(path);
}

/** The `WWW-Authenticate` of a 401 from /mcp, which tells a client where to learn how to sign in. */
export function mcpChallenge(publicUrl: string, path: string, hadToken: boolean): string {
  const metadata = new URL(publicUrl + OAUTH_PATH.resourceMetadata + path).href.replaceAll("\\", "%5C");
  return `Bearer ${hadToken ? 'error="invalid_token", ' : ""}resource_metadata="${metadata}", scope="${SCOPE}"`;
}

/** RFC 9728. A strict client wants `resource` to be exactly the address that it used, so `path` keeps its query. */
export function resourceMetadata(publicUrl: string, path: string): object {
  return {
    resource: publicUrl + path,
    resource_name: "Agent-Reach",
    authorization_servers: [publicUrl],
    scopes_supported: [SCOPE],
    bearer_methods_supported: ["header"],
  };
}

/** RFC 8414. */
export function serverMetadata(publicUrl: string, { registration, client_hosts }: SignInSettings): object {
  return {
    issuer: publicUrl,
    authorization_endpoint: publicUrl + OAUTH_PATH.authorize,
    token_endpoint: publicUrl + OAUTH_PATH.token,
    revocation_endpoint: publicUrl + OAUTH_PATH.revoke,
    registration_endpoint: registration ? publicUrl + OAUTH_PATH.register : undefined,
    client_id_metadata_document_supported: client_hosts.length > 0,
    scopes_supported: [SCOPE],
    response_types_supported: ["code"],
    response_modes_supported: ["query"],
    grant_types_supported: GRANT_TYPES,
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: CLIENT_AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: CLIENT_AUTH_METHODS,
    authorization_response_iss_parameter_supported: true,
  };
}
