import { hash } from "node:crypto";
import { Refusal } from "../base/errors.js";
import { AGENT_NAME } from "../declarations/names.js";
import type { Directory } from "../stores/directory.js";
import type { Oidc } from "./oidc.js";
import type { Identity, Principal } from "./principal.js";
import type { Rights } from "./rights.js";

export function hashSecret(secret: string): string {
  return hash("sha256", secret);
}

/** A stream's hold on its rights: the signal aborts, with a Refusal as its reason, when they are lost. */
export interface Standing {
  signal: AbortSignal;
  release(): void;
}

const RECHECK_MS = 500;

export class Authenticator {
  constructor(
    private readonly rights: Rights,
    private readonly directory: Directory,
    private readonly oidc: Oidc | undefined,
    private readonly maxStalenessMs: number,
  ) {}

  /**
   * `tenant` is the header `Reach-Tenant`, with which the operator acts in another tenant. A peer's token is good only
   * where `forPeers` says so, and so no way in can show a peer anything by oversight.
   */
  async authenticate(authorization: string | undefined, tenant?: string, forPeers = false): Promise<Principal> {
    const principal = await this.#identify(authorization, tenant);
    if (forPeers === (principal.exports !== undefined)) return principal;
    const message = forPeers
      ? "This method takes a peer's token, which `reach peers export` makes."
      : "This is a peer's token. It is good only for `reach peers add` on another network.";
    throw new Refusal("permission_denied", message);
  }

  async #identify(authorization: string | undefined, tenant: string | undefined): Promise<Principal> {
    const secret = /^bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
    if (!secret)
      throw unauthenticated("Send a token as `Authorization: Bearer TOKEN`; `reach token create` makes one.");
    const secretHash = hashSecret(secret);
    let token = this.rights.tokenByHash(secretHash);
    if (!token && this.oidc && secret.includes(".")) {
      const { identity, expiresAt } = await this.oidc.verify(secret);
      return { ...this.#admit(identity, identity.tenant, tenant), expiresAt };
    }
    if (!token) {
      // It may have been made on another replica a moment ago.
      this.requireFresh();
      await this.directory.catchUp();
      token = this.rights.tokenByHash(secretHash);
    }
    if (!token) throw unauthenticated("This server does not know the token; `reach token create` makes one.");
    if (token.operator && tenant && !AGENT_NAME.test(tenant)) {
      throw new Refusal("invalid_request", "Reach-Tenant does not hold a tenant's name.");
    }
    const home = (token.operator && tenant) || token.tenant;
    return this.#admit({ token: token.id, tenant: home }, home, tenant);
  }

  #admit(identity: Identity, home: string, asked: string | undefined): Principal {
    const principal = this.#current(JSON.stringify(identity));
    if (asked && asked !== home) throw new Refusal("permission_denied", "Only the operator may act in another tenant.");
    return principal;
  }

  #current(identity: string, expiresAt?: number): Principal {
    const principal = this.rights.resolve(identity);
    if (!principal) throw unauthenticated("The token has been revoked.");
    const until = expiresAt ?? principal.expiresAt;
    if (until !== undefined && until <= Date.now()) throw unauthenticated("The token has expired.");
    return principal;
  }

  isFresh(): boolean {
    return this.directory.stalenessMs() <= this.maxStalenessMs;
  }

  /** A mirror that has lost touch might still hold a revoked right. */
  requireFresh(): void {
    if (this.isFresh()) return;
    const message = "This replica has lost touch with the Directory, so it cannot check rights. Try again.";
    throw new Refusal("store_unavailable", message, { retryAfterMs: 1000 });
  }

  /** Keeps checking a principal, and whatever else `check` throws a Refusal for, until released. */
  uphold(principal: Principal, check?: (current: Principal) => void): Standing {
    const lost = new AbortController();
    const signInExpiry = "issuer" in JSON.parse(principal.identity) ? principal.expiresAt : undefined;
    const recheck = (): void => {
      try {
        this.requireFresh();
        const current = this.#current(principal.identity, signInExpiry);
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
      signal: lost.signal,
      release() {
        unwatch();
        clearInterval(timer);
      },
    };
  }
}

function unauthenticated(message: string): Refusal {
  return new Refusal("unauthenticated", message);
}
