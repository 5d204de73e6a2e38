import { accessSync, constants } from "node:fs";
import { readFile } from "node:fs/promises";
import { Refusal, UserError } from "../base/errors.js";
import type { CredentialSetting, CredentialSettings, PersonalSetting, SecretSource } from "./credential-settings.js";
import type { HttpClient } from "./http/client.js";
import { createTokenSource } from "./oauth.js";
import { bindingOf, isPersonal, type PersonalCredential } from "./personal-credential.js";
import { createSecret, type Secret } from "./secret.js";
import { fitsWildcard } from "./wildcard.js";

export { type CredentialSettings, credentialSettings } from "./credential-settings.js";

export interface CredentialUse {
  name: string;
  tenant: string;
  /** The agent whose offer names the credential. */
  agent: string;
  url: string;
  /** The caller's, for a personal credential. */
  identity?: string;
}

/** Gives the caller's own key or token. */
export type PersonalOpener = (credential: PersonalCredential, identity: string | undefined) => Promise<Secret>;

export interface Credentials {
  /** The settings of the personal credentials, by name. */
  readonly personal: ReadonlyMap<string, PersonalCredential>;
  /** Takes new settings. Throws a UserError, and keeps the old ones, if a secret's variable or file is missing. */
  replace(settings: CredentialSettings): void;
  /** Throws a Refusal unless the credential exists and is bound to this tenant, agent and URL. */
  check(use: CredentialUse): void;
  /** Checks as above, and gives what to send. `http` fetches OAuth tokens. */
  open(use: CredentialUse, http: HttpClient): Promise<Secret>;
}

interface Credential {
  setting: CredentialSetting;
  open(http: HttpClient, identity?: string): Promise<Secret>;
}

const REREAD_MS = 1000;

/** A program that passes no `openPersonal` stores no connections, so it accepts no personal credentials. */
export function createCredentials(settings: CredentialSettings, openPersonal?: PersonalOpener): Credentials {
  let { byName, personal } = load(settings, openPersonal);

  function find({ name, tenant, agent, url }: CredentialUse): Credential {
    const credential = byName.get(name);
    const deny = (why: string): Refusal =>
      new Refusal("permission_denied", `The credential "${name}" ${why} under credentials in the configuration.`);
    // Another tenant's credential is reported as missing, so that its existence is not revealed.
    if (credential?.setting.tenant !== tenant) throw deny(`does not exist in the tenant ${tenant}. Add it`);
    const { agents, url_prefixes } = credential.setting;
    if (!agents.some((it) => fitsWildcard(it, agent))) throw deny(`is not for the agent ${agent}. Extend its agents`);
    if (!url_prefixes.some((it) => isUnder(it, url))) throw deny("is not for this URL. Extend its url_prefixes");
    return credential;
  }

  return {
    get personal() {
      return personal;
    },
    replace(next) {
      ({ byName, personal } = load(next, openPersonal));
    },
    check: (use) => void find(use),
    open: async (use, http) => find(use).open(http, use.identity),
  };
}

function load(
  settings: CredentialSettings,
  openPersonal: PersonalOpener | undefined,
): { byName: Map<string, Credential>; personal: Map<string, PersonalCredential> } {
  const byName = new Map<string, Credential>();
  const personal = new Map<string, PersonalCredential>();
  for (const [name, setting] of Object.entries(settings)) {
    if (!isPersonal(setting)) {
      byName.set(name, { setting, open: opener(name, setting) });
      continue;
    }
    if (!openPersonal) throw new UserError(`credentials.${name}: only the server keeps ${setting.type} credentials`);
    const source = setting.type === "personal_key" ? undefined : setting.client_secret;
    const clientSecret = source === undefined ? undefined : reader(name, source, String);
    const credential = { name, setting, binding: bindingOf(setting), clientSecret };
    personal.set(name, credential);
    byName.set(name, { setting, open: (_, identity) => openPersonal(credential, identity) });
  }
  return { byName, personal };
}

function opener(name: string, setting: Exclude<CredentialSetting, PersonalSetting>): Credential["open"] {
  switch (setting.type) {
    case "bearer":
      return reader(name, setting.token, (token) => createSecret([token], { authorization: `Bearer ${token}` }));
    case "header":
      // A value such as "Token abc" may be echoed without its scheme.
      return reader(name, setting.value, (value) =>
        createSecret([value, value.replace(/^\w+ /, "")], { [setting.name.toLowerCase()]: value }),
      );
    case "query":
      return reader(name, setting.value, (value) => createSecret([value], {}, { [setting.name]: value }));
    case "basic":
      return reader(name, setting.password, (password) => {
        const pair = Buffer.from(`${setting.username}:${password}`).toString("base64");
        return createSecret([pair, password], { authorization: `Basic ${pair}` });
      });
    case "oauth": {
      const tokens = reader(name, setting.client_secret, (secret) => createTokenSource(setting, secret));
      return async (http) => (await tokens())(http);
    }
  }
}

/** Follows a secret, and builds what depends on it again only when it changes. */
function reader<T>(name: string, source: SecretSource, build: (secret: string) => T): () => Promise<T> {
  return secretReader(`credentials.${name}`, source, build);
}

/** Throws a UserError that names the `setting` if the secret's variable or file is missing. */
export function secretReader<T>(setting: string, source: SecretSource, build: (secret: string) => T): () => Promise<T> {
  if (typeof source === "string" || "env" in source) {
    const secret = (typeof source === "string" ? source : process.env[source.env])?.trim();
    const cause = typeof source === "string" ? "its secret is empty" : `the variable ${source.env} is not set`;
    if (!secret) throw new UserError(`${setting}: ${cause}`);
    const built = build(secret);
    return async () => built;
  }
  try {
    accessSync(source.file, constants.R_OK);
  } catch (cause) {
    throw new UserError(`${setting}: cannot read the file ${source.file}`, { cause });
  }
  let last: { secret: string; built: T } | undefined;
  let readAt = 0;
  return async () => {
    if (last && performance.now() - readAt < REREAD_MS) return last.built;
    const secret = (await readFile(source.file, "utf8").catch(() => "")).trim();
    if (!secret) throw new Error("its file is empty or cannot be read");
    if (/[\0\r\n]/.test(secret)) throw new Error("its file must hold one line of UTF-8 text");
    if (last?.secret !== secret) last = { secret, built: build(secret) };
    readAt = performance.now();
    return last.built;
  };
}

function isUnder(prefixText: string, text: string): boolean {
  if (!URL.canParse(text)) return false;
  const prefix = new URL(prefixText);
  const url = new URL(text);
  // Some servers decode a path, or drop ";…" from a segment, before they resolve its dots.
  if (/(\/|%2f|%5c)(\.|%2e){2}(\/|%2f|%5c|;|%3b|$)/i.test(url.pathname)) return false;
  const folder = prefix.pathname.replace(/\/?$/, "/");
  return url.protocol === prefix.protocol && url.host === prefix.host && `${url.pathname}/`.startsWith(folder);
}
