import { type Adapter, type AdapterPayload, errors, Provider } from "oidc-provider";
import type { Keys } from "../../access/keys.js";
import type { SignInSettings } from "../../access/settings.js";
import { readRequest } from "../../access/sign-ins/client-consent.js";
import type { ClientSignIn, ClientTokens } from "../../access/sign-ins/client-tokens.js";
import { Refusal } from "../../base/errors.js";
import { registeredClient } from "./clients.js";
import { SCOPE } from "./metadata.js";

export interface StorageParts {
  keys: Keys;
  clientTokens: ClientTokens;
  signInSettings: SignInSettings;
}

const seconds = (ms: number): number => Math.floor(ms / 1000);

/** A sign-in is the library's grant, and its account too. */
function payloadOf({ id, grant, createdAt, expiresAt }: ClientSignIn, jti: string): AdapterPayload {
  const { clientId, resource } = grant;
  const times = { iat: seconds(createdAt), exp: seconds(expiresAt) };
  return { jti, accountId: id, grantId: id, clientId, resource, scope: SCOPE, ...times };
}

async function requireStored(storing: Promise<boolean>): Promise<void> {
  const stored = await storing.catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    throw Object.assign(new errors.TemporarilyUnavailable(error.message), { status: 503, statusCode: 503 });
  });
  if (!stored) throw new errors.InvalidGrant("it has been used already, or its sign-in has ended");
}

/** The refresh token that the request at hand has spent. */
export function spentToken(): string | undefined {
  return Provider.ctx?.oidc.entities.RotatedRefreshToken?.jti;
}

/** Tokens that replace a refresh token were stored by the write that spent it. */
async function storeFirst(store: () => Promise<boolean>): Promise<void> {
  if (spentToken() === undefined) await requireStored(store());
}

const nothing = async (): Promise<undefined> => undefined;

/** What is not listed below is not kept. With no session, every request comes to the consent page. */
const NOT_KEPT: Adapter = {
  upsert: nothing,
  find: nothing,
  findByUid: nothing,
  findByUserCode: nothing,
  consume: nothing,
  destroy: nothing,
  revokeByGrantId: nothing,
};

/** Shows Reach's sign-ins to oidc-provider as the models that it knows. */
export function createStorage({
  keys,
  clientTokens: tokens,
  signInSettings,
}: StorageParts): (model: string) => Adapter {
  const expiry = ({ exp }: AdapterPayload): number => (exp as number) * 1000;
  const models: Record<string, Partial<Adapter>> = {
    Client: {
      find: async (id) => (signInSettings.registration ? registeredClient(keys, id) : undefined),
    },
    Interaction: {
      async find(id) {
        const request = readRequest(keys, String(Provider.ctx?.query.request));
        if (request?.id !== id || request.allowed === undefined) return undefined;
        const { allowed, params, expiresAt } = request;
        const result = allowed
          ? { login: { accountId: allowed, remember: false }, consent: { grantId: allowed } }
          : { error: "access_denied", error_description: "The person did not allow it." };
        return { jti: id, exp: seconds(expiresAt), params, result };
      },
    },
    Grant: {
      async find(id) {
        const signIn = tokens.byId(id);
        return signIn && { ...payloadOf(signIn, id), resources: { [signIn.grant.resource]: SCOPE } };
      },
      destroy: (id) =>
        tokens.end(id, Provider.ctx?.oidc.route === "revocation" ? "the client signed out" : "a secret was used twice"),
    },
    AuthorizationCode: {
      upsert: (code, payload) => requireStored(tokens.storeCode(payload.grantId as string, code, expiry(payload))),
      async find(code) {
        const signIn = tokens.byCode(code);
        if (!signIn?.grant.code) return undefined;
        const { redirectUri, codeChallenge, code: stored } = signIn.grant;
        const checks = { redirectUri, codeChallenge, codeChallengeMethod: "S256" };
        return { ...payloadOf(signIn, code), ...checks, exp: seconds(stored.expiresAt), consumed: stored.spent };
      },
      consume: (code) => requireStored(tokens.spendCode(tokens.byCode(code)?.id ?? "")),
    },
    AccessToken: {
      upsert: (token, payload) =>
        storeFirst(() => tokens.storeAccessToken(payload.grantId as string, token, expiry(payload))),
      async find(token) {
        const signIn = tokens.byAccessToken(token);
        return signIn && payloadOf(signIn, token);
      },
    },
    RefreshToken: {
      upsert: (token, { grantId }) => storeFirst(() => tokens.storeRefreshToken(grantId as string, token)),
      async find(token) {
        const found = tokens.byRefreshToken(token);
        return found && { ...payloadOf(found.signIn, token), consumed: found.spent };
      },
      consume: (token) => requireStored(tokens.rotate(token)),
    },
  };
  return (model) => ({ ...NOT_KEPT, ...models[model] });
}
