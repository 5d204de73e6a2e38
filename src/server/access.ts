import { type Audit, createAudit } from "../access/audit.js";
import { Authenticator } from "../access/authenticator.js";
import { Budgets } from "../access/budgets.js";
import { Consent } from "../access/consent.js";
import { type Keys, openKeys } from "../access/keys.js";
import { createOidc } from "../access/oidc.js";
import { createRateLimit, type RateLimit } from "../access/rate-limit.js";
import type { Rights } from "../access/rights.js";
import type { SignInSettings } from "../access/settings.js";
import { ClientTokens } from "../access/sign-ins/client-tokens.js";
import { createIssuers, type Issuers } from "../access/sign-ins/issuers.js";
import { SignIns } from "../access/sign-ins/sign-ins.js";
import { Tokens } from "../access/tokens.js";
import type { Config } from "../config.js";
import { settleOperatorToken } from "../server-folder.js";
import type { AccessStore } from "../stores/ledger/ledger.js";
import type { SealedDirectory } from "../stores/sealing/sealed-directory.js";
import type { Logger } from "../telemetry/log.js";
import type { CloseLater } from "./closers.js";

interface Access {
  audit: Audit;
  tokens: Tokens;
  signIns: SignIns;
  issuers: Issuers;
  clientTokens: ClientTokens;
  signInSettings: SignInSettings;
  keys: Keys;
  authenticator: Authenticator;
  rateLimit: RateLimit;
  consent: Consent;
  budgets: Budgets;
}

/** Builds what decides who is asking, and what they may do and spend. */
export async function openAccess(
  { directory, ledger, rights, log }: { directory: SealedDirectory; ledger: AccessStore; rights: Rights; log: Logger },
  settings: Config["access"],
  operator: Parameters<typeof settleOperatorToken>[1],
  ca: string | undefined,
  closeLater: CloseLater,
): Promise<{ access: Access; adminToken: string | undefined }> {
  const audit = createAudit(ledger, log);
  const tokens = new Tokens(directory, rights, audit, settings.tenant_token_bytes);
  const adminToken = await settleOperatorToken(tokens, operator, log);
  const oidc = settings.oidc.length > 0 ? createOidc(settings.oidc, ca) : undefined;
  closeLater(() => oidc?.close());
  const keys = await openKeys(directory);
  const issuers = createIssuers(settings.oidc, ca, log);
  closeLater(() => issuers.close());
  const signIns = new SignIns(directory, rights, audit, settings.tenant_token_bytes);
  const access = {
    signIns,
    issuers,
    clientTokens: new ClientTokens({ directory, rights, signIns, issuers, signInSettings: settings.sign_in }),
    signInSettings: settings.sign_in,
    audit,
    keys,
    tokens,
    authenticator: new Authenticator(rights, directory, oidc, settings.max_staleness_seconds * 1000),
    rateLimit: createRateLimit(rights, settings),
    consent: new Consent(ledger, keys),
    budgets: new Budgets(directory, ledger, rights, audit),
  };
  return { access, adminToken };
}
