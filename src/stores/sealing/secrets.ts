import { UserError } from "../../base/errors.js";
import { parseSealed, type SecretKey } from "./secret-key.js";

/** The network's keys. Every other secret is sealed with the key that sealed this one. */
export const NETWORK_KEYS = "secret/network";

/** Starts the names of callers' connections. */
export const CONNECTION_SECRETS = "secret/connection/";

/** Starts the names of the refresh tokens that issuers gave for sign-ins. */
export const SIGN_IN_SECRETS = "secret/sign-in/";

/** Starts the name of a tenant's approval channels, whose URLs are secrets. */
export const CHANNEL_SECRETS = "secret/channels/";

/** Whether a secret concerns one caller alone. */
export function isCallersSecret(name: string): boolean {
  return name.startsWith(CONNECTION_SECRETS) || name.startsWith(SIGN_IN_SECRETS);
}

/** Whether the Directory's entry of this name is sealed. A peer's is, for its token. */
export function isSecret(name: string): boolean {
  return name.startsWith("secret/") || name.startsWith("peer/");
}

export function canOpen(name: string, value: string, keys: SecretKey[]): boolean {
  const sealed = parseSealed(value);
  return !sealed || keys.some((key) => key.open(name, sealed) !== undefined);
}

/** The content of a secret, sealed or not. Throws a UserError that says why none of the keys opens it. */
export function openSecret(name: string, value: string, keys: SecretKey[]): string {
  const sealed = parseSealed(value);
  if (!sealed) return value;
  const key = keys.find(({ id }) => id === sealed.keyId);
  const content = key?.open(name, sealed);
  if (content !== undefined) return content;
  if (key) throw new UserError(`The Directory's entry ${name} is damaged. Restore a backup.`);
  const given = keys.length > 0 ? `the key given is ${keys.map(({ id }) => id).join(" or ")}` : "no key is given";
  throw new UserError(
    `The Directory's secrets are sealed with the secret key ${sealed.keyId}, but ${given}. ` +
      "Set REACH_SECRET_KEY to that key, or REACH_PREVIOUS_SECRET_KEY if you are replacing it. " +
      "An embedded server made its own, as secret.key in its data folder. If the key is lost, see `reach keys discard --help`.",
  );
}
