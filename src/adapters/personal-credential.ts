import { hash } from "node:crypto";
import type { CredentialSetting, PersonalSetting } from "./credential-settings.js";

/** A credential for which each caller has a key or tokens of their own. */
export interface PersonalCredential {
  name: string;
  setting: PersonalSetting;
  /** A digest of the settings that say where a caller's key or tokens go, and what they are good for. */
  binding: string;
  clientSecret?: () => Promise<string>;
}

/** A change to any other setting ends the credential's connections. */
const NOT_BINDING = ["agents", "description", "client_secret", "client_auth"];

export function isPersonal(setting: CredentialSetting): setting is PersonalSetting {
  return setting.type === "personal_oauth" || setting.type === "token_exchange" || setting.type === "personal_key";
}

export function bindingOf(setting: PersonalSetting): string {
  const bound = Object.entries(setting)
    .filter(([key]) => !NOT_BINDING.includes(key))
    .map(([key, value]) => JSON.stringify([key, Array.isArray(value) ? value.toSorted() : value]));
  return hash("sha256", bound.sort().join(), "base64url").slice(0, 22);
}
