import type { Credentials } from "../../adapters/credentials.js";
import { OauthFailure } from "../../adapters/oauth-client/client.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import { Refusal } from "../../base/errors.js";
import type { Directory } from "../../stores/directory.js";
import type { Audit } from "../audit.js";
import { type Principal, requireAdmin } from "../principal.js";
import type { Rights } from "../rights.js";
import type { Connections } from "./connections.js";
import { isRemoved, ownerIdOf } from "./owner.js";
import { type Connection, expiring, newRecord } from "./records.js";

// What people do with their connections.

export const AUTHORIZATION_MS = 10 * 60_000;
/** A shorter key would be redacted out of ordinary words, and backslashes would make the search for echoes slow. */
const KEY = /^[ -[\]-~]{8,4096}$/;

export interface ConnectParts {
  directory: Directory;
  rights: Rights;
  credentials: Credentials;
  connections: Connections;
  issuers: { all: string[] };
  audit: Audit;
}

/** `owner` and `binding` are what the link and the page said, or empty. */
export interface Target {
  credential: string;
  owner: string;
  binding: string;
}

/**
 * An address from `reach console` can sign in somebody else's browser, and that person would then connect their own
 * account under the wrong name. So a tab that was signed in that way may connect only if no issuer is available for
 * signing in.
 */
export function mayConnect({ rights, issuers }: ConnectParts, principal: Principal): boolean {
  const { person, signedInAtIssuer, issuerToken, signIn } = principal;
  const grant = signIn === undefined ? undefined : rights.signIns.get(signIn)?.grant;
  if (person) return signedInAtIssuer === true || grant?.allowedAtIssuer === true || issuerToken !== undefined;
  return signIn === undefined || issuers.all.length === 0 || grant !== undefined;
}

function requireMayConnect(parts: ConnectParts, principal: Principal): void {
  if (mayConnect(parts, principal)) return;
  throw new Refusal(
    "permission_denied",
    "To connect an account, sign in to the console at your issuer, or by pasting your token.",
  );
}

export function findPersonal(credentials: Credentials, tenant: string, name: string): PersonalCredential {
  const credential = credentials.personal.get(name);
  if (credential?.setting.tenant === tenant) return credential;
  throw new Refusal("not_found", `No personal credential is named "${name}"; \`reach connections\` lists them.`);
}

function checkTarget(parts: ConnectParts, principal: Principal, target: Target): PersonalCredential {
  const credential = findPersonal(parts.credentials, principal.tenant, target.credential);
  if (target.owner && target.owner !== ownerIdOf(principal))
    throw new Refusal("permission_denied", "This link is for someone else. Only they can complete it.");
  requireMayConnect(parts, principal);
  if (target.binding && target.binding !== credential.binding) throw changed(credential.name);
  return credential;
}

function changed(name: string): Refusal {
  return new Refusal("invalid_request", `The settings of ${name} have changed. Read them again, and then start over.`);
}

async function asRefusal<Result>(name: string, asking: () => Promise<Result>): Promise<Result> {
  try {
    return await asking();
  } catch (error) {
    if (!(error instanceof OauthFailure)) throw error;
    throw new Refusal(error.code ? "invalid_request" : "no_provider", `${name} was not connected: ${error.message}.`);
  }
}

export async function startConnection(parts: ConnectParts, principal: Principal, target: Target): Promise<string> {
  const credential = checkTarget(parts, principal, target);
  if (credential.setting.type === "personal_key")
    throw new Refusal("invalid_request", `${credential.name} takes a key, and has no authorization to start.`);
  const { servers, started } = parts.connections;
  const { startAuthorization } = await import("../../adapters/oauth-client/grants.js");
  await parts.directory.catchUp();
  return asRefusal(credential.name, async () => {
    const client = await servers.findClient(credential);
    const { url, ...authorization } = await startAuthorization(await servers.contextOf(credential), client);
    await started.add({ ...newRecord(principal, credential), ...authorization, client });
    return url;
  });
}

/** Gives the credential's name. */
export async function finishConnection(parts: ConnectParts, principal: Principal, query: string): Promise<string> {
  const { servers, started, records, renewer } = parts.connections;
  await parts.directory.catchUp();
  const state = new URLSearchParams(query).get("state");
  const stored = started.all().find(({ value }) => value.state === state);
  // The authorization is used up even if it arrives in someone else's browser, so that whoever passed the address on
  // cannot use the resulting code.
  const isSpent = stored && (await started.replace(stored, undefined));
  if (
    !isSpent ||
    stored.value.ownerId !== ownerIdOf(principal) ||
    Date.now() - stored.value.createdAt > AUTHORIZATION_MS
  )
    throw new Refusal("not_found", "This authorization was not started by you, or is used or too old. Connect again.");
  requireMayConnect(parts, principal);

  const { state: _, verifier, client, ...owned } = stored.value;
  const credential = findPersonal(parts.credentials, owned.tenant, owned.credential);
  if (credential.binding !== owned.binding) throw changed(credential.name);
  const { redeemCode } = await import("../../adapters/oauth-client/grants.js");
  const now = Date.now();
  const context = await servers.contextOf(credential);
  const tokens = await asRefusal(credential.name, () => redeemCode(context, client, stored.value, query));
  const connection: Connection = {
    ...owned,
    [credential.setting.type === "token_exchange" ? "subject" : "sent"]: expiring(tokens, now),
    refreshToken: tokens.refreshToken,
    client: { ...client, registration: client.registration && { ...client.registration, provenAt: now } },
    createdAt: now,
    usedAt: now,
  };
  await store(parts, principal, connection);
  if (connection.sent) return credential.name;

  // The person should hear now if the exchange is refused.
  const key = records.keyOf(owned.ownerId, credential.name);
  await renewer.renew(credential, key);
  const failure = records.get(key)?.value.failure;
  if (failure) throw new Refusal("no_provider", `You signed in, but the exchange failed: ${failure.message}.`);
  return credential.name;
}

export async function setKey(parts: ConnectParts, principal: Principal, target: Target, key: string): Promise<void> {
  const credential = checkTarget(parts, principal, target);
  if (credential.setting.type !== "personal_key")
    throw new Refusal("invalid_request", `${credential.name} takes no key. Connect it in the console.`);
  const value = key.trim();
  if (!KEY.test(value))
    throw new Refusal(
      "invalid_request",
      "A key is one line of 8 to 4096 characters of printable ASCII, with no backslash.",
    );
  await store(parts, principal, { ...newRecord(principal, credential), sent: { value }, usedAt: Date.now() });
}

async function store({ connections, audit }: ConnectParts, principal: Principal, made: Connection): Promise<void> {
  await connections.records.add(made);
  await audit({ ...principal, tenant: made.tenant }, { action: "connection.create", subject: made.credential });
}

export async function listConnections(
  { directory, rights, connections }: ConnectParts,
  principal: Principal,
  wholeTenant: boolean,
): Promise<Connection[]> {
  if (wholeTenant) requireAdmin(principal, "see other agents' connections");
  await directory.catchUp();
  const ownerId = ownerIdOf(principal);
  return connections.records
    .all()
    .map(({ value }) => value)
    .filter((one) => one.tenant === principal.tenant && (wholeTenant || one.ownerId === ownerId))
    .filter((one) => !isRemoved(rights, one.identity))
    .sort((a, b) => a.credential.localeCompare(b.credential) || a.agent.localeCompare(b.agent));
}

export async function deleteConnection(parts: ConnectParts, principal: Principal, id: string): Promise<void> {
  const { connections } = parts;
  await parts.directory.catchUp();
  const stored = connections.records.all().find(({ value }) => value.id === id && value.tenant === principal.tenant);
  const mayDelete = stored && (principal.admin || stored.value.ownerId === ownerIdOf(principal));
  if (!mayDelete || !(await connections.delete(stored)))
    throw new Refusal("not_found", "You have no such connection; `reach connections` lists yours.");
  const { credential, agent } = stored.value;
  await parts.audit(principal, { action: "connection.delete", subject: credential, basis: `of ${agent}` });
}
