import { hash } from "node:crypto";
import { Refusal } from "../base/errors.js";
import { LightAbort } from "../base/light-abort.js";
import { AGENT_NAME } from "../declarations/names.js";
import type { Directory } from "../stores/directory.js";
import type { Oidc } from "./oidc.js";
import type { Identity, Principal } from "./principal.js";
import type { Rights } from "./rights.js";
import { identityTextOf, type SignInRecord } from "./sign-ins/records.js";

export function hashSecret(secret: string): string {
  return hash("sha256", secret);
}

/** Watches a stream's rights. When they are lost, the signal aborts with a Refusal as its reason. */
export interface RightsWatch {
  signal: LightAbort;
  release(): void;
}

/** Whom a token or a sign-in stands for. Only a sign-in has an expiry apart from its identity's. */
interface Credential {
  /** An Identity as JSON text. */
  identity: string;
  expiresAt?: number;
  issuerToken?: () => string;
}

const RECHECK_MS = 500;

export class Authenticator {
  readonly #ofTokens = new WeakMap<object, Credential>();
  readonly #ofSignIns = new WeakMap<SignInRecord, string>();

  constructor(
    private readonly rights: Rights,
    private readonly directory: Directory,
    private readonly oidc: Oidc | undefined,
    private readonly maxStalenessMs: number,
  ) {}

  /**
   * `tenant` is the header `Reach-Tenant`, with which the operator acts in another tenant. A peer's token is accepted
   * only where `forPeers` is set, so that no route can show a peer something by mistake.
   */
  async authenticate(authorization: string | undefined, tenant?: string, forPeers = false): Promise<Principal> {
    const secret = /^bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
    if (!secret)
      throw unauthenticated("Send a token as `Authorization: Bearer TOKEN`; `reach token create` makes one.");
    const secretHash = hashSecret(secret);
    const principal = this.#identify(this.#find(secretHash) ?? (await this.#lookFurther(secret, secretHash)), tenant);
    if (forPeers === (principal.exports !== undefined)) return principal;
    const message = forPeers
      ? "This method takes a peer's token, which `reach peers export` makes."
      : "This is a peer's token. It can be used only for `reach peers add` on another network.";
    throw new Refusal("permission_denied", message);
  }

  async #lookFurther(secret: string, secretHash: string): Promise<Credential> {
    const verified = this.oidc && secret.includes(".") ? await this.oidc.verify(secret) : undefined;
    if (verified)
      return { identity: JSON.stringify(verified.identity), expiresAt: verified.expiresAt, issuerToken: () => secret };
    // It may have been made on another replica a moment ago.
    this.requireFresh();
    await this.directory.catchUp();
    const found = this.#find(secretHash);
    if (found) return found;
    if (/^reach_(access|console)_/.test(secret)) throw unauthenticated("The sign-in has ended. Sign in again.");
    throw unauthenticated("This server does not know the token; `reach token create` makes one.");
  }

  #identify({ identity, expiresAt, issuerToken }: Credential, tenant: string | undefined): Principal {
    let principal = this.#current(identity, expiresAt);
    if (tenant && tenant !== principal.tenant) {
      if (!principal.operator) throw new Refusal("permission_denied", "Only the operator may act in another tenant.");
      if (!AGENT_NAME.test(tenant)) throw new Refusal("invalid_request", "Reach-Tenant does not hold a tenant's name.");
      principal = this.#current(JSON.stringify({ ...JSON.parse(identity), tenant }), expiresAt);
    }
    return expiresAt === undefined ? principal : { ...principal, expiresAt, issuerToken };
  }

  #find(secretHash: string): Credential | undefined {
    const token = this.rights.tokenByHash(secretHash);
    if (!token) return this.#findSignIn(secretHash);
    let credential = this.#ofTokens.get(token);
    if (!credential) {
      credential = { identity: JSON.stringify({ token: token.id, tenant: token.tenant } satisfies Identity) };
      this.#ofTokens.set(token, credential);
    }
    return credential;
  }

  #findSignIn(secretHash: string): Credential | undefined {
    const record = this.rights.signIns.byAccessToken(secretHash);
    if (!record) return undefined;
    const identity = this.#ofSignIns.get(record) ?? identityTextOf(record);
    this.#ofSignIns.set(record, identity);
    return { identity, expiresAt: record.accessTokens.find((token) => token.hash === secretHash)?.expiresAt };
  }

  #current(identity: string, expiresAt?: number): Principal {
    const principal = this.rights.resolve(identity);
    if (!principal) throw unauthenticated("The token has been revoked.");
    if (hasPassed(expiresAt) || hasPassed(principal.expiresAt)) throw unauthenticated("The token has expired.");
    return principal;
  }

  isFresh(): boolean {
    return this.directory.stalenessMs() <= this.maxStalenessMs;
  }

  /** A mirror that is out of date might still hold a right that has been revoked. */
  requireFresh(): void {
    if (this.isFresh()) return;
    const message = "This replica cannot reach the Directory, so it cannot check rights. Try again.";
    throw new Refusal("store_unavailable", message, { retryAfterMs: 1000 });
  }

  /** Keeps checking a principal, and whatever else `check` throws a Refusal for, until released. */
  watchRights(principal: Principal, check?: (current: Principal) => void): RightsWatch {
    const lost = new LightAbort();
    const recheck = (): void => {
      try {
        this.requireFresh();
        const current = this.#current(principal.identity, principal.expiresAt);
        if (principal.admin && !current.admin)
          throw new Refusal("permission_denied", "The agent is no longer an admin.");
        check?.(current);
      } catch (refusal) {
        lost.abort(refusal);
      }
    };
    recheck();
    const unwatch = this.rights.onChange(recheck);
    const timer = setInterval(recheck, RECHECK_MS);
    return {
      signal: lost,
      release() {
        unwatch();
        clearInterval(timer);
      },
    };
  }
}

function hasPassed(time: number | undefined): boolean {
  return time !== undefined && time <= Date.now();
}

function unauthenticated(message: string): Refusal {
  return new Refusal("unauthenticated", message);
}
