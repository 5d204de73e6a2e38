import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  registerClient,
} from "@modelcontextprotocol/client";
import { type OauthClient, type OauthContext, OauthFailure } from "./client.js";
import { createOauthFetch, type OauthFetch } from "./guarded-fetch.js";

/** What Reach says of itself, in a registration and in its client ID metadata document. */
export interface ClientDocument {
  client_id: string;
  client_name: string;
  redirect_uris: [string];
  grant_types: string[];
  response_types: string[];
  token_endpoint_auth_method: string;
}

interface Upstream {
  issuers: string[];
  resource?: string;
  scopes?: string[];
}

/** Finds the authorization server, and Reach's client there. One of `registered` is used again if it fits. */
export async function findClient(
  context: OauthContext,
  document: ClientDocument,
  registered: OauthClient[],
): Promise<OauthClient> {
  const { setting } = context;
  const fetchFn = createOauthFetch(context);
  const isOwnFlow = setting.type === "personal_oauth";
  const written = isOwnFlow ? writtenServer(setting) : undefined;
  const upstream = isOwnFlow && !written ? await describeUpstream(context, fetchFn) : undefined;
  const issuer = setting.issuer ?? upstream?.issuers[0] ?? new URL(setting.url_prefixes[0] as string).origin;
  const metadata = written ?? (await describeServer(issuer, fetchFn));

  const offline = metadata.scopes_supported?.includes("offline_access") ? ["offline_access"] : [];
  const wanted = isOwnFlow ? (setting.scopes ?? upstream?.scopes ?? []) : setting.subject_scopes;
  const methods = metadata.token_endpoint_auth_methods_supported;
  const prefersBody = Boolean(methods?.includes("client_secret_post") && !methods.includes("client_secret_basic"));
  const client = {
    server: keptOf(metadata),
    redirectUri: document.redirect_uris[0],
    secretInBody: setting.client_auth ? setting.client_auth === "body" : prefersBody,
    resource: isOwnFlow ? (setting.resource ?? upstream?.resource) : undefined,
    // If this scope were the only one asked for, it would replace the scopes that the server gives by default.
    scopes: wanted.length > 0 ? [...new Set([...wanted, ...offline])] : [],
  };
  if (setting.client_id) return { ...client, id: setting.client_id };

  const known = registered.find(
    (one) => JSON.stringify([one.server, one.redirectUri]) === JSON.stringify([client.server, client.redirectUri]),
  );
  if (known) return { ...known, resource: client.resource, scopes: client.scopes };
  // The authorization server would have to fetch the document from Reach, which often cannot be reached from the
  // internet.
  if (metadata.registration_endpoint) return { ...client, ...(await register(metadata, document, client, fetchFn)) };
  if (metadata.client_id_metadata_document_supported && document.client_id.startsWith("https:"))
    return { ...client, id: document.client_id };
  throw new OauthFailure(
    `${issuer} registers no clients by itself. Register the redirect URI ${client.redirectUri} there, and set the credential's issuer and client_id`,
  );
}

function writtenServer(setting: {
  issuer?: string;
  authorization_url?: string;
  token_url?: string;
}): AuthorizationServerMetadata | undefined {
  const { issuer, authorization_url: authorization_endpoint, token_url: token_endpoint } = setting;
  if (!issuer || !authorization_endpoint || !token_endpoint) return undefined;
  return { issuer, authorization_endpoint, token_endpoint, response_types_supported: ["code"] };
}

/** What the upstream says in its 401 and its protected-resource metadata. `undefined` if it publishes none. */
async function describeUpstream({ setting }: OauthContext, fetchFn: OauthFetch): Promise<Upstream | undefined> {
  const url = setting.url_prefixes[0] as string;
  const headers = { accept: "application/json, text/event-stream", "content-type": "application/json" };
  const ping = { method: "POST", headers, body: '{"jsonrpc":"2.0","id":0,"method":"ping"}' };
  // With an issuer written, the upstream may be an API that is not MCP, to which nothing should be posted.
  const challenge = extractWWWAuthenticateParams(await fetchFn(url, setting.issuer ? {} : ping));
  const { resourceMetadataUrl, scope } = challenge;
  if (resourceMetadataUrl && setting.issuer && resourceMetadataUrl.origin !== new URL(url).origin)
    throw new OauthFailure(`the upstream keeps its metadata at another origin, ${resourceMetadataUrl.origin}`);
  const metadata = await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetchFn).catch((error) =>
    error instanceof OauthFailure ? Promise.reject(error) : undefined,
  );
  if (!metadata) return undefined;
  // Without this check, an upstream could get people to give it tokens that are meant for another.
  if (!checkResourceAllowed({ requestedResource: url, configuredResource: metadata.resource }))
    throw new OauthFailure(
      `the upstream calls itself ${metadata.resource.slice(0, 200)}, which does not cover the first of url_prefixes`,
    );
  const scopes = scope?.split(" ").filter(Boolean) ?? metadata.scopes_supported;
  return { issuers: metadata.authorization_servers ?? [], resource: metadata.resource, scopes };
}

async function describeServer(issuer: string, fetchFn: OauthFetch): Promise<AuthorizationServerMetadata> {
  const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn }).catch((error) => {
    if (error instanceof OauthFailure) throw error;
    throw new OauthFailure(`the metadata of ${issuer} is malformed, or is that of another issuer`);
  });
  const advice = "If it is the authorization server, set the credential's issuer, authorization_url and token_url";
  if (!metadata) throw new OauthFailure(`${issuer} publishes no OAuth metadata. ${advice}`);
  return metadata;
}

function keptOf(metadata: AuthorizationServerMetadata): OauthClient["server"] {
  const all = metadata as OauthClient["server"];
  return {
    issuer: all.issuer,
    authorization_endpoint: all.authorization_endpoint,
    token_endpoint: all.token_endpoint,
    revocation_endpoint: all.revocation_endpoint,
    authorization_response_iss_parameter_supported: all.authorization_response_iss_parameter_supported,
    id_token_signing_alg_values_supported: all.id_token_signing_alg_values_supported,
  };
}

async function register(
  metadata: AuthorizationServerMetadata,
  { client_id: _, ...document }: ClientDocument,
  { scopes }: Pick<OauthClient, "scopes">,
  fetchFn: OauthFetch,
): Promise<Pick<OauthClient, "id" | "secretInBody" | "registration">> {
  const supported = metadata.token_endpoint_auth_methods_supported ?? ["client_secret_basic"];
  const method = ["client_secret_basic", "client_secret_post"].find((one) => supported.includes(one)) ?? "none";
  const answer = await registerClient(metadata.issuer, {
    metadata,
    clientMetadata: { ...document, token_endpoint_auth_method: method },
    scope: scopes.join(" ") || undefined,
    fetchFn,
  }).catch((error) => {
    if (error instanceof OauthFailure) throw error;
    throw new OauthFailure(
      `${metadata.issuer} did not register Reach. Register the redirect URI ${document.redirect_uris[0]} there, and set the credential's issuer and client_id`,
    );
  });
  const agreed = answer.token_endpoint_auth_method ?? method;
  return {
    id: answer.client_id,
    secretInBody: agreed === "client_secret_post",
    registration: {
      secret: agreed === "none" ? undefined : answer.client_secret,
      expiresAt: answer.client_secret_expires_at ? answer.client_secret_expires_at * 1000 : undefined,
      provenAt: Date.now(),
    },
  };
}
