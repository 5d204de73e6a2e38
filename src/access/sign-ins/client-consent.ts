import { timingSafeEqual } from "node:crypto";
import { Refusal } from "../../base/errors.js";
import type { Directory } from "../../stores/directory.js";
import type { Keys } from "../keys.js";
import type { Principal } from "../principal.js";
import type { Rights } from "../rights.js";
import type { SignInSettings } from "../settings.js";
import { SIGN_IN_KEY } from "./records.js";
import { baseIdentityOf, type IssuerToken, type SignIns } from "./sign-ins.js";

export const AUTHORIZE_PATH = "/oauth/authorize";
const DAY_MS = 86_400_000;

/**
 * A client's request to be signed in, which has been checked. The browser carries it, signed, to the consent page and
 * back, so someone who has not signed in makes the server store nothing.
 */
export interface ClientRequest {
  id: string;
  expiresAt: number;
  clientName: string;
  mcpOnly: boolean;
  params: { client_id: string; redirect_uri: string; resource: string; code_challenge: string };
  /** Once it is decided: the sign-in that was made for it, or false. */
  allowed?: string | false;
}

export interface ClientConsentParts {
  directory: Directory;
  keys: Keys;
  rights: Rights;
  signIns: SignIns;
  signInSettings: SignInSettings;
}

/** The newest comes first. The others let a person finish while the keys are rotated. */
const signaturesOf = (keys: Keys, text: string): string[] => keys.ticketHashes(`client-request/${text}`);

export function signRequest(keys: Keys, request: ClientRequest): string {
  const text = Buffer.from(JSON.stringify(request)).toString("base64url");
  return `${text}.${signaturesOf(keys, text)[0]}`;
}

/** `undefined` for a request that this network did not sign, or that has expired. */
export function readRequest(keys: Keys, signed: string): ClientRequest | undefined {
  const [text = "", signature = ""] = signed.split(".");
  const given = Buffer.from(signature);
  const matches = (expected: string): boolean =>
    expected.length === given.length && timingSafeEqual(Buffer.from(expected), given);
  if (!signaturesOf(keys, text).some(matches)) return undefined;
  const request: ClientRequest = JSON.parse(Buffer.from(text, "base64url").toString());
  return request.expiresAt > Date.now() ? request : undefined;
}

/** The request, and until when the principal's consent would sign its client in. */
export function describeRequest(
  parts: ClientConsentParts,
  principal: Principal,
  signed: string,
): { request: ClientRequest; until: number } {
  const request = readRequest(parts.keys, signed);
  if (!request || request.allowed !== undefined)
    throw new Refusal("not_found", "This request has expired. Start signing in again from your application.");
  const longest = Date.now() + parts.signInSettings.days * DAY_MS;
  // A sign-in may last longer than the issuer's first token only if Reach can ask the issuer again.
  if (issuerTokenOfTab(parts.signIns, principal)) return { request, until: longest };
  const vouchedUntil = parts.rights.resolve(JSON.stringify(baseIdentityOf(principal)))?.expiresAt ?? longest;
  if (vouchedUntil <= Date.now())
    throw new Refusal("permission_denied", "To allow a client, sign in to the console at your issuer.");
  return { request, until: Math.min(longest, vouchedUntil) };
}

/** Gives the path at which the browser that brought the request, and no other, passes the decision to the client. */
export async function decideRequest(
  parts: ClientConsentParts,
  principal: Principal,
  signed: string,
  allow: boolean,
): Promise<string> {
  const { request, until } = describeRequest(parts, principal, signed);
  const allowed = allow && (await startSignIn(parts, principal, request, until));
  return `${AUTHORIZE_PATH}/${request.id}?request=${signRequest(parts.keys, { ...request, allowed })}`;
}

async function startSignIn(
  { directory, signIns }: ClientConsentParts,
  principal: Principal,
  { clientName, mcpOnly, params }: ClientRequest,
  expiresAt: number,
): Promise<string> {
  const issuerToken = issuerTokenOfTab(signIns, principal);
  if (issuerToken) {
    // The issuer may rotate it, so only one sign-in can hold it.
    const key = SIGN_IN_KEY.issuerToken(principal.signIn as string);
    const taken = await directory.write({ expect: [{ key, revision: issuerToken.revision }], delete: [key] });
    if (!taken) throw new Refusal("not_found", "This request has been decided already.");
  }
  const { client_id: clientId, redirect_uri: redirectUri, code_challenge: codeChallenge, resource } = params;
  const allowedAtIssuer = principal.signedInAtIssuer;
  const grant = { clientId, clientName, mcpOnly, allowedAtIssuer, resource, redirectUri, codeChallenge };
  const fields = { agent: principal.agent, identity: baseIdentityOf(principal), expiresAt, grant };
  return (await signIns.start(fields, issuerToken?.token)).id;
}

function issuerTokenOfTab(signIns: SignIns, { signedInAtIssuer, signIn }: Principal): IssuerToken | undefined {
  return signedInAtIssuer ? signIns.issuerTokenOf(signIn as string) : undefined;
}
