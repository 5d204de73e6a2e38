import { hash, randomBytes } from "node:crypto";
import { pause } from "../../base/time.js";
import type { Directory } from "../../stores/directory.js";
import type { Rights } from "../rights.js";
import type { SignInSettings } from "../settings.js";
import { ISSUER_TIMEOUT_SECONDS, type Issuers } from "./issuers.js";
import type { ClientGrant, SignInRecord } from "./records.js";
import type { SignIns } from "./sign-ins.js";

/** A request that was sent just before a refresh still has the previous access token. */
const ACCESS_TOKENS_KEPT = 2;
/** Time for discovery and for the token request, and as much again. */
const RENEWING_MS = 4 * ISSUER_TIMEOUT_SECONDS * 1000;
const WAIT_MS = 50;
const REFRESH_TOKEN = /^reach_refresh_([\da-f]{32})_/;

export type ClientSignIn = SignInRecord & { grant: ClientGrant };

export interface ClientTokenParts {
  directory: Directory;
  rights: Rights;
  signIns: SignIns;
  issuers: Issuers;
  signInSettings: SignInSettings;
}

const digest = (secret: string): string => hash("sha256", secret);
const familyOf = (refreshToken: string): string => REFRESH_TOKEN.exec(refreshToken)?.[1] ?? "";

export interface TokenPair {
  access: string;
  refresh: string;
}

function pairOf(family: string, secret: string): TokenPair {
  const derive = (use: string): string => hash("sha256", `${use} ${secret}`, "base64url");
  return { access: `reach_access_${derive("access")}`, refresh: `reach_refresh_${family}_${derive("refresh")}` };
}

const randomSecret = (): string => randomBytes(32).toString("base64url");
const successorsOf = (spent: string, salt: string): TokenPair => pairOf(familyOf(spent), `${salt} ${spent}`);

export function newTokens(): TokenPair {
  return pairOf(randomBytes(16).toString("hex"), randomSecret());
}

function withAccessToken(record: SignInRecord, token: string, expiresAt: number): SignInRecord {
  const accessTokens = [{ hash: digest(token), expiresAt }, ...record.accessTokens].slice(0, ACCESS_TOKENS_KEPT);
  return { ...record, accessTokens, renewedAt: Date.now() };
}

/** Keeps the code and the tokens of each client's sign-in. A method that gives false has lost a race, or come too late. */
export class ClientTokens {
  constructor(private readonly parts: ClientTokenParts) {}

  /** Must come before the first look-up of a request, whose secret another replica may have made a moment ago. */
  catchUp(): Promise<void> {
    return this.parts.directory.catchUp();
  }

  byId(id: string): ClientSignIn | undefined {
    return this.#working(this.parts.rights.signIns.get(id));
  }

  byCode(code: string): ClientSignIn | undefined {
    const found = this.#working(this.parts.rights.signIns.byGrantSecret(digest(code)));
    return found?.grant.code?.hash === digest(code) ? found : undefined;
  }

  byAccessToken(token: string): ClientSignIn | undefined {
    return this.#working(this.parts.rights.signIns.byAccessToken(digest(token)));
  }

  byRefreshToken(token: string): { signIn: ClientSignIn; spent: boolean } | undefined {
    const familyHash = digest(familyOf(token));
    const signIn = this.#working(this.parts.rights.signIns.byGrantSecret(familyHash));
    if (signIn?.grant.refresh?.familyHash !== familyHash) return undefined;
    const { refresh, rotation } = signIn.grant;
    // A client that has several requests under way when its access token expires refreshes once for each.
    const repeatMs = this.parts.signInSettings.refresh_repeat_seconds * 1000;
    const isRepeat = rotation?.spentHash === digest(token) && Date.now() < rotation.at + repeatMs;
    return { signIn, spent: refresh.hash !== digest(token) && !isRepeat };
  }

  /** One consent gives one code. */
  storeCode(id: string, code: string, expiresAt: number): Promise<boolean> {
    return this.#change(id, (grant) => !grant.code && { code: { hash: digest(code), expiresAt, spent: false } });
  }

  spendCode(id: string): Promise<boolean> {
    return this.#change(id, ({ code }) => code?.spent === false && { code: { ...code, spent: true } });
  }

  async storeAccessToken(id: string, token: string, expiresAt: number): Promise<boolean> {
    return (await this.parts.signIns.update(id, (record) => withAccessToken(record, token, expiresAt))) !== undefined;
  }

  storeRefreshToken(id: string, token: string): Promise<boolean> {
    return this.#change(id, () => ({ refresh: { familyHash: digest(familyOf(token)), hash: digest(token) } }));
  }

  /**
   * Replaces a refresh token, or waits for the replica that is doing so. The issuer is asked about the person first; if
   * it cannot be reached, this throws and the token stays good.
   */
  async rotate(token: string): Promise<boolean> {
    for (;;) {
      const signIn = this.byRefreshToken(token)?.signIn;
      if (signIn?.grant.refresh?.hash !== digest(token)) return this.successorsOf(token) !== undefined;
      const isFree = ({ refresh, renewingUntil = 0 }: ClientGrant): boolean =>
        refresh?.hash === digest(token) && renewingUntil < Date.now();
      const claim = (grant: ClientGrant) => isFree(grant) && { renewingUntil: Date.now() + RENEWING_MS };
      // The claim stores the issuer's refresh token again. So a replica that cannot seal secrets fails here, before it
      // has used up that token.
      const issuerToken = this.parts.signIns.issuerTokenOf(signIn.id)?.token;
      if (await this.#change(signIn.id, claim, issuerToken)) await this.#rotateHeld(signIn, token, issuerToken);
      else await pause(WAIT_MS);
    }
  }

  /** The tokens that have replaced one, if it is the last that was spent. */
  successorsOf(token: string): TokenPair | undefined {
    const rotation = this.byRefreshToken(token)?.signIn.grant.rotation;
    return rotation?.spentHash === digest(token) ? successorsOf(token, rotation.salt) : undefined;
  }

  async #rotateHeld({ id, identity, expiresAt }: ClientSignIn, token: string, issuerToken?: string): Promise<void> {
    const { issuers, signIns, signInSettings } = this.parts;
    // It was given longer than the issuer first vouched for only because the issuer could be asked again.
    if (!issuerToken && "issuer" in identity && expiresAt > identity.expiresAt)
      return this.end(id, "the issuer's refresh token was discarded");
    const vouched =
      issuerToken && "issuer" in identity
        ? await issuers.renew(identity, issuerToken).catch(async (error) => {
            await this.#change(id, () => ({ renewingUntil: undefined }));
            throw error;
          })
        : { identity, refreshToken: undefined };
    if (!vouched) return this.end(id, "the issuer no longer vouches for the person");
    const rotation = { spentHash: digest(token), salt: randomSecret(), at: Date.now() };
    const next = successorsOf(token, rotation.salt);
    const refresh = { familyHash: digest(familyOf(token)), hash: digest(next.refresh) };
    const rotated = (record: SignInRecord): SignInRecord | undefined => {
      if (record.grant?.refresh?.hash !== rotation.spentHash) return undefined;
      const accessEnd = Math.min(record.expiresAt, rotation.at + signInSettings.access_token_seconds * 1000);
      const grant = { ...record.grant, refresh, rotation, renewingUntil: undefined };
      return { ...withAccessToken(record, next.access, accessEnd), identity: vouched.identity, grant };
    };
    await signIns.update(id, rotated, vouched.refreshToken);
  }

  end(id: string, why: string): Promise<void> {
    return this.parts.signIns.endBecause(id, why);
  }

  #working(record: SignInRecord | undefined): ClientSignIn | undefined {
    return record?.grant && this.parts.signIns.works(record) ? (record as ClientSignIn) : undefined;
  }

  async #change(
    id: string,
    change: (grant: ClientGrant) => Partial<ClientGrant> | false,
    issuerToken?: string,
  ): Promise<boolean> {
    const changed = (record: SignInRecord): SignInRecord | undefined => {
      const changes = record.grant && change(record.grant);
      return changes ? { ...record, grant: { ...(record.grant as ClientGrant), ...changes } } : undefined;
    };
    return (await this.parts.signIns.update(id, changed, issuerToken)) !== undefined;
  }
}
