import { hash, randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Configuration, CustomFetch, IDToken } from "openid-client";
import { fetch } from "undici";
import { secretReader } from "../../adapters/credentials.js";
import { messageOf, Refusal } from "../../base/errors.js";
import { createDispatcher } from "../../base/outbound/dispatcher.js";
import type { Logger } from "../../telemetry/log.js";
import { identityOf } from "../oidc.js";
import type { SignInIdentity } from "../principal.js";
import type { IssuerSettings } from "../settings.js";
import { agentPrefixOf } from "../sign-in-names.js";

export const CALLBACK_PATH = "/oauth/callback";
export const ISSUER_TIMEOUT_SECONDS = 5;
const DISCOVERY_MS = 10 * 60_000;
const NO_REFRESH_TOKEN =
  "The issuer gave no refresh token, so clients must sign in again after 12 hours. Some issuers give one only with authorization_params: {prompt: consent} in access.oidc.";

/** What an issuer has said of a person. */
interface Vouched {
  identity: SignInIdentity;
  refreshToken?: string;
}

/** Reach as a client of the issuers at which people sign in. An issuer that cannot be used is `store_unavailable`. */
export interface Issuers {
  /** Their addresses. */
  all: string[];
  /** Where to send the browser, and a secret for it to keep until it is back. */
  begin(issuer: string, publicUrl: string): Promise<{ url: string; verifier: string }>;
  /** `query` is what the issuer sent the browser back with. Throws `unauthenticated` if it does not sign anyone in. */
  finish(issuer: string, publicUrl: string, verifier: string, query: string): Promise<Vouched>;
  /** Asks about the person again. `undefined` means that the issuer no longer vouches for them. */
  renew(identity: SignInIdentity, refreshToken: string): Promise<Vouched | undefined>;
  close(): Promise<void>;
}

const loadLibrary = (): Promise<typeof import("openid-client")> => import("openid-client");

/** The state and the nonce follow from the verifier, so the browser keeps one secret and the server keeps nothing. */
const derive = (use: "state" | "nonce", verifier: string): string => hash("sha256", `${use} ${verifier}`, "base64url");

export function createIssuers(configured: IssuerSettings[], ca: string | undefined, log: Logger): Issuers {
  const dispatcher = createDispatcher({ ca });
  const prefixes = configured.map(agentPrefixOf);
  const usable = configured.filter(({ client_id }) => client_id !== undefined);
  const secretOf = ({ client_secret: source }: IssuerSettings): (() => Promise<string>) | undefined =>
    source === undefined ? undefined : secretReader("access.oidc.client_secret", source, String);
  const secrets = new Map(usable.map((one) => [one, secretOf(one)]));
  const warnedOf = new Set<string>();
  const discovered = new LRUCache<IssuerSettings, Configuration>({
    max: usable.length + 1,
    ttl: DISCOVERY_MS,
    fetchMethod: discover,
  });

  async function discover(settings: IssuerSettings): Promise<Configuration> {
    const library = await loadLibrary();
    const secret = await secrets.get(settings)?.();
    const authenticate: ReturnType<typeof library.None> = (server, ...rest) => {
      const takesPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
      const method = secret
        ? (takesPost ? library.ClientSecretPost : library.ClientSecretBasic)(secret)
        : library.None();
      return method(server, ...rest);
    };
    const url = new URL(settings.issuer);
    return library.discovery(url, settings.client_id as string, undefined, authenticate, {
      [library.customFetch]: ((to, init) => fetch(to, { ...(init as object), dispatcher }) as unknown) as CustomFetch,
      execute: url.protocol === "http:" ? [library.allowInsecureRequests] : [],
      timeout: ISSUER_TIMEOUT_SECONDS,
    });
  }

  function unavailable({ issuer }: IssuerSettings, error: unknown): Refusal {
    // The error itself may hold the issuer's answer, with its tokens.
    const why = (error as { error?: string }).error ?? messageOf(error);
    log.warn({ issuer, why }, "the issuer cannot be used");
    return new Refusal("store_unavailable", `Reach cannot use the issuer ${issuer}: ${why}.`, { retryAfterMs: 1000 });
  }

  const configurationOf = (settings: IssuerSettings): Promise<Configuration> =>
    discovered.forceFetch(settings).catch((error) => Promise.reject(unavailable(settings, error)));

  function settingsOf(issuer: string): IssuerSettings {
    const settings = usable.find((one) => one.issuer === issuer);
    if (settings) return settings;
    throw new Refusal("not_found", "No entry of access.oidc has that issuer and a client_id.");
  }

  const identify = (claims: IDToken, settings: IssuerSettings): SignInIdentity =>
    identityOf(claims, settings, prefixes);

  return {
    all: usable.map(({ issuer }) => issuer),

    async begin(issuer, publicUrl) {
      const settings = settingsOf(issuer);
      const [library, configuration] = await Promise.all([loadLibrary(), configurationOf(settings)]);
      const offered = configuration.serverMetadata().scopes_supported ?? ["profile", "email"];
      const wanted = ["profile", "email", "offline_access", ...(settings.roles_claim ? ["groups"] : [])];
      const scopes = new Set(["openid", ...(settings.scopes ?? wanted.filter((scope) => offered.includes(scope)))]);
      const verifier = randomBytes(32).toString("base64url");
      const url = library.buildAuthorizationUrl(configuration, {
        // `prompt=consent` is no default: in Entra ID it stops everyone who may not give consent.
        ...settings.authorization_params,
        redirect_uri: publicUrl + CALLBACK_PATH,
        scope: [...scopes].join(" "),
        state: derive("state", verifier),
        nonce: derive("nonce", verifier),
        code_challenge: await library.calculatePKCECodeChallenge(verifier),
        code_challenge_method: "S256",
      });
      return { url: url.href, verifier };
    },

    async finish(issuer, publicUrl, verifier, query) {
      const settings = settingsOf(issuer);
      const url = new URL(`${publicUrl}${CALLBACK_PATH}?${query}`);
      const expectedState = derive("state", verifier);
      if (url.searchParams.get("state") !== expectedState)
        throw new Refusal("unauthenticated", "This tab did not begin that sign-in. Sign in again.");
      const [library, configuration] = await Promise.all([loadLibrary(), configurationOf(settings)]);
      const checks = { pkceCodeVerifier: verifier, expectedState, expectedNonce: derive("nonce", verifier) };
      const tokens = await library.authorizationCodeGrant(configuration, url, checks).catch((error) => {
        if (!(error instanceof library.AuthorizationResponseError) && error.error !== "invalid_grant")
          throw unavailable(settings, error);
        const why = [error.error, error.error_description].filter(Boolean).join(": ").slice(0, 300);
        throw new Refusal("unauthenticated", `The issuer did not sign you in (${why}).`);
      });
      // A revocation is compared with this server's clock, and not the issuer's.
      const identity = { ...identify(tokens.claims() as IDToken, settings), issuedAt: Date.now() };
      if (!tokens.refresh_token && !warnedOf.has(issuer)) {
        warnedOf.add(issuer);
        log.warn({ issuer }, NO_REFRESH_TOKEN);
      }
      return { identity, refreshToken: tokens.refresh_token };
    },

    async renew(before, refreshToken) {
      const settings = usable.find(({ issuer }) => issuer === before.issuer);
      if (!settings) return undefined;
      const [library, configuration] = await Promise.all([loadLibrary(), configurationOf(settings)]);
      const tokens = await library.refreshTokenGrant(configuration, refreshToken).catch((error) => {
        if (error.error !== "invalid_grant") throw unavailable(settings, error);
      });
      if (!tokens) return undefined;
      const claims = tokens.claims();
      try {
        const { agent, tenant, roles, displayName } = claims ? identify(claims, settings) : before;
        if (agent !== before.agent || tenant !== before.tenant) return undefined;
        return { identity: { ...before, roles, displayName }, refreshToken: tokens.refresh_token };
      } catch (error) {
        if (error instanceof Refusal) return undefined;
        throw error;
      }
    },

    close: () => dispatcher.destroy(),
  };
}
