import { SIGN_IN_SECRETS } from "../../stores/sealing/secrets.js";
import type { Identity } from "../principal.js";

/** One browser tab, command line or MCP client that is signed in. Secrets are kept as their SHA-256. */
export interface SignInRecord {
  id: string;
  agent: string;
  /** Whose rights it has: those of a token, or of a person as the issuer last described them. */
  identity: Identity;
  createdAt: number;
  expiresAt: number;
  /** When it last got an access token. */
  renewedAt?: number;
  /** The sign-in that made it with `reach console`, and with which it ends. */
  parent?: string;
  /** A console tab that went through the issuer itself. */
  atIssuer?: boolean;
  /** The newest comes first. */
  accessTokens: { hash: string; expiresAt: number }[];
  /** Absent for the console. */
  grant?: ClientGrant;
}

/** What a person has allowed an OAuth client. */
export interface ClientGrant {
  clientId: string;
  clientName: string;
  /** Its tokens work on /mcp and nowhere else. */
  mcpOnly: boolean;
  /** It was allowed in a tab that went through the issuer itself. */
  allowedAtIssuer?: boolean;
  resource: string;
  redirectUri: string;
  codeChallenge: string;
  code?: { hash: string; expiresAt: number; spent: boolean };
  /** All its refresh tokens start with the same secret, the family, by which a spent one is recognised. */
  refresh?: { familyHash: string; hash: string };
  /** The last refresh. Its tokens follow from the salt and the spent token, so a repeat can be given the same ones. */
  rotation?: { spentHash: string; salt: string; at: number };
  /** While one replica asks the issuer about the person, no other may. */
  renewingUntil?: number;
}

export const SIGN_IN_KEY = {
  record: (id: string): string => `sign-in/${id}`,
  /** The issuer's refresh token, which is sealed. */
  issuerToken: (id: string): string => SIGN_IN_SECRETS + id,
} as const;

/** How long a client has, after consent, to collect its first tokens. */
const COLLECT_MS = 5 * 60_000;

export function endOf({ accessTokens, createdAt, expiresAt }: SignInRecord): number {
  return accessTokens.length > 0 ? expiresAt : Math.min(expiresAt, createdAt + COLLECT_MS);
}

/** The sign-ins as the mirror has them. */
export class SignInRecords {
  readonly #byId = new Map<string, SignInRecord>();
  readonly #byAccessToken = new Map<string, SignInRecord>();
  readonly #byGrantSecret = new Map<string, SignInRecord>();

  /** Takes one change of the Directory, and says whether it may have changed someone's rights. */
  take(id: string, json: string | undefined): boolean {
    const before = this.#byId.get(id);
    const after: SignInRecord | undefined = json === undefined ? undefined : JSON.parse(json);
    if (before) for (const [index, key] of this.#placesOf(before)) index.delete(key);
    if (after) for (const [index, key] of this.#placesOf(after)) index.set(key, after);
    return before !== undefined && JSON.stringify(before.identity) !== JSON.stringify(after?.identity);
  }

  *#placesOf({ id, accessTokens, grant }: SignInRecord): Iterable<[Map<string, SignInRecord>, string]> {
    yield [this.#byId, id];
    for (const { hash } of accessTokens) yield [this.#byAccessToken, hash];
    if (grant?.code) yield [this.#byGrantSecret, grant.code.hash];
    if (grant?.refresh) yield [this.#byGrantSecret, grant.refresh.familyHash];
  }

  /** `undefined` once it, or a sign-in that it comes from, has been ended. */
  get(id: string): SignInRecord | undefined {
    const record = this.#byId.get(id);
    return record?.parent === undefined || this.get(record.parent) ? record : undefined;
  }

  byAccessToken(hash: string): SignInRecord | undefined {
    return this.#byAccessToken.get(hash);
  }

  /** By the hash of its code, or of its refresh tokens' family. */
  byGrantSecret(hash: string): SignInRecord | undefined {
    return this.#byGrantSecret.get(hash);
  }

  /** One tenant's or, without one, all. */
  all(tenant?: string): SignInRecord[] {
    return [...this.#byId.values()].filter(({ identity }) => tenant === undefined || identity.tenant === tenant);
  }
}

/** The `identity` of the principal that a sign-in stands for. */
export function identityTextOf({ id, identity }: SignInRecord): string {
  return JSON.stringify({ ...identity, signIn: id } satisfies Identity);
}
