import { readFile } from "node:fs/promises";
import { rootCertificates } from "node:tls";
import {
  createRemoteJWKSet,
  customFetch,
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from "jose";
import { LRUCache } from "lru-cache";
import { Agent, fetch } from "undici";
import { Refusal } from "../base/errors.js";
import { AGENT_NAME } from "../declarations/names.js";
import { type Identity, OPERATOR_AGENT, PEER_AGENT_PREFIX } from "./principal.js";
import { own } from "./rights.js";
import type { IssuerSettings } from "./settings.js";

interface SignIn {
  identity: Identity;
  expiresAt: number;
}

export interface Oidc {
  /** Throws `unauthenticated`, or `store_unavailable` when the issuer's keys cannot be read. */
  verify(jwt: string): Promise<SignIn>;
  close(): Promise<void>;
}

const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
];
const FETCH_TIMEOUT_MS = 5000;
/** A token just made by an issuer whose clock is ahead is good. Expiry gets no such allowance. */
const CLOCK_SKEW_SECONDS = 60;

export function createOidc(issuers: IssuerSettings[], ca: string | undefined): Oidc {
  const dispatcher = new Agent({ connect: ca ? { ca: [...rootCertificates, ca] } : {} });
  const verified = new LRUCache<string, SignIn>({ max: 10_000, ttl: 60_000 });
  // A failed discovery is remembered briefly, so that a flood of tokens does not become one of requests.
  const keySets = new Map<IssuerSettings, Promise<JWTVerifyGetKey>>();

  async function get(url: string, { token_file }: IssuerSettings): Promise<Response> {
    const headers = token_file ? { authorization: `Bearer ${(await readFile(token_file, "utf8")).trim()}` } : undefined;
    const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
    return (await fetch(url, { dispatcher, headers, signal, redirect: "error" })) as Response;
  }

  async function discover(settings: IssuerSettings): Promise<JWTVerifyGetKey> {
    const discovery = `${settings.issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
    const url = settings.jwks_url ?? ((await (await get(discovery, settings)).json()) as { jwks_uri: string }).jwks_uri;
    return createRemoteJWKSet(new URL(url), { cooldownDuration: 5000, [customFetch]: (from) => get(from, settings) });
  }

  function keysOf(settings: IssuerSettings): Promise<JWTVerifyGetKey> {
    let keys = keySets.get(settings);
    if (!keys) {
      keys = discover(settings);
      keySets.set(settings, keys);
      keys.catch(() => setTimeout(() => keySets.delete(settings), 1000).unref());
    }
    return keys;
  }

  async function signIn(jwt: string): Promise<SignIn> {
    const { iss, aud } = decodeJwt(jwt);
    const ofIssuer = issuers.filter(({ issuer }) => issuer === iss);
    const settings = ofIssuer.find(({ audience }) => [aud].flat().includes(audience)) ?? ofIssuer[0];
    if (!settings) throw refuse("its issuer is not in access.oidc");
    const { issuer, audience } = settings;
    const { payload } = await jwtVerify(jwt, await keysOf(settings), {
      issuer,
      audience,
      algorithms: ALGORITHMS,
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    if ((payload.exp as number) * 1000 <= Date.now()) throw refuse("it has expired");
    return { identity: identityOf(payload, settings), expiresAt: (payload.exp as number) * 1000 };
  }

  return {
    async verify(jwt) {
      const known = verified.get(jwt);
      if (known && known.expiresAt > Date.now()) return known;
      try {
        const fresh = await signIn(jwt);
        verified.set(jwt, fresh);
        return fresh;
      } catch (cause) {
        if (cause instanceof Refusal) throw cause;
        if (cause instanceof errors.JOSEError && /^ERR_(JW[ST]_|JOSE_(ALG|NOT)|JWKS_(NO|MULTIPLE))/.test(cause.code)) {
          throw refuse(cause.message);
        }
        throw new Refusal(
          "store_unavailable",
          "The OIDC issuer's keys cannot be read.",
          { retryAfterMs: 1000 },
          { cause },
        );
      }
    },
    close: () => dispatcher.destroy(),
  };
}

function identityOf(payload: JWTPayload, settings: IssuerSettings): Identity {
  const name = (claim: string, prefix = ""): string => {
    const value = claimAt(payload, claim);
    if (typeof value !== "string" || !value || !AGENT_NAME.test(prefix + value))
      throw refuse(`its claim ${claim} is not a name`);
    return prefix + value;
  };
  // Many issuers let a user type any address, which would then be a way to any agent's rights.
  if (settings.agent_claim === "email" && String(payload.email_verified) === "false")
    throw refuse("its email is not verified");
  const agent = name(settings.agent_claim, settings.agent_prefix);
  if (agent === OPERATOR_AGENT || agent.startsWith(PEER_AGENT_PREFIX)) throw refuse(`the name ${agent} is reserved`);
  const groups = settings.roles_claim ? [claimAt(payload, settings.roles_claim)].flat() : [];
  return {
    issuer: settings.issuer,
    tenant: settings.tenant_claim ? name(settings.tenant_claim) : settings.tenant,
    agent,
    roles: [...new Set(groups.flatMap((group) => (typeof group === "string" && own(settings.roles, group)) || []))],
    issuedAt: (payload.iat ?? 0) * 1000,
    expiresAt: (payload.exp as number) * 1000,
  };
}

/** A claim's own name may hold dots, as `kubernetes.io` does. */
function claimAt(claims: unknown, path: string): unknown {
  if (typeof claims !== "object" || claims === null) return undefined;
  for (const [key, value] of Object.entries(claims)) {
    const found =
      key === path ? value : path.startsWith(`${key}.`) ? claimAt(value, path.slice(key.length + 1)) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

function refuse(why: string): Refusal {
  return new Refusal("unauthenticated", `The JWT was not accepted: ${why}.`);
}
