import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import type { Page } from "playwright-core";

const CLIENT = { client_id: "reach", client_secret: "the client's secret" };
const FORM = `<!doctype html><title>Issuer</title><link rel="icon" href="data:,">
<form method="post"><label>Name <input name="name"></label><button>Continue</button></form>`;

export interface TestIssuer {
  url: string;
  /** An entry for `access.oidc`. */
  settings: {
    issuer: string;
    audience: string;
    client_id: string;
    client_secret: string;
    roles_claim: string;
    authorization_params: object;
  };
  /** The claims of those who have signed in, by name. Deleting an entry removes that person. */
  people: Map<string, { groups?: string[] }>;
  /** While `down`, it answers 503. */
  state: { down: boolean; givesRefreshTokens: boolean; refreshes: number };
  /** A JWT that Reach takes as the person's token. */
  jwt(name: string): Promise<string>;
  close(): void;
}

/** A company's issuer, with one client for Reach. Anyone signs in by typing a name, and refresh tokens rotate. */
export async function startIssuer({ redirectUris }: { redirectUris: string[] }): Promise<TestIssuer> {
  const server = createServer({ keepAliveTimeout: 600_000 });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { privateKey } = await generateKeyPair("ES256", { extractable: true });
  const people: TestIssuer["people"] = new Map();
  const state = { down: false, givesRefreshTokens: true, refreshes: 0 };
  const claimsOf = (sub: string) => ({ sub, email: `${sub}@example.com`, email_verified: true, ...people.get(sub) });
  // Slow to load, and most runs of the console's tests need no issuer.
  const { default: Provider } = await import("oidc-provider");
  const provider = new Provider(url, {
    clients: [{ ...CLIENT, redirect_uris: redirectUris, grant_types: ["authorization_code", "refresh_token"] }],
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid: "key" }] },
    claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
    conformIdTokenClaims: false,
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 3600, IdToken: 600, Interaction: 600, RefreshToken: 3600, Session: 3600 },
    findAccount: (_, accountId) =>
      people.has(accountId) ? { accountId, claims: () => claimsOf(accountId) } : undefined,
    issueRefreshToken: (_, __, code) => state.givesRefreshTokens && code.scopes.has("offline_access"),
    rotateRefreshToken: true,
    renderError: (context, error) => void Object.assign(context, { body: error }),
  });
  provider.on("refresh_token.consumed", () => state.refreshes++);

  async function askName(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const known = (await provider.interactionDetails(request, response)).session?.accountId;
    if (!known && request.method === "GET") return void response.setHeader("content-type", "text/html").end(FORM);
    const accountId = known ?? new URLSearchParams(await text(request)).get("name");
    if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
    if (!people.has(accountId)) people.set(accountId, {});
    const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope("openid email groups offline_access");
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  }
  const serve = provider.callback();
  server.on("request", (request, response) => {
    if (state.down) response.writeHead(503).end();
    else void (request.url?.startsWith("/interaction/") ? askName : serve)(request, response);
  });

  return {
    url,
    settings: {
      issuer: url,
      audience: "reach",
      ...CLIENT,
      roles_claim: "groups",
      authorization_params: { prompt: "consent" },
    },
    people,
    state,
    jwt: (name) =>
      new SignJWT({ ...claimsOf(name), iss: url, aud: "reach" })
        .setProtectedHeader({ alg: "ES256", kid: "key" })
        .setIssuedAt()
        .setExpirationTime("1h")
        .sign(privateKey),
    close: () => server.close().closeAllConnections(),
  };
}

/** Fills the issuer's form, once the page has come to it. An empty name is turned away. */
export async function signInAtIssuer(page: Page, name: string): Promise<void> {
  await page.getByLabel("Name", { exact: true }).fill(name);
  await page.getByRole("button", { name: "Continue", exact: true }).click();
}
