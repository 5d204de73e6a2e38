import { readFile } from "node:fs/promises";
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
import { fetch } from "undici";
import { Refusal } from "../base/errors.js";
import { createDispatcher } from "../base/outbound/dispatcher.js";
import { AGENT_NAME } from "../declarations/names.js";
import { OPERATOR_AGENT, PEER_AGENT_PREFIX, type SignInIdentity } from "./principal.js";
import { own } from "./rights.js";
import type { IssuerSettings } from "./settings.js";
import { agentNameOf, agentPrefixOf, OIDC_AGENT_PREFIX } from "./sign-in-names.js";

interface SignIn {
  identity: SignInIdentity;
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
const LONGEST_DISPLAY_NAME = 100;
const FETCH_TIMEOUT_MS = 5000;
/** A token just made by an issuer whose clock is ahead is good. Expiry gets no such allowance. */
const CLOCK_SKEW_SECONDS = 60;

export function createOidc(issuers: IssuerSettings[], ca: string | undefined): Oidc {
  const dispatcher = createDispatcher({ ca });
  const prefixes = issuers.map(agentPrefixOf);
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
    const ofIssuer = issuers.filter(({ issuer, audience }) => issuer === iss && audience !== undefined);
    const settings = ofIssuer.find(({ audience }) => [aud].flat().includes(audience)) ?? ofIssuer[0];
    if (!settings) throw refuse("its issuer is not in access.oidc with an audience");
    const { issuer, audience } = settings;
    const { payload } = await jwtVerify(jwt, await keysOf(settings), {
      issuer,
      audience,
      algorithms: ALGORITHMS,
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    if ((payload.exp as number) * 1000 <= Date.now()) throw refuse("it has expired");
    return { identity: identityOf(payload, settings, prefixes), expiresAt: (payload.exp as number) * 1000 };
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

export function identityOf(payload: JWTPayload, settings: IssuerSettings, prefixes: string[]): SignInIdentity {
  function trusted(claim: string): unknown {
    const value = claimAt(payload, claim);
    if (value === undefined || !isUnverifiedEmail(payload, claim)) return value;
    throw refuse(`its claim ${claim} is not verified by ${claim}_verified: true`);
  }
  const subject = trusted(settings.agent_claim);
  // Half of a surrogate pair has no bytes of its own, so two subjects that hold one could get the same name.
  if (typeof subject !== "string" || !/^\P{Cs}{1,1024}$/u.test(subject))
    throw refuse(`its claim ${settings.agent_claim} is not a text of 1 to 1024 characters`);
  const prefix = agentPrefixOf(settings);
  const agent = agentNameOf(prefix, subject);
  if (!AGENT_NAME.test(agent))
    throw refuse(`its claim ${settings.agent_claim} cannot start a name; unset agent_prefix`);
  const othersPrefixes = [
    PEER_AGENT_PREFIX,
    ...[OIDC_AGENT_PREFIX, ...prefixes].filter((one) => !prefix.startsWith(one)),
  ];
  if (agent === OPERATOR_AGENT || othersPrefixes.some((other) => agent.startsWith(other)))
    throw refuse(`the name ${agent} is reserved`);
  const tenant = settings.tenant_claim ? trusted(settings.tenant_claim) : settings.tenant;
  if (typeof tenant !== "string" || !AGENT_NAME.test(tenant))
    throw refuse(`its claim ${settings.tenant_claim} is not a name`);
  const groups = settings.roles_claim ? [trusted(settings.roles_claim)].flat() : [];
  return {
    issuer: settings.issuer,
    tenant,
    agent,
    subject,
    displayName: displayNameOf(payload, settings, subject),
    roles: [...new Set(groups.flatMap((group) => (typeof group === "string" && own(settings.roles, group)) || []))],
    issuedAt: (payload.iat ?? 0) * 1000,
    expiresAt: (payload.exp as number) * 1000,
  };
}

/** Many issuers let a user type any address, which would then be a way to any agent's rights. */
function isUnverifiedEmail(payload: JWTPayload, claim: string): boolean {
  if (!/(^|[./:])email$/.test(claim)) return false;
  const verified = claimAt(payload, `${claim}_verified`);
  return verified !== true && verified !== "true";
}

function displayNameOf(payload: JWTPayload, { name_claim }: IssuerSettings, subject: string): string {
  const claims = name_claim ? [name_claim] : ["email", "preferred_username", "name"];
  const names = claims.map((claim) => (isUnverifiedEmail(payload, claim) ? undefined : claimAt(payload, claim)));
  const name = names.find((one): one is string => typeof one === "string" && one.trim() !== "") ?? subject;
  return [...name.replace(/[\p{C}\p{Z}]+/gu, " ").trim()].slice(0, LONGEST_DISPLAY_NAME).join("");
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
